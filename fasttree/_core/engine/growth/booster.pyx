# A grower that is used again and again, on the derivatives of a loss.
#
# A row's gradient is its target and its hessian its repeats, each rounded to a whole number. They
# choose the splits; a leaf's own sums are then taken at full precision.

cdef enum:
    HESSIAN_BITS = 30  # of their sum


cdef class Booster(Grower):
    cdef uint32_t* first_index  # the rows that it sees, in the table's order
    cdef const int32_t[::1] leaf_sizes
    cdef object groups

    def prepare(self, groups, int32_t most_columns):
        """Call this first. `groups` has a row of bits for each set of columns that may interact."""
        cdef const uint64_t[:, ::1] bits = groups
        cdef Interactions* interactions = &self.problem.interactions
        if self.problem.criterion.kind != NEWTON or bits.shape[1] != n_column_words(&self.problem):
            raise ValueError("A booster takes Newton steps, and a bit for each column.")
        self.groups = groups
        interactions[0] = Interactions(&bits[0, 0], len(bits), most_columns)
        self.first_index = <uint32_t*>self.memory.take(self.n_rows, sizeof(uint32_t))
        memcpy(self.first_index, self.problem.rows.index, self.n_rows * sizeof(uint32_t))
        self.leaf_sizes = None

    def load(self, const double[::1] gradients, const double[::1] hessians, steps):
        """Forget the last tree. `hessians` is None exactly if the booster has no weights."""
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t n_rows = self.table.n_rows
        if len(gradients) != n_rows or (0 if hessians is None else len(hessians)) != (
            n_rows * (problem.rows.weight != NULL)
        ):
            raise ValueError("A booster needs the derivatives of each row.")
        cdef double total = 1 if hessians is None else np.sum(hessians), largest
        cdef int bits = limb_bits(self.n_rows), exponent, weight_exponent = 0
        self.start_again()
        with nogil:
            largest = largest_magnitude(&gradients[0], n_rows)
        if not (largest < INFINITY and 0 <= total < INFINITY):
            raise OverflowError("The derivatives of the loss are not finite.")
        exponent = bits - max(exponent_above(largest), -900)
        if hessians is not None:
            weight_exponent = HESSIAN_BITS - max(exponent_above(total), -900)
        problem.root_scale = Scale(
            shrink=1, origin=0, stretch=1, limb=power_of_two(bits), per_limb=power_of_two(-bits),
            vanishing=INFINITY, whole=True, weight_unit=1, sums_targets=True,
        )
        problem.criterion.l2 = min(ldexp(steps.l2, weight_exponent), 1e150)
        problem.criterion.max_step = ldexp(steps.max_step, exponent - weight_exponent)
        problem.limits.min_weight = ldexp(steps.min_hessian, weight_exponent)
        with nogil:
            self.round_rows(&gradients[0], power_of_two(exponent), problem.rows.target, -INFINITY)
            if hessians is not None:
                self.round_rows(&hessians[0], power_of_two(weight_exponent), problem.rows.weight, 1)

    cdef start_again(self):
        cdef int member
        cdef Worker* worker
        for member in range(self.n_workers):
            worker = self.workers[member]
            free_pool(&worker.pool)
            memset(&worker.pool, 0, sizeof(Pool))
            worker.n_records = worker.n_splits = 0
        clear_shelf(&self.histograms)
        self.root, self.n_splits, self.leaf_sizes = NULL, 0, None
        with nogil:
            memcpy(self.problem.rows.index, self.first_index, self.n_rows * sizeof(uint32_t))

    cdef void round_rows(
        self, const double* by_row, double factor, double* rounded, double least
    ) noexcept nogil:
        cdef const uint32_t* index = self.first_index
        cdef Py_ssize_t count = self.n_rows, i
        cdef bint all_rows = count == self.table.n_rows
        for i in range(count):
            rounded[i] = by_row[i if all_rows else index[i]] * factor
            rounded[i] = max((rounded[i] + 1.5 * 2.0**52) - 1.5 * 2.0**52, least)

    def pick(self, const double[::1] gradients, const double[::1] hessians):
        """Return the grown tree's arrays. Its `means` and `weight` sum the derivatives by leaf."""
        arrays = self.assemble(Arena())
        self.leaf_sizes = arrays["n_rows"].copy()
        arrays["means"] = self.sum_by_leaf(gradients)
        if hessians is not None:
            arrays["weight"] = self.sum_by_leaf(hessians)
        return arrays

    cdef sum_by_leaf(self, const double[::1] by_row):
        cdef const uint32_t* index = self.problem.rows.index
        cdef Py_ssize_t leaf, i
        cdef double even, odd
        if len(by_row) != self.table.n_rows:
            raise ValueError("A booster needs the derivatives of each row.")
        sums = np.empty(len(self.leaf_sizes))
        cdef double[::1] by_leaf = sums
        with nogil:
            for leaf in range(len(by_leaf)):
                even = odd = 0
                for i in range(self.leaf_sizes[leaf]):
                    even, odd = odd + by_row[index[i]], even
                by_leaf[leaf] = even + odd
                index += self.leaf_sizes[leaf]
        return sums

    def add_values(self, const double[::1] by_leaf, double[::1] by_row):
        """Add each leaf's value to its rows, after `pick`."""
        cdef const uint32_t* index = self.problem.rows.index
        cdef Py_ssize_t leaf, i
        cdef double value
        if self.leaf_sizes is None or (len(by_leaf), len(by_row)) != (
            len(self.leaf_sizes), self.table.n_rows
        ):
            raise ValueError("A booster needs a value for each leaf, and a sum for each row.")
        with nogil:
            for leaf in range(len(by_leaf)):
                value = by_leaf[leaf]
                for i in range(self.leaf_sizes[leaf]):
                    by_row[index[i]] += value
                index += self.leaf_sizes[leaf]

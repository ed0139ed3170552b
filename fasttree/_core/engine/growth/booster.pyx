# A grower that is used again and again, on the derivatives of a loss.
#
# A row's cell has its gradient as the total and its hessian as the repeats, each rounded. They
# choose the splits; a leaf's own sums are then taken at full precision.

cdef enum:
    HESSIAN_BITS = 30  # of their sum


cdef class Booster(Grower):
    cdef uint32_t* first_index  # the rows that it sees, in the table's order
    cdef const int32_t[::1] leaf_sizes
    cdef object groups
    cdef Counters counters

    def prepare(self, groups, int32_t most_columns, int64_t values_per_helper):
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
        cdef Counters* counters = &self.counters
        counters.n_helpers, counters.values_per_helper = self.n_workers - 1, max(
            values_per_helper, 1
        )
        counters.histograms = <char*>self.memory.take(
            counters.n_helpers * self.histograms.slot_size, 1
        )
        counters.has_counted = <uint8_t*>self.memory.take(counters.n_helpers, 1)
        memset(counters.has_counted, False, counters.n_helpers)
        self.problem.counters = counters

    def help(self, int member):
        """Count for member 0, from `load` until `dismiss`."""
        if not 0 < member < self.n_workers:
            raise ValueError("Only the other members of the team can help.")
        with nogil:
            help_to_count(self.workers[member], &self.counters, member - 1)

    def dismiss(self):
        fetch_and_add(&self.counters.dismissed, 1)

    def load(self, const double[::1] gradients, const double[::1] hessians, steps):
        """Forget the last tree. With no `hessians`, each is 1."""
        cdef Problem* problem = &self.problem
        self.check_rows(gradients, hessians)
        cdef double total = 1 if hessians is None else np.sum(hessians), largest
        cdef int bits = limb_bits(self.n_rows), exponent, weight_exponent = 0
        self.start_again()
        with nogil:
            largest = largest_magnitude(&gradients[0], len(gradients))
        if not (largest < INFINITY and 0 <= total < INFINITY):
            raise OverflowError("The derivatives of the loss are not finite.")
        exponent = bits - max(exponent_above(largest), -900)
        if hessians is not None:
            weight_exponent = HESSIAN_BITS - max(exponent_above(total), -900)
        problem.root_scale = Scale(
            shrink=1, origin=0, stretch=1, limb=power_of_two(bits), per_limb=power_of_two(-bits),
            vanishing=INFINITY, whole=True, weight_unit=1,
        )
        problem.criterion.l2 = min(ldexp(steps.l2, weight_exponent), 1e150)
        problem.criterion.max_step = ldexp(steps.max_step, exponent - weight_exponent)
        problem.limits.min_weight = ldexp(steps.min_hessian, weight_exponent)
        with nogil:
            self.round_rows(
                &gradients[0],
                power_of_two(exponent),
                <double*>NULL if hessians is None else <double*>&hessians[0],
                power_of_two(weight_exponent),
            )

    cdef check_rows(self, const double[::1] gradients, const double[::1] hessians):
        cdef Py_ssize_t n_rows = self.table.n_rows
        if len(gradients) != n_rows or (hessians is not None and len(hessians) != n_rows):
            raise ValueError("A booster needs the derivatives of each row.")

    cdef start_again(self):
        cdef int member
        cdef Worker* worker
        for member in range(self.n_workers):
            worker = self.workers[member]
            free_pool(&worker.pool)
            memset(&worker.pool, 0, sizeof(Pool))
            worker.n_records = worker.n_splits = 0
        self.counters.turn = self.counters.dismissed = 0
        clear_shelf(&self.histograms)
        self.root, self.n_splits, self.leaf_sizes = NULL, 0, None
        with nogil:
            memcpy(self.problem.rows.index, self.first_index, self.n_rows * sizeof(uint32_t))

    cdef void round_rows(
        self, const double* gradients, double factor, const double* hessians, double weight_factor
    ) noexcept nogil:
        """Fill the cells and the root's tally. A row that is not seen has no derivatives."""
        cdef Sum* cells = <Sum*>self.problem.rows.cells
        cdef int64_t count = self.table.n_rows, repeats, all_repeats = 0, total = 0, i
        for i in range(count):
            repeats = 1 if hessians == NULL else max(nearest(hessians[i] * weight_factor), 1)
            cells[i].rows, cells[i].total = 1 + (repeats << 32), nearest(gradients[i] * factor)
            all_repeats += repeats
            total += nearest(gradients[i] * factor)
        all_repeats -= count - self.n_rows
        self.problem.root_tally = Sum(self.n_rows + (all_repeats << 32), total)

    def pick(self, const double[::1] gradients, const double[::1] hessians):
        """Return the grown tree's arrays. Its `means` and `weight` sum the derivatives by leaf."""
        self.check_rows(gradients, hessians)
        arrays = self.assemble(Arena())
        self.leaf_sizes = arrays["n_rows"].copy()
        cdef double[:, ::1] totals = arrays["means"]
        cdef double[::1] weights = arrays["weight"]
        cdef const uint32_t* index = self.problem.rows.index
        cdef Py_ssize_t leaf, i
        cdef double total, weight
        cdef bint weighted = hessians is not None
        with nogil:
            for leaf in range(len(weights)):
                total = weight = 0
                for i in range(self.leaf_sizes[leaf]):
                    total += gradients[index[i]]
                    weight += hessians[index[i]] if weighted else 1
                totals[leaf, 0], weights[leaf] = total, weight
                index += self.leaf_sizes[leaf]
        return arrays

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

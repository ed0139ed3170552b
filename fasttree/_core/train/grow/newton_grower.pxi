# The grower for gradient boosting. It is set up once, and then grows a tree for each new set of
# gradients and hessians.
#
# A row's cell holds its rounded gradient as the total, and its rounded hessian as the repeats. The
# rounded values only choose the splits. Each leaf's sums are then taken at full precision.
#
# Provides: DerivativeFactors, scale_derivatives, round_derivatives, NewtonGrower
# Uses: util/numbers, util/memory, data/columns, criteria/scales, criteria/stats, state/state,
#     split/histogram/helpers, grow/grower

cdef enum:
    HESSIAN_BITS = 30  # the bits that the sum of all rounded hessians takes


cdef struct DerivativeFactors:
    # The powers of two that derivatives are multiplied by before they are rounded.
    double gradient, hessian


cdef DerivativeFactors scale_derivatives(
    Problem* problem, int32_t n_rows, double largest, total, steps
):
    """Set a tree's scale, and return the factors for its derivatives.

    `largest` is the largest magnitude of a gradient. `total` is the sum of the hessians, or None if
    each is 1. `steps` has the limits on a Newton step.
    """
    cdef int bits = limb_bits(n_rows), weight_exponent = 0
    if not (largest < INFINITY and 0 <= (total or 0) < INFINITY):
        raise OverflowError("The derivatives of the loss are not finite.")
    cdef int exponent = bits - max(exponent_above(largest), -900)
    if total is not None:
        weight_exponent = HESSIAN_BITS - max(exponent_above(total), -900)
    problem.root.scale = Scale(
        shrink=1, origin=0, stretch=1, limb=power_of_two(bits), per_limb=power_of_two(-bits),
        vanishing=INFINITY, whole=True, weight_unit=1,
    )
    problem.criterion.l2 = min(ldexp(steps.l2, weight_exponent), 1e150)
    problem.criterion.max_step = ldexp(steps.max_step, exponent - weight_exponent)
    problem.limits.min_weight = ldexp(steps.min_hessian, weight_exponent)
    return DerivativeFactors(power_of_two(exponent), power_of_two(weight_exponent))


cdef Sum round_derivatives(
    Sum* cells, const double[::1] gradients, const double[::1] hessians, DerivativeFactors factors
) noexcept nogil:
    """Fill a cell for each row, and return the sum of the cells."""
    cdef const double* gradient = &gradients[0]
    cdef const double* hessian = <double*>NULL if hessians is None else <double*>&hessians[0]
    cdef int64_t count = gradients.shape[0], repeats, all_repeats = 0, total = 0, i
    for i in range(count):
        repeats = 1 if hessian == NULL else max(round_to_int(hessian[i] * factors.hessian), 1)
        cells[i].rows = 1 + (repeats << 32)
        cells[i].total = round_to_int(gradient[i] * factors.gradient)
        all_repeats += repeats
        total += round_to_int(gradient[i] * factors.gradient)
    return Sum(count + (all_repeats << 32), total)


cdef class NewtonGrower(Grower):
    cdef uint32_t* first_row_ids  # the training rows, in the table's order
    cdef const int32_t[::1] leaf_sizes
    cdef HistogramHelpers helpers

    def __cinit__(
        self, Columns columns, chosen, params, groups, int32_t most_columns, tuning, team, callback,
        Arena common,
    ):
        """The trees are trained on the `chosen` rows. None chooses every row."""
        self.set_criterion("newton", 1, 0, True)
        self.set_table(columns, team, callback, common)
        self.problem.rows.cells = self.search_memory.take(self.table.n_rows, sizeof(Sum))
        self.set_rows(chosen)
        self.set_params(params, False)
        self.set_interactions(groups, most_columns)
        self.set_tuning(tuning, params.max_leaf_nodes)
        self.set_helpers(tuning.values_per_thread)
        self.first_row_ids = <uint32_t*>self.memory.take(self.n_rows, sizeof(uint32_t))
        memcpy(self.first_row_ids, self.problem.rows.row_ids, self.n_rows * sizeof(uint32_t))
        self.leaf_sizes = None

    cdef set_helpers(self, int64_t values_per_helper):
        cdef HistogramHelpers* helpers = &self.helpers
        cdef Py_ssize_t n_helpers = self.n_threads - 1
        helpers.n_helpers, helpers.values_per_helper = n_helpers, max(values_per_helper, 1)
        helpers.histograms = <char*>self.memory.take(n_helpers * self.histograms.slot_size, 1)
        helpers.has_rows = <uint8_t*>self.memory.take(n_helpers, 1)
        memset(helpers.has_rows, False, n_helpers)
        self.problem.histogram.helpers = helpers

    def help_build_histograms(self, int thread_id):
        """Help thread 0 to build histograms, from `set_derivatives` until `release_helpers`."""
        if not 0 < thread_id < self.n_threads:
            raise ValueError("Only the team's threads other than thread 0 can help.")
        with nogil:
            run_helper(self.threads[thread_id], &self.helpers, thread_id - 1)

    def release_helpers(self):
        fetch_and_add(&self.helpers.released, 1)

    def set_derivatives(self, const double[::1] gradients, const double[::1] hessians, steps):
        """Forget the last tree, and set up the next. If `hessians` is None, each is 1."""
        self.check_rows(gradients, hessians)
        cdef double largest
        cdef DerivativeFactors factors
        cdef Sum stats
        total = None if hessians is None else np.sum(hessians)
        self.reset()
        with nogil:
            largest = largest_magnitude(&gradients[0], len(gradients))
        factors = scale_derivatives(&self.problem, self.n_rows, largest, total, steps)
        with nogil:
            stats = round_derivatives(<Sum*>self.problem.rows.cells, gradients, hessians, factors)
        # The rows that are not chosen have derivatives of 0, but each counted as a row of weight 1.
        stats.rows -= (self.table.n_rows - self.n_rows) * (1 + (1LL << 32))
        self.problem.root.stats = stats

    cdef check_rows(self, const double[::1] gradients, const double[::1] hessians):
        cdef Py_ssize_t n_rows = self.table.n_rows
        if len(gradients) != n_rows or (hessians is not None and len(hessians) != n_rows):
            raise ValueError("A booster needs the derivatives of each row.")

    cdef reset(self):
        cdef int thread_id
        cdef ThreadScratch* thread
        for thread_id in range(self.n_threads):
            thread = self.threads[thread_id]
            free_pool(&thread.pool)
            memset(&thread.pool, 0, sizeof(BlockPool))
            thread.n_records = thread.n_splits = 0
        self.helpers.job_counter = self.helpers.released = 0
        reset_histogram_pool(&self.histograms)
        self.root, self.n_splits, self.leaf_sizes = NULL, 0, None
        with nogil:
            memcpy(self.problem.rows.row_ids, self.first_row_ids, self.n_rows * sizeof(uint32_t))

    def tree_arrays(self, const double[::1] gradients, const double[::1] hessians):
        """Return the tree's arrays, with each leaf's gradients in `means` and hessians in `weight`.

        Both are sums over the leaf's rows.
        """
        self.check_rows(gradients, hessians)
        arrays = self.build_arrays(Arena())
        self.leaf_sizes = arrays["n_rows"].copy()
        cdef double[:, ::1] totals = arrays["means"]
        cdef double[::1] weights = arrays["weight"]
        cdef const uint32_t* row_ids = self.problem.rows.row_ids
        cdef Py_ssize_t leaf, i
        cdef double total, weight
        cdef bint weighted = hessians is not None
        with nogil:
            for leaf in range(len(weights)):
                total = weight = 0
                for i in range(self.leaf_sizes[leaf]):
                    total += gradients[row_ids[i]]
                    weight += hessians[row_ids[i]] if weighted else 1
                totals[leaf, 0], weights[leaf] = total, weight
                row_ids += self.leaf_sizes[leaf]
        return arrays

    def add_values(self, const double[::1] by_leaf, double[::1] by_row):
        """Add each leaf's value to the items of `by_row` for its rows. Call `tree_arrays` first."""
        cdef const uint32_t* row_ids = self.problem.rows.row_ids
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
                    by_row[row_ids[i]] += value
                row_ids += self.leaf_sizes[leaf]

# The grower for gradient boosting. It is set up once, and then grows a tree for each new set of
# gradients and hessians.
#
# Provides: scale_derivatives, NewtonGrower
# Uses: util/numbers, util/memory, data/columns, criteria/scales, criteria/stats,
#     criteria/derivatives, state/state, state/helpers, grow/leaf_rows, grow/grower

cdef enum:
    HESSIAN_BITS = 30  # the bits that the sum of all rounded hessians takes
    PYTHON_PART_FACTOR = 8  # a part that runs through Python must be this many times the usual size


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
    problem.criterion.l1 = ldexp(steps.l1, exponent)
    problem.criterion.l2 = min(ldexp(steps.l2, weight_exponent), 1e150)
    problem.criterion.max_step = ldexp(steps.max_step, exponent - weight_exponent)
    problem.limits.min_weight = ldexp(steps.min_hessian, weight_exponent)
    return DerivativeFactors(power_of_two(exponent), power_of_two(weight_exponent))


cdef int call_on_part(ThreadScratch* _thread, void* job, int part, int n_parts) except -1 with gil:
    """The `PartWork` of `for_row_parts`."""
    work, n_rows, results = <object>job
    results[part] = work(slice(n_rows * part // n_parts, n_rows * (part + 1) // n_parts))
    return 0


cdef class NewtonGrower(Grower):
    """For each tree: `reset`, start the helpers, `start_tree`, grow it, and `tree_arrays`."""

    cdef object cells  # keeps alive what the problem's rows point to
    cdef DerivativeFactors factors
    cdef Helpers helpers

    def __cinit__(
        self, Columns columns, params, groups, int32_t most_columns, tuning, team, callback,
        Arena common,
    ):
        self.set_criterion("newton", 1, 0, True)
        self.set_table(columns, team, callback, common)
        self.set_rows(None)
        self.set_params(params, False)
        self.set_interactions(groups, most_columns)
        self.set_tuning(tuning, params.max_leaf_nodes)
        self.set_helpers(tuning.values_per_part)

    cdef set_helpers(self, int64_t values_per_part):
        cdef Helpers* helpers = &self.helpers
        cdef Py_ssize_t n_helpers = self.n_threads - 1
        helpers.n_helpers, helpers.values_per_part = n_helpers, max(values_per_part, 1)
        helpers.histograms = <char*>self.memory.take(n_helpers * self.histograms.slot_size, 1)
        helpers.has_rows = <uint8_t*>self.memory.take(n_helpers, 1)
        memset(helpers.has_rows, False, n_helpers)
        self.problem.helpers = helpers

    def help_grow(self, int thread_id):
        """Help thread 0 to grow a tree, from `reset` until `release_helpers`."""
        if not 0 < thread_id < self.n_threads:
            raise ValueError("Only the team's threads other than thread 0 can help.")
        with nogil:
            run_helper(self.threads[thread_id], &self.helpers)

    def release_helpers(self):
        fetch_and_add(&self.helpers.released, 1)

    cdef list for_row_parts(self, work):
        """Return the results of `work` for slices that cover the rows, using any helpers."""
        cdef int n_parts = count_parts(&self.problem, self.table.n_rows // PYTHON_PART_FACTOR)
        results = [None] * n_parts
        job = work, self.table.n_rows, results
        cdef void* shared = <void*>job
        with nogil:
            share_job(self.threads[0], &self.problem, call_on_part, shared, n_parts)
        return results

    def start_tree(self, cells, const uint8_t[::1] chosen, double largest, total, steps):
        """Set up a tree on the `chosen` rows, or on all if None.

        The `cells` from `store_derivatives` are rounded in place. The other arguments are those of
        `scale_derivatives`.
        """
        cdef Py_ssize_t n_rows = self.table.n_rows, i
        cdef int64_t[:, ::1] words = cells
        cdef Sum stats = Sum(0, 0), cell
        if len(cells) != n_rows or (chosen is not None and len(chosen) != n_rows):
            raise ValueError("A booster needs a cell and a choice for each row.")
        self.cells, self.problem.rows.cells = cells, &words[0, 0]
        with nogil:
            self.choose_rows(<uint8_t*>NULL if chosen is None else <uint8_t*>&chosen[0])
        self.factors = scale_derivatives(&self.problem, n_rows, largest, total, steps)
        for cell in self.for_row_parts(lambda part: round_derivatives(cells[part], self.factors)):
            add_cell(&stats, &cell, 1)
        with nogil:
            for i in range(self.n_rows, n_rows):
                row_cell(&cell, &self.problem.rows, i, 0, &self.problem.root.scale)
                add_cell(&stats, &cell, -1)
        self.problem.root.stats = stats

    def reset(self):
        """Forget the last tree. No helper may be running."""
        cdef int thread_id
        cdef ThreadScratch* thread
        for thread_id in range(self.n_threads):
            thread = self.threads[thread_id]
            free_pool(&thread.pool)
            memset(&thread.pool, 0, sizeof(BlockPool))
            thread.n_records = thread.n_splits = 0
        self.helpers.job_counter = self.helpers.released = 0
        reset_histogram_pool(&self.histograms)
        self.root, self.n_splits = NULL, 0

    def tree_arrays(self, leaves):
        """Return the tree's arrays, with each leaf's sums from `to_leaf_sums`.

        `leaves` receives the index of each row's leaf. A row that was not chosen gets the number of
        leaves.
        """
        if self.cells is None or len(leaves) != self.table.n_rows:
            raise ValueError("A booster needs a started tree, and room for the leaf of each row.")
        arrays = self.build_arrays(Arena())
        sizes = arrays["n_rows"].astype(np.intp)
        rows = <int32_t[:self.n_rows]><int32_t*>self.problem.rows.row_ids
        assign_leaves(rows, sizes, leaves, None)
        sums = self.for_row_parts(
            lambda part: sum_leaves(self.cells[part], leaves[part], len(sizes))
        )
        return arrays | to_leaf_sums(sum(sums), self.factors)

# Setting up what every kind of tree needs, wherever its rows are: the criterion, the limits, and
# scratch space whose size does not depend on the rows.
#
# Provides: MAX_WHOLE_WEIGHT, TrainContext
# Uses: util/numbers, util/memory, data/columns, criteria/scales, criteria/criteria, state/splits,
#     state/state, state/node_stats, split/histogram/bounds, grow/kernels

# Whole weights count as repeated rows up to this total. Beyond it, two limbs are more precise.
cdef double MAX_WHOLE_WEIGHT = 2.0**24
cdef double MAX_XLOGX_TABLE = 2.0**16  # the largest size of that table, unless there are more rows


cdef void mark_not_gathered(Node* whole) noexcept:
    """Start the set of columns that nodes never gather.

    It has the categorical columns, those known to be constant, and the bits past the last column.
    """
    cdef const Problem* problem = whole.problem
    cdef int32_t column, i
    memset(whole.limits.constant, 255, n_column_words(problem) * sizeof(uint64_t))
    for column in range(problem.n_columns):
        if problem.mode != GATHER_RANKS or problem.sampled.ranks[column].count:
            flip_column(whole.limits.constant, column)
    for i in range(problem.categorical.n_columns if problem.mode != GATHER_RANKS else 0):
        flip_column(whole.limits.constant, problem.categorical.columns[i].column)


cdef class TrainContext:
    """Owns the memory of one tree's growth.

    A subclass calls `set_criterion`, describes its columns, calls `set_threads`, sets
    `total_weight` and the root's scale, and then calls `set_params`.
    """

    cdef Problem problem
    cdef ThreadScratch** threads
    cdef int n_threads
    cdef int32_t n_rows  # the rows in this process that the tree is trained on
    cdef double total_weight
    cdef object monotonic, groups, callback  # references that keep the problem's pointers valid
    cdef Arena memory  # lasts until the tree's arrays are built
    cdef Arena search_memory  # is freed before the arrays are built

    def __dealloc__(self):
        cdef int thread_id
        for thread_id in range(self.n_threads):
            free_pool(&self.threads[thread_id].pool)
            free(self.threads[thread_id])
        free(self.threads)

    cdef set_criterion(self, str name, int32_t n_outputs, int32_t n_classes, bint whole_weights):
        cdef Problem* problem = &self.problem
        problem.criterion = plain_criterion(CRITERIA[name])
        if problem.criterion.traits.target_power == 0:
            raise NotImplementedError(f"The criterion {name} has no row in the table of traits.")
        set_layout(problem, n_outputs, n_classes, whole_weights)
        # Hessians are summed as the repeats of a cell, but do not stand for rows.
        problem.weights.whole = whole_weights and not problem.criterion.traits.uses_derivatives

    cdef set_threads(self, int n_threads, callback, Arena common):
        """Give each thread its scratch space.

        `callback` may be None. Small arrays are allocated from the `common` arena, if there is one.
        """
        cdef Py_ssize_t n_columns = self.problem.n_columns, n_cells = self.problem.layout.n_cells
        cdef size_t n_bytes = self.problem.layout.n_bytes
        cdef Arena memory = Arena(common)
        cdef ThreadScratch* thread
        self.memory, self.search_memory, self.callback = Arena(common), memory, callback
        self.threads = <ThreadScratch**>zeros(n_threads * sizeof(ThreadScratch*))
        for _ in range(n_threads):
            thread = self.threads[self.n_threads] = <ThreadScratch*>zeros(sizeof(ThreadScratch))
            self.n_threads += 1
            thread.callback = NULL if callback is None else <void*>callback
            thread.columns = <int32_t*>memory.take(n_columns, sizeof(int32_t))
            thread.column_indexes = <int32_t*>memory.take(n_columns, sizeof(int32_t))
            thread.missing_sets = <uint32_t*>memory.take(2 * n_columns, sizeof(uint32_t))
            thread.passed_stats = memory.take(n_bytes, 1)
            thread.missing_stats = memory.take(n_bytes, 1)
            thread.known_stats = memory.take(n_bytes, 1)
            thread.pooled_stats = memory.take(n_bytes, 1)
            thread.leaf_stats = self.memory.take(n_bytes, 1)
            thread.filter_counts = <int32_t*>memory.take(n_cells, sizeof(int32_t))
            thread.class_sets = <uint32_t*>memory.take(n_cells, sizeof(uint32_t))
            thread.sweep_sums = <double*>memory.take(3 * n_cells, sizeof(double))
            if self.problem.rows.has_labels:
                thread.edge_classes = <double*>memory.take(N_EDGES * n_cells, sizeof(double))
            thread.component = <double*>memory.take(2 * n_cells, sizeof(double))

    cdef set_params(self, params, bint is_weighted):
        cdef Problem* problem = &self.problem
        problem.random_cuts = params.random_cuts
        problem.surrogates = params.max_surrogates is not None
        problem.limits.max_surrogates = min(params.max_surrogates or 0, problem.n_columns)
        problem.categorical.pooled_categories = params.pooled_categories
        problem.categorical.rare_rows = params.rare_rows
        has_one_class = problem.rows.has_labels and problem.layout.n_cells == 1
        if params.monotonic is not None and not has_one_class:
            self.set_monotonic(params.monotonic.copy())
        self.set_limits(params, is_weighted)
        if problem.criterion.kind == ENTROPY and problem.weights.whole:
            self.set_xlogx_table()

    cdef set_monotonic(self, const int8_t[::1] directions):
        if (
            len(directions) != self.problem.n_columns
            or self.problem.layout.n_cells > 2
            or self.problem.rows.n_outputs > 1
        ):
            raise ValueError("Monotonic columns need one output, of two classes at most.")
        self.monotonic, self.problem.limits.monotonic = directions, &directions[0]

    cdef set_limits(self, params, bint is_weighted):
        cdef Problem* problem = &self.problem
        cdef Limits* limits = &problem.limits
        cdef const Scale* scale = &problem.root.scale
        limits.max_depth = params.max_depth
        limits.max_columns = params.max_features
        limits.min_leaf = params.min_samples_leaf
        limits.min_weight = params.min_weight_fraction_leaf * self.total_weight
        if not is_weighted:
            limits.min_leaf = max(limits.min_leaf, <int32_t>ceil(limits.min_weight))
        problem.weights.can_quantize = not is_weighted or (
            problem.weights.whole
            and limits.min_weight <= 1
            and problem.rows.n_outputs == 1
            and problem.criterion.traits.has_subset_search
        )
        problem.weights.repeat_bits *= problem.weights.can_quantize
        limits.min_split = min(max(params.min_samples_split, 2 * <int64_t>limits.min_leaf), 1 << 30)
        # A gain that falls short of the limit only by rounding error is enough.
        cdef double decrease = params.min_impurity_decrease * (1 - 1e-12) * problem.rows.n_outputs
        limits.min_gain = ldexp(
            decrease * (self.total_weight * scale.weight_unit), self.gain_exponent()
        )

    cdef int gain_exponent(self):
        """Return the power of two by which the root's scale of the targets multiplies a loss."""
        cdef const Scale* scale = &self.problem.root.scale
        cdef int exponent = exponent_above(scale.shrink) + exponent_above(scale.stretch) - 2
        return exponent * self.problem.criterion.traits.target_power

    cdef set_xlogx_table(self):
        cdef Criterion* criterion = &self.problem.criterion
        cdef Py_ssize_t size = 1 + max(self.n_rows, <int>min(self.total_weight, MAX_XLOGX_TABLE)), i
        cdef double* table = <double*>self.search_memory.take(size, sizeof(double))
        for i in range(size):
            table[i] = xlogx(criterion, i)
        criterion.xlogx_table = table
        criterion.xlogx_size = size

    cdef set_interactions(self, groups, int32_t most_columns):
        """`groups` has a row of bits for each set of columns that may interact."""
        cdef const uint64_t[:, ::1] bits = groups
        if bits.shape[1] != n_column_words(&self.problem):
            raise ValueError("Each group needs a bit for each column.")
        self.groups = groups
        self.problem.limits.interactions = Interactions(&bits[0, 0], len(bits), most_columns)

    cdef Node* open_table(self, uint64_t seed, int32_t n_rows, int32_t n_indexes) except NULL:
        """Return a node that stands for the whole table, and whose left child will be the root.

        The node has room for `n_indexes` sorted indexes, which the caller fills in.
        """
        cdef const Problem* problem = &self.problem
        cdef Node* whole = new_node(
            self.threads[0], problem, n_indexes, problem.histogram.n_columns
        )
        cdef int32_t i
        whole.start, whole.count, whole.depth, whole.seed = 0, n_rows, -1, seed
        whole.best.cut.column = NO_COLUMN
        whole.filter.quantized_shift = 32  # the table's own entries hold no quantized target
        whole.presorted.n_indexes = n_indexes
        whole.histogram.n_columns = problem.histogram.n_columns
        for i in range(problem.histogram.n_columns):
            whole.histogram.columns[i] = i
        whole.categorical.n_columns = problem.categorical.n_columns
        for i in range(problem.categorical.n_columns):
            whole.categorical.columns[i] = i
        whole.classes.count = problem.layout.n_cells
        for i in range(problem.layout.n_cells):
            whole.classes.labels[i] = i
        whole.limits.bounds[0], whole.limits.bounds[1] = -INFINITY, INFINITY
        if gathers(problem):
            mark_not_gathered(whole)
        if whole.limits.path != NULL:
            memset(whole.limits.path, 0, n_column_words(problem) * sizeof(uint64_t))
        return whole

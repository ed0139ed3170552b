# Setting up the problem of one tree: its rows, its limits and its workers.

cdef double MAX_WHOLE_WEIGHT = 2.0**24  # in total; beyond it, two limbs are more precise
cdef double MAX_XLOGX_TABLE = 2.0**16  # unless there are more rows than that


cdef void mark_not_gathered(Node* whole) noexcept:
    """Columns that are nominal or constant, and the bits past the last, are spent at the start."""
    cdef const Problem* problem = whole.problem
    cdef int32_t column, i
    memset(whole.constant, 255, n_column_words(problem) * sizeof(uint64_t))
    for column in range(problem.n_columns):
        if problem.ranks == NULL or problem.ranks[column].count:
            flip_column(whole.constant, column)
    for i in range(problem.n_categoricals if problem.ranks == NULL else 0):
        flip_column(whole.constant, problem.categoricals[i].column)


cdef class TrainContext:
    """Owns the memory of one tree's growth. It reorders the targets and weights in place.

    `targets` has a row for each output, of float64 or of uint32 labels below `n_classes`.
    The tree sees the rows of positive weight that are `chosen`, which None says of all.
    A `root_stats` describes the root of the tree, if its rows are more than this table's.
    """

    cdef Problem problem
    cdef HistogramPool histograms
    cdef ThreadScratch** threads
    cdef int n_threads
    cdef int32_t n_rows  # of positive weight
    cdef double total_weight
    cdef Columns columns
    cdef Table table
    cdef object targets, weights, order, monotonic, oblique_columns, groups, team, callback
    cdef Arena memory, search_memory

    def __cinit__(
        self,
        Columns columns,
        targets,
        weights,
        chosen,
        int32_t n_classes,
        params,
        tuning,
        team,
        callback,
        Arena common,
        root_stats=None,
    ):
        cdef Problem* problem = &self.problem
        self.columns = columns
        self.table = columns.table
        self.targets = targets
        self.weights = weights
        self.team = team
        self.callback = callback
        self.memory = Arena(common)
        self.search_memory = Arena(common)
        problem.rows.n_outputs = len(targets)
        problem.rows.stride = self.table.n_rows
        self.check_weights(weights, chosen)
        if root_stats is not None:
            problem.whole_weights = root_stats.scale["whole"]
        problem.criterion = plain_criterion(CRITERIA[params.criterion])
        problem.cell_kind = cell_kind(n_classes > 0, not problem.whole_weights)
        if problem.criterion.kind == NEWTON:  # hessians are tallied as repeats, but are not rows
            problem.whole_weights = False
        problem.n_classes = max(n_classes, 1)
        problem.n_cells = problem.n_classes * problem.rows.n_outputs
        problem.stats_size = problem.n_cells * cell_size(problem.cell_kind)
        self.set_columns(tuning.histogram_bytes, params.max_leaf_nodes or 0)
        self.set_threads()
        self.set_rows(n_classes > 0, chosen)
        if root_stats is not None:
            self.total_weight, problem.root_scale = root_stats.weight, root_stats.scale
        self.set_params(params)
        if gathers(problem):
            self.set_gathering()
        problem.most_gathered = tuning.most_gathered
        problem.small_rows = min(tuning.small_rows, most_small_rows(problem))
        if problem.criterion.kind == ENTROPY and problem.whole_weights:
            self.set_xlogx_table()

    def __dealloc__(self):
        cdef int thread_id
        for thread_id in range(self.n_threads):
            free_pool(&self.threads[thread_id].pool)
            free(self.threads[thread_id])
        free(self.threads)
        if self.histograms.lock != NULL:
            PyThread_free_lock(self.histograms.lock)

    cdef check_weights(self, double[::1] weights, const uint8_t[::1] chosen):
        """Find out whether the weights that the tree sees are whole, and the heaviest."""
        cdef int64_t total = 0, heaviest = 0, lost = 0, whole
        cdef Py_ssize_t count = self.table.n_rows, i
        cdef double weight
        if chosen is not None and len(chosen) != count:
            raise ValueError("The grower needs a choice for each row.")
        if weights is not None:
            if len(weights) != count:
                raise ValueError("The grower needs a weight for each row.")
            self.problem.rows.weight = &weights[0]
            with nogil:
                for i in range(count):
                    weight = weights[i] if chosen is None or chosen[i] else 0
                    whole = round_to_int(min(weight, 2 * MAX_WHOLE_WEIGHT))
                    lost |= <double>whole != weight
                    heaviest = max(heaviest, whole)
                    total += whole
        self.problem.whole_weights = not lost and total <= MAX_WHOLE_WEIGHT
        self.problem.repeat_bits = bit_length(heaviest)

    cdef set_columns(self, Py_ssize_t histogram_bytes, Py_ssize_t n_waiting):
        cdef HistogramPool* pool = &self.histograms
        cdef Py_ssize_t n_slots
        self.problem.n_columns = self.table.n_columns
        self.problem.hist_columns = self.columns.hist_columns
        self.problem.n_hist_columns = self.columns.n_hist_columns
        self.problem.codes = self.columns.codes
        self.problem.row_bytes = self.columns.row_bytes
        self.problem.byte_columns = self.columns.byte_columns
        self.problem.sources = self.table.sources
        self.problem.categoricals = self.columns.categoricals
        self.problem.n_categoricals = self.columns.n_categoricals
        self.problem.categories = self.columns.categories
        self.problem.ranks = self.columns.ranks
        self.problem.values = self.columns.values
        self.problem.stored = self.columns.stored
        self.problem.bin_cost = self.columns.bin_cost
        self.problem.histograms = pool
        if self.columns.n_hist_columns:
            pool.slot_size = self.columns.n_bins * self.problem.stats_size
            n_slots = min(histogram_bytes // pool.slot_size, 32 * self.team.size + n_waiting)
            pool.first = pool.unused = <char*>self.search_memory.take(
                n_slots * pool.slot_size, 1
            )
            pool.end = pool.unused + n_slots * pool.slot_size
            pool.lock = PyThread_allocate_lock()
            if pool.lock == NULL:
                raise MemoryError()

    cdef set_threads(self):
        cdef Arena memory = self.search_memory
        cdef ThreadScratch* thread
        cdef int i
        cdef Py_ssize_t n_spilled = max(self.table.n_rows, MAX_RUN_ENTRIES)
        self.threads = <ThreadScratch**>zeros(self.team.size * sizeof(ThreadScratch*))
        for _ in range(self.team.size):
            thread = self.threads[self.n_threads] = <ThreadScratch*>zeros(sizeof(ThreadScratch))
            self.n_threads += 1
            thread.callback = <void*>self.callback
            thread.spill = <uint32_t*>memory.take(n_spilled, sizeof(uint32_t))
            thread.codes = <uint8_t*>memory.take(self.table.n_rows, sizeof(uint8_t))
            thread.targets = <HistogramTarget*>memory.take(self.problem.n_hist_columns, sizeof(HistogramTarget))
            if self.problem.byte_columns != NULL:
                if self.problem.n_cells > 1:
                    raise ValueError("Bundles are for tallies of one cell.")
                thread.shared_bins = memory.take(
                    <Py_ssize_t>self.problem.row_bytes * N_BYTE_CODES, self.problem.stats_size
                )
            thread.columns = <int32_t*>memory.take(self.table.n_columns, sizeof(int32_t))
            thread.column_indexes = <int32_t*>memory.take(self.table.n_columns, sizeof(int32_t))
            thread.missing_sets = <uint32_t*>memory.take(2 * self.table.n_columns, sizeof(uint32_t))
            thread.class_sums = <double*>memory.take(3 * self.problem.n_cells, sizeof(double))
            thread.gains = <double*>memory.take(self.table.n_rows, sizeof(double))
            for i in range(4):
                thread.tallies[i] = self.memory.take(self.problem.stats_size, 1)
            if self.problem.n_categoricals:
                thread.row_categories = <uint32_t*>memory.take(self.table.n_rows, sizeof(uint32_t))
                thread.category_slots = <int32_t*>memory.take(self.columns.max_categories, sizeof(int32_t))
                memset(thread.category_slots, 0, (self.columns.max_categories + 2) * sizeof(int32_t))

    cdef set_rows(self, bint classes, const uint8_t[::1] chosen):
        cdef Rows* rows = &self.problem.rows
        cdef Arena memory = self.search_memory
        cdef int32_t count = self.table.n_rows
        cdef uint32_t[:, ::1] labels, order
        cdef double[:, ::1] targets
        if self.problem.criterion.kind == NEWTON:
            rows.cells = memory.take(count, sizeof(Sum))
        elif self.targets.shape[1] != count:
            raise ValueError("The grower needs targets for each row.")
        elif classes:
            labels = self.targets
            rows.label = &labels[0, 0]
        else:
            targets = self.targets
            rows.target = &targets[0, 0]
        if self.problem.criterion.kind == ABSOLUTE_ERROR:
            order = self.order = self.targets.argsort().astype(np.uint32)
            rows.order = &order[0, 0]
        rows.row_ids = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.side = <uint8_t*>memory.take(count, sizeof(uint8_t))
        rows.place = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.entry = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.scaled_weight = <double*>memory.take(count, sizeof(double))
        rows.cut_weight = <float*>memory.take(count, sizeof(float))
        rows.spare = <double*>self.memory.take(rows.stride * rows.n_outputs, sizeof(double))
        with nogil:
            self.choose_rows(<uint8_t*>NULL if chosen is None else <uint8_t*>&chosen[0])
            self.set_root_scale()

    cdef void choose_rows(self, const uint8_t* chosen) noexcept nogil:
        """Split the rows that the tree does not see off to the right."""
        cdef Rows rows = self.problem.rows
        cdef int32_t count = self.table.n_rows, n_unseen = 0, i
        for i in range(count):
            rows.row_ids[i] = i
        if rows.weight != NULL or chosen != NULL:
            for i in range(count):
                rows.side[i] = (chosen != NULL and chosen[i] == 0) | (
                    rows.weight != NULL and rows.weight[i] == 0
                )
                n_unseen += rows.side[i]
            partition_rows(&rows, 0, count, count - n_unseen, self.threads[0].spill)
        else:
            memset(rows.side, 0, count)
        self.n_rows = count - n_unseen

    cdef void set_root_scale(self) noexcept nogil:
        cdef const double* weights = self.problem.rows.weight
        self.total_weight = self.n_rows if weights == NULL else order_free_sum(weights, self.n_rows)
        cdef double* origins = self.threads[0].class_sums
        if self.problem.criterion.kind != NEWTON:  # which sets its own scale for each tree
            rescale(&self.problem.root_scale, origins, &self.problem, 0, self.n_rows)

    cdef Node* open_table(self, uint64_t seed) except NULL:
        """Return the whole table as a node, whose left child is the root."""
        cdef Columns columns = self.columns
        cdef int32_t i
        cdef Node* whole = new_node(
            self.threads[0], &self.problem, columns.n_indexes, columns.n_hist_columns
        )
        whole.start = 0
        whole.count = self.table.n_rows
        whole.depth = -1
        whole.seed = seed
        whole.best.cut.column = NO_COLUMN
        whole.filter.quantized_shift = 32  # the table's lists have no payload
        whole.n_indexes = columns.n_indexes
        whole.n_hist_columns = columns.n_hist_columns
        for i in range(columns.n_indexes):
            whole.indexes[i] = columns.indexes[i]
        for i in range(columns.n_hist_columns):
            whole.hist_columns[i] = i
        whole.n_categoricals = columns.n_categoricals
        for i in range(columns.n_categoricals):
            whole.categoricals[i] = i
        whole.classes.count = self.problem.n_cells
        for i in range(self.problem.n_cells):
            whole.classes.labels[i] = i
        whole.bounds[0], whole.bounds[1] = -INFINITY, INFINITY
        if whole.constant != NULL:
            mark_not_gathered(whole)
        if whole.path != NULL:
            memset(whole.path, 0, n_column_words(&self.problem) * sizeof(uint64_t))
        return whole

    cdef set_interactions(self, groups, int32_t most_columns):
        """`groups` has a row of bits for each set of columns that may interact."""
        cdef const uint64_t[:, ::1] bits = groups
        if self.problem.criterion.kind != NEWTON or bits.shape[1] != n_column_words(&self.problem):
            raise ValueError("A booster takes Newton steps, and a bit for each column.")
        self.groups = groups
        self.problem.interactions = Interactions(&bits[0, 0], len(bits), most_columns)

    cdef set_gathering(self):
        cdef Py_ssize_t size = <Py_ssize_t>self.n_rows * WIDE_LANES * sizeof(double), thread_id
        cdef Py_ssize_t n_drawn = self.problem.limits.max_columns
        cdef Py_ssize_t n_cells = n_drawn * (self.n_rows + PADDING)
        cdef Rows* rows = &self.problem.rows
        cdef ThreadScratch* thread
        if self.problem.ranks != NULL:
            size = 2 * n_cells * sizeof(uint32_t)  # as gathered, and as lists
        elif self.problem.stored != NULL:
            size = min(n_cells, self.table.n_values) * sizeof(uint32_t)
            rows.position = <uint32_t*>self.search_memory.take(rows.stride, sizeof(uint32_t))
            note_positions(rows, 0, rows.stride)
        for thread_id in range(self.n_threads):
            thread = self.threads[thread_id]
            thread.gathered = self.search_memory.take(size, 1)

    cdef set_xlogx_table(self):
        cdef Criterion* criterion = &self.problem.criterion
        cdef Py_ssize_t size = 1 + max(self.n_rows, <int>min(self.total_weight, MAX_XLOGX_TABLE)), i
        cdef double* table = <double*>self.search_memory.take(size, sizeof(double))
        for i in range(size):
            table[i] = xlogx(criterion, i)
        criterion.xlogx_table = table
        criterion.xlogx_size = size

    cdef set_params(self, params):
        cdef const int8_t[::1] monotonic
        self.problem.random_cuts = params.random_cuts
        self.problem.surrogates = params.max_surrogates is not None
        self.problem.max_surrogates = min(params.max_surrogates or 0, self.table.n_columns)
        self.problem.pooled_categories = params.pooled_categories
        self.problem.rare_rows = params.rare_rows
        if params.monotonic is not None and self.problem.n_cells > (self.problem.rows.label != NULL):
            monotonic = self.monotonic = params.monotonic.copy()
            if (
                len(monotonic) != self.table.n_columns
                or self.problem.n_cells > 2
                or self.problem.rows.n_outputs > 1
            ):
                raise ValueError("Monotonic columns need one output, of two classes at most.")
            self.problem.monotonic = &monotonic[0]
        if params.oblique_columns is not None:
            self.set_oblique(params.oblique_columns.copy())
        self.set_limits(params)

    cdef set_oblique(self, const int32_t[::1] oblique_columns):
        if self.table.oblique_values == NULL or not np.all(
            np.diff(oblique_columns, prepend=-1, append=self.table.n_columns) > 0
        ):
            raise ValueError("Oblique splits need the table's numbers, and rising columns of it.")
        self.oblique_columns, self.problem.oblique_values = oblique_columns, self.table.oblique_values
        self.problem.oblique_columns, self.problem.n_oblique_columns = &oblique_columns[0], len(oblique_columns)

    cdef set_limits(self, params):
        cdef Limits* limits = &self.problem.limits
        cdef const Scale* scale = &self.problem.root_scale
        limits.max_depth = params.max_depth
        limits.max_columns = params.max_features
        limits.min_leaf = params.min_samples_leaf
        limits.min_weight = params.min_weight_fraction_leaf * self.total_weight
        if self.problem.rows.weight == NULL:
            limits.min_leaf = max(limits.min_leaf, <int32_t>ceil(limits.min_weight))
        self.problem.can_quantize = self.problem.rows.weight == NULL or (
            self.problem.whole_weights
            and limits.min_weight <= 1
            and self.problem.rows.n_outputs == 1
            and self.problem.criterion.kind != POISSON
        )
        self.problem.repeat_bits *= self.problem.can_quantize
        limits.min_split = min(max(params.min_samples_split, 2 * <int64_t>limits.min_leaf), 1 << 30)
        # A gain that equals the limit but for rounding is enough.
        cdef double decrease = (
            params.min_impurity_decrease * (1 - 1e-12) * self.problem.rows.n_outputs
        )
        cdef int exponent = exponent_above(scale.shrink) + exponent_above(scale.stretch) - 2
        limits.min_gain = ldexp(
            decrease * (self.total_weight * scale.weight_unit),
            exponent * (2 if self.problem.criterion.kind == SQUARED_ERROR else 1),
        )

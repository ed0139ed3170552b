# The class through which Python grows a C4.5 or ID3 tree. It sets up the problem and each thread's
# scratch space, and owns their memory. train/multiway.py calls it.
#
# Provides: MultiwayGrower
# Uses: simd/operations, util/numbers, util/memory, util/sorting, data/table, data/sorted_index,
#     data/gathering, data/columns, state/state, split/sampled/ranks, grow/expansion, c45/state,
#     c45/indexes, c45/gain_ratio, c45/search, c45/growth, c45/arrays

cdef double MANY_CATEGORIES = 0.3  # a column has many categories if it has this many for each row


cdef class MultiwayGrower:
    """Grows one tree. Every column must be encoded as a sorted index, and no weight may be 0.

    Call `to_arrays` for the tree. To use several threads, first call `grow_top`, and then
    `grow_subtree` for each task.
    """

    cdef C45Problem problem
    cdef C45Scratch* scratches
    cdef int n_scratches
    cdef TaskQueue queue
    cdef C45Node* root
    cdef FractionSpan all_rows
    cdef C45Indexes whole_table  # the root inherits all of these; `by_column` may be NULL
    cdef double row_weight  # the sample weight that counts as one row
    cdef Columns columns
    cdef Arena memory, index_memory
    cdef object n_categories, team, callback

    def __cinit__(
        self, Columns columns, n_categories, const uint32_t[::1] labels, const double[::1] weights,
        int32_t n_classes, params, team, callback,
    ):
        cdef Table table = columns.table
        cdef const int32_t[::1] category_counts = n_categories.copy()
        if not (len(labels) == table.n_rows and len(category_counts) == table.n_columns):
            raise ValueError("The grower needs each row's label and each column's categories.")
        self.columns, self.n_categories = columns, category_counts
        self.team, self.callback = team, callback
        self.memory = Arena(table.memory)
        self.problem.sources, self.problem.n_categories = table.sources, &category_counts[0]
        self.problem.n_columns, self.problem.n_classes = table.n_columns, n_classes
        if weights is None and not n_categories.all():
            self.keep_indexes()
        self.set_ranks()
        self.set_params(params, self.set_fractions(labels, weights))
        self.scratches = <C45Scratch*>zeros(team.size * sizeof(C45Scratch))
        for self.n_scratches in range(1, team.size + 1):
            self.allocate_scratch(&self.scratches[self.n_scratches - 1])
        self.root = new_c45_node(self.scratches, 0)

    def __dealloc__(self):
        cdef int thread_id
        for thread_id in range(self.n_scratches):
            free_pool(&self.scratches[thread_id].thread.pool)
        free(self.scratches)

    cdef keep_indexes(self):
        """Keep the table's sorted indexes for the root, and tabulate x log x for scanning them."""
        cdef Columns columns = self.columns
        cdef Py_ssize_t n_rows = columns.table.n_rows, i
        cdef double* xlogx = <double*>self.memory.take(n_rows + 1, sizeof(double))
        cdef double* steps = <double*>self.memory.take(n_rows, sizeof(double))
        cdef IndexSpan* spans = <IndexSpan*>self.memory.take(
            self.problem.n_columns, sizeof(IndexSpan)
        )
        cdef SortedIndex index
        for i in range(columns.n_indexes):
            index = columns.indexes[i]
            spans[index.column] = IndexSpan(index.entries, index.length, index.length)
        self.whole_table, self.index_memory = C45Indexes(spans, FROM_PARTS), columns.index_memory
        for i in range(n_rows + 1 + MAX_WIDE_LANES):
            xlogx[i] = <int32_t>i
        take_xlogx(xlogx, n_rows + 1)
        for i in range(n_rows):
            steps[i] = xlogx[i + 1] - xlogx[i]
        self.problem.xlogx, self.problem.xlogx_steps = xlogx, steps

    cdef C45Indexes* root_indexes(self) noexcept nogil:
        return NULL if self.whole_table.by_column == NULL else &self.whole_table

    cdef set_ranks(self):
        """Convert the sorted indexes to ranks, and note one row for each rank to read its value."""
        cdef Columns columns = self.columns
        cdef C45Problem* problem = &self.problem
        cdef const SortedIndex* sorted_index
        cdef uint32_t* rows
        cdef Ranks ranks
        cdef int32_t n, i
        problem.rows_by_rank = <uint32_t**>self.memory.take(problem.n_columns, sizeof(uint32_t*))
        for n in range(columns.n_indexes):
            sorted_index = &columns.indexes[n]
            describe_ranks(&ranks, sorted_index, columns.table.n_rows)
            rows = <uint32_t*>self.memory.take(ranks.count, sizeof(uint32_t))
            problem.rows_by_rank[sorted_index.column] = rows
            problem.n_ordered += not problem.n_categories[sorted_index.column]
            problem.has_missing |= sorted_index.omitted == OMITS_MISSING
            for i in range(sorted_index.length):
                rows[0] = sorted_index.entries[i] >> 1
                rows += sorted_index.entries[i] & NEW_VALUE
            rows[0] = sorted_index.omitted_row
        columns.rank(INFINITY)
        problem.ranks = columns.ranks

    cdef double set_fractions(
        self, const uint32_t[::1] labels, const double[::1] weights
    ) except -1:
        """Make a fraction of each whole row, and return how many rows the table counts as.

        Sample weights count as numbers of rows. If their mean is below 1, they are scaled up to a
        mean of 1.
        """
        cdef int32_t count = len(labels), i
        cdef double total = count
        cdef RowFraction* fractions = <RowFraction*>self.memory.take(count, sizeof(RowFraction))
        cdef uint32_t* entries = <uint32_t*>self.memory.take(count, sizeof(uint32_t))
        cdef int64_t* int_weights = NULL
        if weights is not None:
            if len(weights) != count:
                raise ValueError("The grower needs a weight for each row.")
            total = order_free_sum(&weights[0], count)
            int_weights = <int64_t*>self.memory.take(count, sizeof(int64_t))
        self.row_weight = min(total / count, 1.0)
        total /= self.row_weight
        self.problem.unit_bits = WEIGHT_BITS - exponent_above(total)
        self.problem.unit_weight = ldexp(1, self.problem.unit_bits)
        for i in range(count):
            fractions[i] = RowFraction(i, labels[i], <int64_t>self.problem.unit_weight)
            entries[i] = i << 1
            if fractions[i].label >= <uint32_t>self.problem.n_classes:
                raise ValueError("A label is not among the classes.")
            if int_weights != NULL:
                int_weights[i] = max(
                    <int64_t>(weights[i] / self.row_weight * self.problem.unit_weight), 1
                )
                fractions[i].weight = int_weights[i]
        self.all_rows = FractionSpan(fractions, count)
        self.problem.entries, self.problem.row_weights = entries, int_weights
        return total

    cdef set_params(self, params, double n_rows):
        cdef C45Problem* problem = &self.problem
        cdef int32_t i
        problem.is_id3, problem.prunes, problem.raises = params.is_id3, params.prunes, params.raises
        problem.confidence, problem.z_score = params.confidence, params.deviations
        problem.raising_per_value, problem.max_excess_raising = params.raising_limits
        problem.min_weight = params.min_rows * problem.unit_weight
        # In ID3 even the lightest row may have a leaf of its own.
        for i in range(self.all_rows.count if problem.is_id3 else 0):
            problem.min_weight = min(problem.min_weight, self.all_rows.fractions[i].weight)
        problem.min_weight *= 1 - 1e-9  # allows for the rounding of fractions
        problem.many_categories = MANY_CATEGORIES * n_rows
        for i in range(problem.n_columns):
            if problem.ranks[i].count and problem.n_categories[i] < problem.many_categories:
                return
        problem.many_categories = INFINITY  # every column that varies has many, so all count

    cdef allocate_scratch(self, C45Scratch* scratch):
        cdef const C45Problem* problem = &self.problem
        cdef Arena memory = self.memory
        cdef Py_ssize_t count = self.all_rows.count, n_cells = count + problem.n_classes
        cdef Py_ssize_t n_slots = 3
        cdef int32_t column
        scratch.problem = problem
        scratch.thread.callback = <void*>self.callback
        scratch.thread.spill = <uint32_t*>memory.take(n_cells, sizeof(uint32_t))
        scratch.thread.by_row.gains = <double*>memory.take(n_cells, sizeof(double))
        scratch.thread.gathered = memory.take(
            GATHERED_AT_ONCE * (count + PADDING), sizeof(uint32_t)
        )
        scratch.row_ids = <uint32_t*>memory.take(count, sizeof(uint32_t))
        scratch.labels = <uint32_t*>memory.take(count, sizeof(uint32_t))
        scratch.routes = <uint32_t*>memory.take(count, sizeof(uint32_t))
        scratch.weights = <int64_t*>memory.take(count, sizeof(int64_t))
        scratch.cells.ranks = <int32_t*>memory.take(n_cells, sizeof(int32_t))
        scratch.cells.labels = <uint32_t*>memory.take(n_cells, sizeof(uint32_t))
        scratch.cells.weights = <int64_t*>memory.take(n_cells, sizeof(int64_t))
        scratch.terms = <double*>memory.take(2 * n_cells + problem.n_classes, sizeof(double))
        # A thread never scores and partitions at the same time, so the two share this memory.
        scratch.spare = <RowFraction*>scratch.terms
        scratch.branch_terms = <double*>memory.take(2 * n_cells, sizeof(double))
        scratch.stats = <int64_t*>memory.take(problem.n_classes, sizeof(int64_t))
        scratch.known_stats = <int64_t*>memory.take(problem.n_classes, sizeof(int64_t))
        scratch.passed_stats = <int64_t*>memory.take(problem.n_classes, sizeof(int64_t))
        scratch.class_terms = <double*>memory.take(problem.n_classes, sizeof(double))
        scratch.scores = <ColumnGain*>memory.take(problem.n_columns, sizeof(ColumnGain))
        scratch.columns = <int32_t*>memory.take(problem.n_columns, sizeof(int32_t))
        self.problem.n_varying = 0
        for column in range(problem.n_columns):
            scratch.columns[problem.n_varying] = column
            self.problem.n_varying += problem.ranks[column].count > 0
            if problem.n_categories[column]:
                n_slots = max(n_slots, problem.ranks[column].count + 1)
        scratch.branches = <Branch*>memory.take(n_slots, sizeof(Branch))
        scratch.slots = <Branch*>memory.take(n_slots, sizeof(Branch))
        memset(scratch.slots, 0, n_slots * sizeof(Branch))

    def grow_top(self, int32_t max_fractions, int64_t shared_values):
        """Grow the top of the tree, and queue subtrees of up to `max_fractions` row fractions.

        Return the size of each task. Nodes of at least `shared_values` values are scored on all
        threads.
        """
        cdef TaskQueue* queue = &self.queue
        run_parallel = self.score_in_parallel
        queue.max_fractions, queue.min_fractions = max_fractions, max_fractions // 1024 + 1
        queue.capacity = 4 * <int64_t>self.all_rows.count
        queue.tasks = <SubtreeTask*>self.memory.take(
            queue.capacity // queue.min_fractions, sizeof(SubtreeTask)
        )
        queue.run_parallel, queue.parallel_values = <void*>run_parallel, shared_values
        with nogil:
            grow_and_prune(self.scratches, self.root, self.all_rows, self.root_indexes(), queue)
        return [queue.tasks[number].span.count for number in range(queue.count)]

    def score_in_parallel(self, int32_t n_active):
        """Score the active columns of the node in the first thread's scratch, on all threads."""
        self.team.map(self.score_part, [(n_active, part) for part in range(self.n_scratches)])

    def score_part(self, int thread_id, tuple job):
        cdef ColumnRange column_range = column_range_of(job[0], job[1], self.n_scratches)
        with nogil:
            score_columns(self.scratches, &self.scratches[thread_id], column_range)

    def grow_subtree(self, int thread_id, Py_ssize_t number):
        """Grow and prune one of the tasks that `grow_top` queued."""
        cdef SubtreeTask task = self.queue.tasks[number]
        cdef C45Scratch* scratch = &self.scratches[thread_id]
        cdef C45Indexes* indexes = NULL
        with nogil:
            if task.has_whole_rows:
                indexes = unsorted_indexes(scratch, task.span.count)
            grow_and_prune(scratch, task.node, task.span, indexes, NULL)
            if indexes != NULL:
                release(&scratch.thread.pool, indexes)

    def to_arrays(self):
        """Grow and prune whatever is left, and return the arrays of the tree by name."""
        cdef C45ArrayBuilder builder = C45ArrayBuilder()
        with nogil:
            grow_and_prune(self.scratches, self.root, self.all_rows, self.root_indexes(), NULL)
        n_nodes = sum([self.scratches[thread_id].n_nodes for thread_id in range(self.n_scratches)])
        builder.problem = &self.problem
        return builder.flatten(self.root, n_nodes, self.row_weight, self.memory)

# Setting up a tree whose rows are in this process: its encoded columns, its arrays of rows, and
# the scratch space that grows with them.
#
# Provides: LocalContext
# Uses: simd/operations, util/numbers, util/memory, data/table, data/partition, data/byte_codes,
#     data/columns, data/rows, criteria/stats, state/filters, state/state, state/node_stats,
#     split/subsets/filter, split/sampled/values, split/sampled/sparse, grow/context

cdef class LocalContext(TrainContext):
    """A subclass calls `set_criterion`, `set_table`, `set_rows`, `set_params` and `set_tuning`."""

    cdef Columns columns
    cdef Table table
    cdef HistogramPool histograms
    cdef object team

    def __dealloc__(self):
        if self.histograms.lock != NULL:
            PyThread_free_lock(self.histograms.lock)

    cdef set_table(self, Columns columns, team, callback, Arena common):
        cdef Problem* problem = &self.problem
        self.columns, self.table, self.team = columns, columns.table, team
        problem.mode = columns.mode
        problem.sources, problem.n_columns = self.table.sources, self.table.n_columns
        problem.rows.stride = self.table.n_rows
        problem.histogram = HistogramData(
            columns=columns.hist_columns, n_columns=columns.n_hist_columns,
            n_coarse=columns.n_coarse, codes=columns.codes, row_bytes=columns.row_bytes,
            byte_columns=columns.byte_columns, bin_cost=columns.bin_cost,
            coarse_cost=columns.coarse_cost, coarse_bins=columns.coarse_bins,
            sparse=columns.sparse_codes, pool=&self.histograms,
        )
        problem.categorical.columns = columns.categoricals
        problem.categorical.n_columns = columns.n_categoricals
        problem.categorical.categories = columns.categories
        problem.sampled = SampledData(columns.ranks, columns.values, columns.stored, 0)
        self.set_threads(team.size, callback, common)
        for thread_id in range(self.n_threads):
            self.add_row_scratch(self.threads[thread_id])

    cdef add_row_scratch(self, ThreadScratch* thread):
        cdef const HistogramData* histogram = &self.problem.histogram
        cdef Arena memory = self.search_memory
        cdef Py_ssize_t n_rows = self.table.n_rows, n_slots = self.columns.max_categories + 2
        thread.spill = <uint32_t*>memory.take(max(n_rows, MAX_RUN_ENTRIES), sizeof(uint32_t))
        thread.codes = <uint8_t*>memory.take(n_rows, sizeof(uint8_t))
        thread.by_row.gains = <double*>memory.take(n_rows, sizeof(double))
        thread.targets = <HistogramTarget*>memory.take(histogram.n_columns, sizeof(HistogramTarget))
        if self.columns.is_bundled:
            if self.problem.layout.n_cells > 1:
                raise ValueError("Bundles are for stats of one cell.")
            thread.shared_bins = memory.take(
                <Py_ssize_t>histogram.row_bytes * N_BYTE_CODES, self.problem.layout.n_bytes
            )
        if histogram.sparse != NULL:
            n_bins = histogram.sparse.first_bins[self.problem.n_columns]
            thread.sparse_bins = memory.take(n_bins, sizeof(Sum))
            thread.stored_counts = <int32_t*>memory.take(self.problem.n_columns, sizeof(int32_t))
            memset(thread.sparse_bins, 0, n_bins * sizeof(Sum))
            memset(thread.stored_counts, 0, self.problem.n_columns * sizeof(int32_t))
        if self.problem.categorical.n_columns:
            thread.row_categories = <uint32_t*>memory.take(n_rows, sizeof(uint32_t))
            thread.category_slots = <int32_t*>memory.take(n_slots, sizeof(int32_t))
            memset(thread.category_slots, 0, n_slots * sizeof(int32_t))

    cdef set_rows(self, const uint8_t[::1] chosen):
        """Train on the `chosen` rows that have a positive weight. None chooses every row.

        The targets and weights must be set first, since this reorders them.
        """
        cdef Rows* rows = &self.problem.rows
        cdef Arena memory = self.search_memory
        cdef int32_t count = self.table.n_rows
        if chosen is not None and len(chosen) != count:
            raise ValueError("The grower needs a choice for each row.")
        rows.row_ids = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.side = <uint8_t*>memory.take(count, sizeof(uint8_t))
        rows.new_position = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.entry = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.scaled_weight = <double*>memory.take(count, sizeof(double))
        rows.cut_weight = <float*>memory.take(count, sizeof(float))
        if rows.order != NULL and rows.n_outputs == 1:
            rows.savings = <uint32_t*>memory.take(count, N_BANDS * sizeof(uint32_t))
        rows.spare = <double*>self.memory.take(rows.stride * rows.n_outputs, sizeof(double))
        with nogil:
            self.choose_rows(<uint8_t*>NULL if chosen is None else <uint8_t*>&chosen[0])
            self.total_weight = self.n_rows
            if rows.weight != NULL:
                self.total_weight = order_free_sum(rows.weight, self.n_rows)

    cdef void choose_rows(self, const uint8_t* chosen) noexcept nogil:
        """Move the rows that the tree is not trained on to the end, and set `n_rows`."""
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
            partition_rows(&rows, 0, count, count - n_unseen, False, self.threads[0].spill)
        else:
            memset(rows.side, 0, count)
        self.n_rows = count - n_unseen

    cdef set_tuning(self, tuning, max_leaf_nodes):
        cdef Problem* problem = &self.problem
        problem.sampled.most_gathered = tuning.most_gathered
        problem.limits.usual_leaf = max(
            problem.limits.min_split, self.n_rows // (max_leaf_nodes or self.n_rows or 1)
        )
        problem.limits.small_rows = min(tuning.small_rows, most_small_rows(problem))
        if problem.histogram.n_columns:
            self.set_histogram_pool(tuning.histogram_bytes, max_leaf_nodes or 0)
        if gathers(problem):
            self.set_gathering()

    cdef set_histogram_pool(self, Py_ssize_t n_bytes, Py_ssize_t n_waiting):
        """Make room for 32 histograms a thread and one for each waiting node, within `n_bytes`."""
        cdef HistogramPool* pool = &self.histograms
        pool.slot_size = self.columns.n_bins * self.problem.layout.n_bytes
        cdef Py_ssize_t n_slots = n_bytes // pool.slot_size
        n_slots = min(n_slots, 32 * self.n_threads + n_waiting)
        pool.first = pool.unused = <char*>self.search_memory.take(n_slots * pool.slot_size, 1)
        pool.end = pool.unused + n_slots * pool.slot_size
        pool.lock = PyThread_allocate_lock()
        if pool.lock == NULL:
            raise MemoryError()

    cdef set_gathering(self):
        """Allocate the scratch space into which nodes gather their drawn columns."""
        cdef Py_ssize_t size = self.n_rows * sizeof(double) * count_batch_lanes(True), thread_id
        cdef Py_ssize_t n_drawn = self.problem.limits.max_columns
        cdef Py_ssize_t n_cells = n_drawn * (self.n_rows + PADDING)
        cdef Rows* rows = &self.problem.rows
        cdef ThreadScratch* thread
        if self.problem.mode == GATHER_RANKS:
            size = 2 * n_cells * sizeof(uint32_t)  # for the ranks, and for their sorted indexes
        elif self.problem.mode == GATHER_SPARSE:
            size = min(n_cells, self.table.n_values) * sizeof(uint32_t)
            rows.position = <uint32_t*>self.search_memory.take(rows.stride, sizeof(uint32_t))
            record_positions(rows, 0, rows.stride)
        for thread_id in range(self.n_threads):
            thread = self.threads[thread_id]
            thread.gathered = self.search_memory.take(size, 1)

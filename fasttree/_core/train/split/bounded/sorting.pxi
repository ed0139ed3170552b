# Sorting a node's coarse columns, which hands them from the bounded search to the presorted search.
#
# Provides: sort_coarse_columns
# Uses: simd/operations, util/memory, util/sorting, data/table, data/sorted_index, data/sorting,
#     data/encoder, state/state, split/presorted/estimates


cdef int sort_coarse_columns(
    ThreadScratch* thread, const Node* node, const int32_t* sources, int32_t n_sources,
    SortedIndex* indexes,
) except -1 nogil:
    """Sort some coarse columns into indexes whose `entries` have room for the node's rows."""
    cdef const Problem* problem = node.problem
    cdef const uint32_t* row_ids = problem.rows.row_ids + node.start
    cdef Py_ssize_t count = node.count, first = 0, n_read, n
    cdef Py_ssize_t width = min(max(n_sources // 2, GROUP_VALUES // count, 1), LINE_COLUMNS)
    cdef double* values = <double*>allocate(
        &thread.pool, (count + PADDING) * (width * sizeof(double) + SORT_SCRATCH_BYTES)
    )
    cdef SortScratch spare = sort_scratch(values + width * count, count)
    cdef int32_t columns[LINE_COLUMNS]
    cdef SortedIndex* sorted_index
    while first < n_sources:
        n_read = min(width, n_sources - first)
        for n in range(n_read):
            columns[n] = problem.histogram.columns[sources[first + n]].column
        read_columns(problem.sources, columns, n_read, row_ids, 0, count, values)
        for n in range(n_read):
            sorted_index = &indexes[first + n]
            memcpy(sorted_index.entries, problem.rows.entry + node.start, count * sizeof(uint32_t))
            sort_index(sorted_index, values + n * count, count, number_mask_of(node), spare)
            sorted_index.column = columns[n]
            sorted_index.omitted_row = row_ids[sorted_index.omitted_row]
            count_work(thread, 8 * count)
        first += n_read
    release(&thread.pool, values)
    return 0

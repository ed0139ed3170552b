# The bounded search, which finds the exact best cut of coarse columns without sorting them.
#
# A node's histogram gives the gain at each edge between bins, and a bound on the gains inside each
# bin. A bin is open if its bound reaches the best gain at any edge. In a large node few bins are
# open, and only their rows are sorted.
#
# If too many rows are in open bins, as when the targets are pure noise, the search gives up, and
# the node sorts its coarse columns for the presorted search.
#
# Provides: search_coarse_columns, search_coarse_histogram
# Uses: simd/operations, util/memory, util/counting_sort, util/sorting, data/byte_codes,
#     criteria/stats, state/splits, state/state, state/node_stats, split/histogram/ranges,
#     split/bounded/costs, split/bounded/columns


cdef inline RangeSearch start_coarse_search(CoarseColumn* coarse) noexcept nogil:
    return start_search(&coarse.cut, coarse.bins, coarse.missing, coarse.is_mixed)


cdef inline int32_t drop_closed_bins(
    const Node* node, OpenBin* open_bins, int32_t count
) noexcept nogil:
    """Drop the bins that the floor has passed since they were listed. Return how many are left."""
    cdef int32_t n_open = 0, i
    for i in range(count):
        open_bins[n_open] = open_bins[i]
        n_open += open_bins[i].bound >= node.best.floor
    return n_open


cdef inline int32_t find_open_bins(
    ThreadScratch* thread, Node* node, const Cell* _kind, CoarseColumn* columns, int32_t n_columns,
    OpenBin* open_bins,
) except -1 nogil:
    """Try the edges of all the columns, list the open bins in order, and return how many.

    A first look at every column, in wide ranges, raises the floor so that most need no second.
    """
    cdef OpenBin* end = open_bins
    cdef const Cell* nothing = NULL
    cdef RangeSearch search
    cdef int32_t n
    for n in range(n_columns):
        search = start_coarse_search(&columns[n])
        search.descends = False
        search_ranges(thread, node, nothing, &search, 0, columns[n].n_bins)
        count_work(thread, <int64_t>columns[n].n_bins * node.classes.count)
        columns[n].peak = search.peak
    for n in range(n_columns):
        if columns[n].peak >= node.best.floor:
            search = start_coarse_search(&columns[n])
            search.source, search.open_bins = n, end
            search_ranges(thread, node, nothing, &search, 0, columns[n].n_bins)
            end = search.open_bins
    return drop_closed_bins(node, open_bins, end - open_bins)


cdef inline int search_bin(
    ThreadScratch* thread, Node* node, const Cell* before, CoarseColumn* coarse, OpenBin open_bin,
    const uint32_t* entries,
) except -1 nogil:
    """Try the cuts among a bin's sorted entries. If one is the best so far, write their sides."""
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef SplitCandidate* best = &node.best.cut
    cdef SplitCandidate cut = coarse.cut
    cdef RangeSearch search = start_search(&cut, coarse.bins, coarse.missing, NULL)
    cdef int32_t n_passed, i
    cut.kind, cut.position = WITHIN_BIN, open_bin.code
    search.entries = entries
    search_ranges(thread, node, before, &search, 0, open_bin.n_rows - 1)
    if node.best.rounded_gain != NO_SPLIT and (
        best.kind == WITHIN_BIN and best.column == cut.column and best.position == cut.position
    ):
        n_passed = node.count - best.n_below if cut.stats_on_right else best.n_below
        n_passed -= rows_in(before, node.classes)
        best.neighbours[0] = row_ids[entries[n_passed - 1] >> 1]
        best.neighbours[1] = row_ids[entries[n_passed] >> 1]
        for i in range(open_bin.n_rows):
            side[entries[i] >> 1] = i >= n_passed
    return count_work(thread, 8 * <int64_t>open_bin.n_rows)


cdef inline int search_open_bins(
    ThreadScratch* thread, Node* node, Cell* before, CoarseColumn* coarse, const OpenBin* open_bins,
    int32_t n_open,
) except -1 nogil:
    """Sort and search some open bins of one column. `before` is scratch space."""
    cdef Py_ssize_t n_rows = 0, largest = 0, start = 0, code = 0, i
    for i in range(n_open):
        n_rows, largest = n_rows + open_bins[i].n_rows, max(largest, open_bins[i].n_rows)
    cdef double* values = <double*>allocate(
        &thread.pool,
        (n_rows + PADDING) * (2 * sizeof(double) + sizeof(uint32_t)) + largest * SORT_SCRATCH_BYTES,
    )
    cdef SortScratch spare = sort_scratch(values + 2 * n_rows, largest)
    cdef uint32_t* entries = spare.words + largest
    cdef uint32_t* keys = thread.by_row.keys
    cdef Items by_row = Items(keys + node.count + LANES, values + n_rows)
    cdef uint32_t ends[N_BYTE_CODES]
    write_codes(node, coarse, thread.codes)
    select_open_rows(thread, node, open_bins, n_open, by_row.entries, keys)
    read_entries(thread, node, coarse, by_row.entries, n_rows, by_row.values)
    counting_sort(keys, by_row, n_rows, ends, n_open, Items(entries, values))
    clear_stats(before, node.classes)
    for i in range(n_open):
        while code < open_bins[i].code:
            add_stats(before, <Cell*>coarse.bins + code * bin_cells(node.problem), node.classes, 1)
            code += 1
        if open_bins[i].bound >= node.best.floor:
            sort_entries(values + start, entries + start, open_bins[i].n_rows, spare)
            search_bin(thread, node, before, coarse, open_bins[i], entries + start)
        start += open_bins[i].n_rows
    release(&thread.pool, values)
    return count_work(thread, node.count)


cdef bint search_coarse_columns(
    ThreadScratch* thread, Node* node, Cell* passed, CoarseColumn* columns, int32_t n_columns
) except -1 nogil:
    """Find the best cut of some coarse columns. Return False if the search gives up."""
    cdef OpenBin* open_bins = <OpenBin*>allocate(
        &thread.pool, <size_t>n_columns * N_BYTE_CODES * sizeof(OpenBin)
    )
    cdef int32_t n_open = find_open_bins(thread, node, passed, columns, n_columns, open_bins)
    cdef int32_t first = 0, end = 0, source, n_left
    cdef bint affords = affords_bins(node, open_bins, n_open, n_columns)
    while affords and first < n_open:
        source = open_bins[first].source
        while end < n_open and open_bins[end].source == source:
            end += 1
        n_left = drop_closed_bins(node, open_bins + first, end - first)
        if n_left:
            search_open_bins(thread, node, passed, &columns[source], open_bins + first, n_left)
        first = end
    release(&thread.pool, open_bins)
    return affords


cdef int search_coarse_histogram(ThreadScratch* thread, Node* node, Cell* passed) except -1 nogil:
    """Search the drawn coarse columns of the node's histogram, or else set `has_loose_bounds`."""
    cdef const HistogramData* data = &node.problem.histogram
    cdef CoarseColumn* columns = <CoarseColumn*>allocate(
        &thread.pool, data.n_coarse * sizeof(CoarseColumn)
    )
    cdef int32_t n_drawn = 0, source
    for source in range(data.n_columns - data.n_coarse, data.n_columns):
        describe_hist_column(node, passed, source, &columns[n_drawn])
        n_drawn += is_drawn(node, data.columns[source].column)
    if not search_coarse_columns(thread, node, passed, columns, n_drawn):
        node.histogram.has_loose_bounds = True
    release(&thread.pool, columns)
    return 0

# The histogram search, which tries the cut after each bin of a column. In a node with few rows for
# its bins, a histogram column becomes a sorted index instead.
#
# Provides: count_exact_columns, worth_histogram, try_bins, count_known_bins, start_cut,
#     search_histogram, set_bin_peak, next_code, gather_codes, share_gathering, sort_hist_column
# Uses: util/memory, data/sorted_index, data/byte_codes, criteria/stats, state/splits, state/state,
#     state/helpers, state/node_stats, split/choice, split/presorted/thresholds,
#     split/histogram/filter, split/histogram/build, split/histogram/ranges

cdef enum:
    MIN_BOUNDED_BINS = 8  # fewer bins are quicker to try one by one


cdef inline int32_t count_exact_columns(const Node* node) noexcept nogil:
    """Return how many of a node's histogram columns are not coarse. Those come first.

    A node has either all of the problem's coarse columns, or none.
    """
    cdef const HistogramData* data = &node.problem.histogram
    cdef int32_t count = node.histogram.n_columns
    if count and node.histogram.columns[count - 1] >= data.n_columns - data.n_coarse:
        return count - data.n_coarse
    return count


cdef bint worth_histogram(const Node* parent, int32_t count) noexcept nogil:
    """Return whether a child of `count` rows is quicker to search by histogram than presorted.

    This is about the columns that are not coarse.
    """
    cdef Py_ssize_t n_bins = 0
    cdef int32_t n_columns = count_exact_columns(parent), i
    for i in range(n_columns):
        n_bins += parent.problem.histogram.columns[parent.histogram.columns[i]].n_bins
    return n_bins * parent.problem.histogram.bin_cost < <double>count * n_columns


cdef inline bint try_bins(
    ThreadScratch* thread, Node* node, Cell* passed, const Cell* bins, int32_t n_bins,
    int32_t n_binned, const Cell* missing, SplitCandidate* cut,
) except -1 nogil:
    """Try the cut after each bin, and return whether the limits allow any.

    The bins hold `n_binned` rows in all. On entry, `cut.position` is the number of the first bin.
    """
    cdef int32_t n_passed = 0, n_in_bin
    cdef bint allowed = False
    cdef RangeSearch search
    if Cell is Count or Cell is WeightedCount:
        if n_bins >= MIN_BOUNDED_BINS and node.problem.rows.n_outputs == 1:
            search = start_search(cut, bins, missing, NULL)
            return search_ranges(thread, node, <const Cell*>NULL, &search, 0, n_bins)
    elif Cell is Sum:
        if filters_bins(node, n_bins):
            return filter_bins(node, bins, n_bins, missing, cut)
    clear_stats(passed, node.classes)
    while n_passed < n_binned:
        n_in_bin = add_stats(passed, bins, node.classes, 1)
        if n_in_bin:
            n_passed += per_output(node, n_in_bin)
            allowed |= try_cut(node, passed, n_passed, missing, cut)
        bins += node.problem.layout.n_cells
        cut.position += 1
    return allowed


cdef inline bint try_random_bin(
    Node* node, Cell* passed, const Cell* bins, int32_t n_bins, const Cell* missing,
    SplitCandidate* cut,
) noexcept nogil:
    """Try a binned column's random cut. Return False if all its values in the node are missing."""
    cdef const double* values = node.problem.sources[cut.column].bins.highest
    cdef Py_ssize_t n_cells = node.problem.layout.n_cells
    cdef int32_t first = 0, last = n_bins - 1, code
    if cut.n_missing == node.count:
        return False
    while rows_in(bins + first * n_cells, node.classes) == 0:
        first += 1
    while rows_in(bins + last * n_cells, node.classes) == 0:
        last -= 1
    cut.placed.threshold = draw_threshold(node, cut.column, values[first], values[last])
    clear_stats(passed, node.classes)
    for code in range(first, last + 1):
        if values[code] <= cut.placed.threshold:
            if add_stats(passed, bins + code * n_cells, node.classes, 1):
                cut.position = code
    try_cut(node, passed, per_output(node, rows_in(passed, node.classes)), missing, cut)
    return True


cdef inline int32_t count_known_bins(const HistogramColumn* hist_column) noexcept nogil:
    """Return the number of a column's bins, less that of the missing values, which is the last."""
    return hist_column.n_bins - (hist_column.missing_code != NO_CODE)


cdef inline const Cell* start_cut(
    const Node* node, const Cell* _kind, int32_t source, SplitCandidate* cut
) noexcept nogil:
    """Describe the cut after a column's first bin, and return the stats of its last bin."""
    cdef const HistogramColumn* hist_column = &node.problem.histogram.columns[source]
    cdef const Cell* last = <const Cell*>bins_of(node, source) + (
        <Py_ssize_t>(hist_column.n_bins - 1) * hist_column.bin_size * node.problem.layout.n_cells
    )
    cut.column = hist_column.column
    cut.kind = HISTOGRAM
    cut.stats_on_right = False
    cut.source = source
    cut.position = 0
    cut.n_missing = 0
    if hist_column.missing_code != NO_CODE:
        cut.n_missing = per_output(node, rows_in(last, node.classes))
    return last


cdef bint search_histogram(
    ThreadScratch* thread, Node* node, Cell* passed, int32_t source
) except -1 nogil:
    """Try every cut of a histogram column. Return whether the limits allow any."""
    cdef SplitCandidate cut
    cdef const Cell* bins = <const Cell*>bins_of(node, source)
    cdef const Cell* missing = start_cut(node, passed, source, &cut)
    cdef int32_t n_bins = count_known_bins(&node.problem.histogram.columns[source])
    if node.problem.random_cuts:
        return try_random_bin(node, passed, bins, n_bins, missing, &cut)
    return try_bins(thread, node, passed, bins, n_bins, node.count - cut.n_missing, missing, &cut)


cdef inline void set_bin_peak(const Node* node, int32_t source) noexcept nogil:
    """Set the peak of one histogram column. It is infinity if the filter does not apply."""
    cdef SplitCandidate cut
    cdef const HistogramColumn* hist_column = &node.problem.histogram.columns[source]
    cdef const Sum* bins = <const Sum*>bins_of(node, source)
    cdef const Sum* missing = start_cut(node, bins, source, &cut)
    cdef int32_t n_bins = count_known_bins(hist_column)
    cdef double* peak = <double*>&node.histogram.peaks[source]
    peak[0] = INFINITY
    if filters_bins(node, n_bins) and not hist_column.is_categorical and is_drawn(node, cut.column):
        peak[0] = peak_of_bins(node, bins, n_bins, missing, cut.n_missing > 0)


cdef int next_code(const Node* node, int32_t source, int code) noexcept nogil:
    """Return the next code whose bin has rows in the node.

    This works for any type of cell, since the first word of each counts its rows.
    """
    cdef const Problem* problem = node.problem
    cdef Py_ssize_t cell_words = cell_size(problem.layout.cell_kind) // sizeof(int64_t), n
    cdef Py_ssize_t n_cells = problem.layout.n_cells * problem.histogram.columns[source].bin_size
    cdef const int64_t* stats
    while True:
        code += 1
        stats = bins_of(node, source) + code * n_cells * cell_words
        for n in range(node.classes.count):
            if stats[node.classes.labels[n] * cell_words]:
                return code


cdef struct CodesJob:
    const Node* node
    int32_t source
    uint8_t* codes


cdef int gather_part(ThreadScratch* _thread, void* job, int part, int n_parts) except -1 nogil:
    cdef const Node* node = (<CodesJob*>job).node
    cdef Py_ssize_t first = <int64_t>node.count * part // n_parts
    cdef Py_ssize_t count = <int64_t>node.count * (part + 1) // n_parts - first
    gather_range(node, (<CodesJob*>job).source, first, count, (<CodesJob*>job).codes + first)
    return 0


cdef inline void gather_codes(const Node* node, int32_t source, uint8_t* codes) noexcept nogil:
    """Write the code of each of the node's rows in one histogram column."""
    gather_range(node, source, 0, node.count, codes)


cdef inline int share_gathering(
    ThreadScratch* thread, const Node* node, int32_t source, uint8_t* codes
) except -1 nogil:
    """Do what `gather_codes` does, with any helpers."""
    cdef CodesJob job = CodesJob(node, source, codes)
    return share_job(thread, node.problem, gather_part, &job, count_parts(node.problem, node.count))


cdef void gather_range(
    const Node* node, int32_t source, Py_ssize_t first, Py_ssize_t count, uint8_t* codes
) noexcept nogil:
    cdef const HistogramColumn* hist_column = &node.problem.histogram.columns[source]
    cdef const uint8_t* column = node.problem.histogram.codes + hist_column.byte
    cdef const uint8_t* own_codes = hist_column.own_codes
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start + first
    cdef Py_ssize_t width = node.problem.histogram.row_bytes, start = 0, i
    # The rows of a small node are far apart, and its histogram has just read their row-major codes.
    if node.problem.histogram.byte_columns != NULL and (
        node.count * <int64_t>CACHE_LINE > node.problem.rows.stride
    ):
        column, width = node.problem.histogram.byte_columns[hist_column.byte], 1
    while count - start >= 8:  # unrolled, as the loop would be half of the work
        for i in range(8):
            codes[start + i] = column[row_ids[start + i] * width]
        start += 8
    for i in range(start, count):
        codes[i] = column[row_ids[i] * width]
    for i in range(count if hist_column.n_shared else 0):
        codes[i] = own_codes[codes[i]]


cdef void sort_hist_column(
    ThreadScratch* thread, const Node* node, int32_t source, SortedIndex* sorted_index
) noexcept nogil:
    """Make a sorted index of a histogram column, for a node that has no histogram."""
    cdef const Problem* problem = node.problem
    cdef const HistogramColumn* hist_column = &problem.histogram.columns[source]
    if hist_column.is_categorical:
        sorted_index[0] = SortedIndex(
            sorted_index.entries, 0, hist_column.column, OMITS_HIGHEST, NO_ROW, 0
        )
        return
    gather_codes(node, source, thread.codes)
    sort_codes(
        sorted_index,
        thread.codes,
        node.count,
        find_extremes(thread.codes, node.count, hist_column.missing_code),
        problem.rows.entry + node.start,
        thread.by_row.keys,
    )
    sorted_index.column = hist_column.column
    sorted_index.omitted_row = problem.rows.row_ids[node.start + sorted_index.omitted_row]

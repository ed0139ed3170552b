# A coarse column as one node sees it: its bins, and where the values behind them are.
#
# Usually the bins are part of the node's histogram, and the values are in the caller's table. A
# node that gathers makes its bins from the leading bits of its ranks, which serve as the values.
#
# Provides: CoarseColumn, describe_hist_column, write_codes, select_open_rows, read_entries,
#     find_extreme_row
# Uses: simd/operations, data/table, data/byte_codes, data/gathering, criteria/stats, state/splits,
#     state/state, split/histogram/build, split/histogram/ranges, split/histogram/search

cdef enum:
    OMITTED_CODE = N_BYTE_CODES - 1  # of a row that is in none of the bins of ranks


cdef struct CoarseColumn:
    SplitCandidate cut  # the one after the first bin
    const void* bins
    int32_t n_bins  # not counting that of the missing values
    const void* missing
    const uint8_t* is_mixed
    double peak  # the highest bound on the gain of a cut that has not been tried

    const uint32_t* gathered  # each row's word of ranks, or NULL
    int32_t lowest_rank
    int shift  # a rank's bin is (rank - lowest_rank) >> shift


cdef inline void describe_hist_column(
    const Node* node, const Cell* kind, int32_t source, CoarseColumn* coarse
) noexcept nogil:
    cdef const HistogramColumn* hist_column = &node.problem.histogram.columns[source]
    coarse.missing = start_cut(node, kind, source, &coarse.cut)
    coarse.bins, coarse.n_bins = bins_of(node, source), count_known_bins(hist_column)
    coarse.is_mixed, coarse.gathered = hist_column.is_mixed, NULL


cdef inline void write_codes(
    const Node* node, const CoarseColumn* coarse, uint8_t* codes
) noexcept nogil:
    """Write the bin of each of the node's rows."""
    if coarse.gathered == NULL:
        gather_codes(node, coarse.cut.source, codes)
        return
    cdef Ranks ranks = node.problem.sampled.ranks[coarse.cut.column]
    cdef const uint32_t* gathered = coarse.gathered
    cdef int32_t lowest = coarse.lowest_rank, shift = coarse.shift, count = node.count, rank, i
    for i in range(count):
        rank = rank_in(&ranks, gathered[i])
        codes[i] = OMITTED_CODE if rank == ranks.omitted_rank else (rank - lowest) >> shift


cdef inline void select_open_rows(
    ThreadScratch* thread, const Node* node, const OpenBin* open_bins, int32_t n_open,
    uint32_t* entries, uint32_t* keys,
) noexcept nogil:
    """Write the entry of each row in some bins of one column, and which of those bins it is in.

    `thread.codes` must hold the code of each row. Both arrays need room for all the node's rows.
    """
    cdef uint32_t by_code[N_BYTE_CODES]
    cdef int32_t lowest = open_bins[0].code, highest = open_bins[n_open - 1].code
    cdef int32_t count = node.count, n_between = 0, n_rows = 0, start = 0, i
    cdef Ints some
    cdef Mask kept
    while start < count:  # the open bins are usually close together, so this drops most rows
        some = load_bytes(thread.codes + start) - broadcast(lowest)
        kept = first_lanes(count - start) & ~negative(some | (broadcast(highest - lowest) - some))
        store(entries + n_between, compress(lane_indices() + broadcast(start), kept), ALL_LANES)
        n_between += count_lanes(kept)
        start += LANES
    memset(by_code + lowest, 255, (highest - lowest) * sizeof(uint32_t))
    for i in range(n_open):
        by_code[open_bins[i].code] = i
    for i in range(n_between):
        keys[i] = by_code[thread.codes[entries[i]]]
    start = 0
    while start < n_between:
        some = load(keys + start, ALL_LANES)
        kept = first_lanes(n_between - start) & ~negative(some)
        store(keys + n_rows, compress(some, kept), ALL_LANES)
        some = <Ints>(<UInts>load(entries + start, ALL_LANES) << 1)
        store(entries + n_rows, compress(some, kept), ALL_LANES)
        n_rows += count_lanes(kept)
        start += LANES


cdef inline void read_entries(
    ThreadScratch* thread, const Node* node, const CoarseColumn* coarse, const uint32_t* entries,
    int32_t count, double* values,
) noexcept nogil:
    """Read the values of some entries' rows, none of which was missing."""
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef int32_t column = coarse.cut.column, i
    cdef Ranks ranks
    if coarse.gathered != NULL:
        ranks = node.problem.sampled.ranks[column]
        for i in range(count):
            values[i] = rank_in(&ranks, coarse.gathered[entries[i] >> 1])
        return
    for i in range(count):
        thread.spill[i] = row_ids[entries[i] >> 1]
    read_rows(&node.problem.sources[column], thread.spill, count, values)
    for i in range(count):
        values[i] = values[i] if values[i] == values[i] else 0  # the caller can write the table


cdef int32_t find_extreme_row(
    const Node* node, int32_t source, const uint8_t* codes, int code, double sign
) noexcept nogil:
    """Return the table row of a bin's highest value, or of its lowest if `sign` is -1.

    `codes` has the bin of each of the node's rows.
    """
    cdef const HistogramColumn* hist_column = &node.problem.histogram.columns[source]
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef const uint8_t* found = <const uint8_t*>memchr(codes, code, node.count)
    cdef int32_t extreme_row = row_ids[found - codes]
    cdef double extreme = -INFINITY, value
    while found != NULL and hist_column.is_mixed != NULL and hist_column.is_mixed[code]:
        value = sign * value_at(&node.problem.sources[hist_column.column], row_ids[found - codes])
        if value > extreme:
            extreme, extreme_row = value, row_ids[found - codes]
        found = <const uint8_t*>memchr(found + 1, code, codes + node.count - found - 1)
    return extreme_row

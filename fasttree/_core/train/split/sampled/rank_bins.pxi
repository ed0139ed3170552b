# Histograms of a node's ranks in one column.
#
# If the ranks span little, each gets a bin, for the histogram search. Otherwise the leading bits of
# a rank choose a coarse bin, for the bounded search.
#
# Provides: HISTOGRAM_COPIES, suits_coarse_bins, suits_rank_histogram, search_rank_histogram,
#     bin_coarsely, last_passed_rank
# Uses: simd/operations, util/numbers, util/memory, data/sorted_index, data/byte_codes,
#     data/gathering, criteria/stats, state/splits, state/state, state/node_stats,
#     split/presorted/estimates, split/histogram/search, split/bounded/columns,
#     split/sampled/rank_sorting

cdef enum:
    HISTOGRAM_COPIES = 4  # consecutive rows use different copies, so no addition waits on the last
    MAX_BINS = 1 << 12
    ROWS_PER_COARSE_BIN = 4  # at least

cdef uint8_t all_mixed[N_BYTE_CODES]
memset(all_mixed, True, N_BYTE_CODES)


cdef inline bint suits_coarse_bins(const Node* node, KnownRanks selected) noexcept nogil:
    cdef const HistogramData* data = &node.problem.histogram
    return 0 < data.coarse_bins and selected.count >= data.coarse_cost and (
        selected.span > 2 * data.coarse_bins or selected.span * data.bin_cost >= selected.count
    )


cdef inline bint suits_rank_histogram(const Node* node, KnownRanks selected) noexcept nogil:
    cdef double bin_cost = node.problem.histogram.bin_cost
    return selected.span * bin_cost < selected.count and selected.span <= MAX_BINS


cdef Cell* bin_ranks(
    ThreadScratch* thread, const Node* node, const Cell* _kind, KnownRanks selected, int shift
) except NULL nogil:
    """Return a new histogram, with room for one more bin. This overwrites the ranks."""
    cdef Py_ssize_t n_cells = node.problem.layout.n_cells, start = 0, copy, i
    cdef Py_ssize_t size = (((selected.span - 1) >> shift) + 1) * n_cells
    cdef int32_t n_copies = min(HISTOGRAM_COPIES, LANES) if 16 * size < selected.count else 1
    cdef Cell* bins = <Cell*>allocate(&thread.pool, (n_copies * size + n_cells) * sizeof(Cell))
    cdef Ints copies = (lane_indices() & broadcast(n_copies - 1)) * broadcast(size)
    cdef UInts codes
    memset(bins, 0, n_copies * size * sizeof(Cell))
    while start < selected.count:
        codes = <UInts>load(selected.ranks + start, ALL_LANES) - <uint32_t>selected.lowest
        codes >>= shift
        store(selected.ranks + start, <Ints>(codes * <uint32_t>n_cells + <UInts>copies), ALL_LANES)
        start += LANES
    add_rows_at(bins, selected.ranks, node, selected.numbers, selected.count)
    for copy in range(1, n_copies):
        for i in range(size):
            add_cell(&bins[i], &bins[copy * size + i], 1)
    return bins


cdef inline Cell* start_rank_cut(
    const Node* node, Cell* bins, Py_ssize_t n_bins, const SortedIndex* sorted_index,
    SplitCandidate* cut,
) noexcept nogil:
    """Describe the cut after the first bin, and return the stats of any missing values."""
    cdef Py_ssize_t n_cells = node.problem.layout.n_cells, i
    cdef Cell* missing = bins + n_bins * n_cells
    cut.column = sorted_index.column
    cut.stats_on_right = sorted_index.omitted == OMITS_LOWEST
    cut.n_missing = count_missing(node, sorted_index)
    if cut.n_missing:
        copy_stats(missing, <const Cell*>node.stats, node.classes)
        for i in range(n_bins):
            add_stats(missing, bins + i * n_cells, node.classes, -1)
    return missing


cdef inline int search_rank_histogram(
    ThreadScratch* thread, Node* node, Cell* passed, const SortedIndex* sorted_index,
    KnownRanks selected,
) except -1 nogil:
    """Search one column by a histogram that has a bin for each rank."""
    cdef Cell* bins = bin_ranks(thread, node, passed, selected, 0)
    cdef SplitCandidate cut
    cdef Cell* missing = start_rank_cut(node, bins, selected.span, sorted_index, &cut)
    cut.kind, cut.position = GATHERED, selected.lowest
    try_bins(thread, node, passed, bins, selected.span, selected.count, missing, &cut)
    release(&thread.pool, bins)
    return 0


cdef inline int bin_coarsely(
    ThreadScratch* thread, const Node* node, Cell* kind, const SortedIndex* sorted_index,
    KnownRanks selected, CoarseColumn* coarse,
) except -1 nogil:
    """Fill in `coarse`, except for its `gathered`. The caller releases its bins."""
    cdef int32_t most_bins = min(
        node.problem.histogram.coarse_bins, selected.count // ROWS_PER_COARSE_BIN + 2
    )
    coarse.shift = bit_length((selected.span - 1) // most_bins)
    coarse.n_bins, coarse.lowest_rank = ((selected.span - 1) >> coarse.shift) + 1, selected.lowest
    cdef Cell* bins = bin_ranks(thread, node, kind, selected, coarse.shift)
    coarse.bins, coarse.is_mixed = bins, all_mixed
    coarse.missing = start_rank_cut(node, bins, coarse.n_bins, sorted_index, &coarse.cut)
    coarse.cut.kind, coarse.cut.position = HISTOGRAM, 0
    return 0


cdef int32_t last_passed_rank(const Node* node, const CoarseColumn* coarse) noexcept nogil:
    """Return the rank just before the node's best cut, which is of this column."""
    cdef const SplitCandidate* cut = &node.best.cut
    cdef Ranks ranks = node.problem.sampled.ranks[cut.column]
    cdef int32_t limit = coarse.lowest_rank + ((cut.position + 1) << coarse.shift)
    cdef int32_t last = 0, rank, i
    if cut.kind == WITHIN_BIN:
        return rank_in(&ranks, four_bytes(ranks.first + cut.neighbours[0] * ranks.stride))
    if ranks.omitted_rank != NO_RANK:
        limit = min(limit, ranks.omitted_rank)
    for i in range(node.count):
        rank = rank_in(&ranks, coarse.gathered[i])
        last = max(last, rank if rank < limit else 0)
    return last

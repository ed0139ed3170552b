# Searching a sequence of bins, or of sorted rows, by branch and bound.
#
# The items are divided into a few ranges. An edge between ranges gets an exact gain only if its
# bound reaches the floor. A range whose own bound reaches the floor is open, and is divided in its
# turn. The others are closed, and their items are never looked at one by one.
#
# Provides: OpenBin, RangeSearch, start_search, bin_cells, sum_ranges, bin_rows, search_ranges
# Uses: util/numbers, util/memory, util/sorting, data/rows, criteria/scales, criteria/stats,
#     state/splits, state/state, split/choice, split/histogram/bounds


cdef struct OpenBin:
    # A bin of a coarse column that may have the best cut inside it.
    double bound
    int32_t source, code, n_rows


cdef struct RangeSearch:
    SplitCandidate* cut  # what is known of every cut; its position is that of item 0
    const void* missing  # the stats of the rows without a value, if the cut counts any

    # The items are bins, with `bin_cells` each, or else the rows of sorted entries.
    const void* bins
    const uint32_t* entries

    bint descends  # if False, only the first ranges are looked at
    double peak  # the highest bound inside any of those ranges

    const uint8_t* is_mixed  # by bin; NULL unless the bins are coarse
    int32_t source  # for the open bins: which of the node's coarse columns this is
    OpenBin* open_bins  # where the next open bin is to be listed


cdef inline RangeSearch start_search(
    SplitCandidate* cut, const void* bins, const void* missing, const uint8_t* is_mixed
) noexcept nogil:
    return RangeSearch(
        cut=cut, missing=missing, bins=bins, entries=NULL, descends=True, peak=-1,
        is_mixed=is_mixed, source=0, open_bins=NULL,
    )


cdef inline Py_ssize_t bin_cells(const Problem* problem) noexcept nogil:
    """Return the size of a bin. In regression, a second cell sums the squares."""
    return problem.layout.n_cells + (not problem.rows.has_labels)


cdef inline void sum_cells(
    const Cell* cells, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t step, Cell* sums
) noexcept nogil:
    """Given `sums[0]`, write the sum before each edge, for `count` cells in ranges of `step`."""
    cdef Cell running = sums[0]
    cdef Py_ssize_t n_full = count if step == 1 else count // step, edge, i
    for edge in range(n_full if step == 1 else 0):
        add_cell(&running, cells + edge * stride, 1)
        sums[edge + 1] = running
    for edge in range(0 if step == 1 else n_full):
        for _ in range(step >> 2):
            for i in range(4):
                add_cell(&running, cells + i * stride, 1)
            cells += 4 * stride
        sums[edge + 1] = running
    for i in range(count - n_full * step):
        add_cell(&running, cells + i * stride, 1)
    for edge in range(n_full, N_RANGES):
        sums[edge + 1] = running


cdef inline void sum_ranges(
    const Node* node, const Cell* before, const Cell* bins, Py_ssize_t count, Py_ssize_t step,
    Cell* sums,
) noexcept nogil:
    """Write the `sums` that `bound_gains` takes. `before` may be NULL."""
    cdef Py_ssize_t n_cells = node.classes.count, label, n
    for n in range(n_cells + (Cell is Sum or Cell is WeightedSum)):
        label = nth_cell(bins, node.classes, n)
        memset(sums, 0, sizeof(Cell))
        if before != NULL and n < n_cells:
            sums[0] = before[label]
        sum_cells(bins + label, bin_cells(node.problem), count, step, sums)
        sums += N_EDGES


cdef inline Cell* stats_at(
    ThreadScratch* thread, const Node* node, const Cell* sums, Py_ssize_t edge
) noexcept nogil:
    """Return the stats before an edge, in scratch space."""
    cdef Cell* stats = <Cell*>thread.known_stats
    cdef Py_ssize_t n
    for n in range(node.classes.count):
        stats[nth_cell(sums, node.classes, n)] = sums[n * N_EDGES + edge]
    return stats


cdef inline void bin_rows(
    const Node* node, const uint32_t* entries, Py_ssize_t count, Py_ssize_t step, Cell* bins
) noexcept nogil:
    """Fill N_RANGES bins with the rows of some entries, `step` to a bin."""
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef Py_ssize_t stride = bin_cells(node.problem), start = node.start, first = 0, which, i
    cdef Cell cell
    memset(bins, 0, N_RANGES * stride * sizeof(Cell))
    while first < count:
        for i in range(first, min(first + step, count)):
            which = row_cell(&cell, &rows, start + (entries[i] >> 1), 0, &scale)
            add_cell(&bins[which], &cell, 1)
            if Cell is Sum or Cell is WeightedSum:
                bins[1].rows += square_of(&cell, &scale)
        first, bins = first + step, bins + stride


cdef inline void try_edge(
    ThreadScratch* thread, Node* node, const Cell* sums, const RangeSearch* search, Py_ssize_t edge,
    Py_ssize_t n_items,
) noexcept nogil:
    """Try the cut at an edge, which the search's first `n_items` items come before."""
    cdef Cell* passed = stats_at(thread, node, sums, edge)
    cdef SplitCandidate cut = search.cut[0]
    cdef Py_ssize_t stride = bin_cells(node.problem), last = n_items - 1
    if search.entries == NULL:
        while rows_in(<const Cell*>search.bins + last * stride, node.classes) == 0:
            last -= 1
        cut.position += last
    elif not search.entries[n_items] & NEW_VALUE:
        return
    try_cut(node, passed, rows_in(passed, node.classes), <const Cell*>search.missing, &cut)


cdef inline double highest_of(const double* bounds) noexcept nogil:
    cdef int64_t highest = to_bits(-1)
    cdef Py_ssize_t i
    for i in range(N_RANGES):
        highest = max(highest, to_bits(bounds[i]))  # maxima of integers vectorise
    return from_bits(highest)


cdef inline bint try_edges(
    ThreadScratch* thread, Node* node, const Cell* sums, const RangeSearch* search,
    const double* bounds, Py_ssize_t first, Py_ssize_t count, Py_ssize_t step,
) noexcept nogil:
    """Try each edge that might be the best cut. Return whether the limits allow any."""
    cdef Py_ssize_t i
    cdef double peak = highest_of(bounds + 1)
    if peak >= node.best.floor:
        for i in range(1, N_EDGES):  # the peak goes first, as it most likely raises the floor
            if bounds[i] == peak:
                try_edge(thread, node, sums, search, i, first + min(i * step, count))
        for i in range(1, N_EDGES):
            if node.best.floor <= bounds[i] < peak:
                try_edge(thread, node, sums, search, i, first + min(i * step, count))
    return peak >= 0


cdef inline void list_open_bins(
    const Node* node, const Cell* bins, RangeSearch* search, const double* bounds, Py_ssize_t first,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t code
    for code in range(first, first + count):
        if bounds[code - first] >= node.best.floor and search.is_mixed[code]:
            search.open_bins[0] = OpenBin(
                bounds[code - first], search.source, code,
                rows_in(bins + code * bin_cells(node.problem), node.classes),
            )
            search.open_bins += 1


cdef bint search_ranges(
    ThreadScratch* thread, Node* node, const Cell* before, RangeSearch* search, Py_ssize_t first,
    Py_ssize_t count,
) except -1 nogil:
    """Search the cuts after each of `count` items. Return False if the limits allow none.

    `before` has the stats of all that comes before the `first` item, or is NULL if nothing does.
    """
    # A step above 1 is a multiple of 4, which `sum_cells` relies on.
    cdef Py_ssize_t step = 1 if count <= N_RANGES else ((count - 1) // N_RANGES | 3) + 1
    cdef Py_ssize_t stride = bin_cells(node.problem), start = 0, end
    cdef Cell* sums = <Cell*>allocate(&thread.pool, 2 * N_EDGES * stride * sizeof(Cell))
    cdef Cell* row_bins = sums + N_EDGES * stride
    cdef const Cell* bins = <const Cell*>search.bins
    cdef const Cell* missing = NULL
    cdef bint has_inside = step > 1 or search.is_mixed != NULL, allowed
    cdef GainBounds bounds
    if search.cut.n_missing:
        missing = <const Cell*>search.missing
    if search.entries == NULL:
        sum_ranges(node, before, bins + first * stride, count, step, sums)
    else:
        bin_rows(node, search.entries + first, count, step, row_bins)
        sum_ranges(node, before, <const Cell*>row_bins, N_RANGES, 1, sums)
    bound_gains(thread, node, sums, missing, has_inside, &bounds)
    allowed = try_edges(thread, node, sums, search, bounds.at_edge, first, count, step)

    if not search.descends:
        search.peak = highest_of(bounds.inside)
    elif step == 1 and has_inside:
        list_open_bins(node, bins, search, bounds.inside, first, count)
    while search.descends and step > 1 and start < N_RANGES:
        end = start + 1
        if bounds.inside[start] < node.best.floor:
            allowed |= bounds.inside[start] >= 0
        else:  # short open ranges that are adjacent are searched as one
            while (end + 1 - start) * step <= N_RANGES and bounds.inside[end] >= node.best.floor:
                end += 1
            allowed |= search_ranges(
                thread, node, stats_at(thread, node, sums, start), search, first + start * step,
                min(end * step, count) - start * step,
            )
        start = end
    release(&thread.pool, sums)
    return allowed

# The presorted search, which finds the best cut among a node's sorted indexes.
#
# Each index comes with its peak, the gain filter's highest estimate. An index whose peak could win
# is filtered again to find the span of its promising cuts, and only those get an exact gain.
#
# Provides: winning_floor, column_floor, search_index, drop_constant_indexes, search_indexes,
#     mark_by_index
# Uses: util/memory, util/sorting, data/table, data/sorted_index, criteria/stats, state/splits,
#     state/filters, state/state, split/choice, split/presorted/estimates, split/presorted/filter,
#     split/presorted/thresholds, split/presorted/medians

cdef enum:
    SHORT_INDEX = 4  # up to this length, filtering an index again costs more than it saves


cdef int try_span(
    ThreadScratch* thread, Node* node, Cell* passed, int32_t source, int32_t first, int32_t last
) except -1 nogil:
    """Try the cuts of a sorted index from position `first` to `last`, inclusive."""
    cdef const SortedIndex* sorted_index = &node.presorted.indexes[source]
    cdef Cell* missing = <Cell*>thread.missing_stats
    cdef Cell* known = <Cell*>thread.known_stats
    cdef int32_t position
    cdef SplitCandidate cut
    cut.column = sorted_index.column
    cut.kind = PRESORTED
    cut.source = source
    cut.n_missing = count_missing(node, sorted_index)
    cut.stats_on_right = sorted_index.omitted == OMITS_LOWEST
    first = max(first, 1)
    if cut.n_missing:
        sum_omitted(node, sorted_index, missing, known)
        if node.problem.surrogates:
            narrow_scope(node, known, sorted_index.length)

    if node.problem.criterion.traits.uses_medians:
        if Cell is Sum or Cell is WeightedSum:
            try_median_span(thread, node, passed, &cut, first, last)
    else:
        clear_stats(passed, node.classes)
        sum_entries(node, passed, sorted_index.entries, first - 1)
        for position in range(first, last + 1):
            sum_entries(node, passed, sorted_index.entries + position - 1, 1)
            if position == sorted_index.length or sorted_index.entries[position] & NEW_VALUE:
                cut.position = position
                try_cut(node, passed, position, missing, &cut)
                count_work(thread, node.classes.count)
    widen_scope(node)
    return count_work(thread, last)


cdef inline double winning_floor(const Node* node) noexcept nogil:
    """Return the least estimate that a cut as good as the best so far can have."""
    return lower_bound(&node.filter, node.best.floor / node.filter.unit)


cdef inline double column_floor(const Node* node, int32_t column) noexcept nogil:
    """Return `winning_floor` for one column. It is higher if the column would lose a tie."""
    cdef const BestSplit* best = &node.best
    if best.rounded_gain == NO_SPLIT or not has_priority_over(node, best.cut.column, column):
        return winning_floor(node)
    return lower_bound(
        &node.filter, (best.rounded_gain + 0.49) * node.search.step / node.filter.unit
    )


cdef int search_index(
    ThreadScratch* thread, Node* node, Cell* passed, int32_t source
) except -1 nogil:
    """Try every cut of one sorted index that might beat the best split so far."""
    cdef const SortedIndex* sorted_index = &node.presorted.indexes[source]
    cdef double floor = column_floor(node, sorted_index.column), guess
    cdef int32_t position
    cdef FilterResult result
    if node.problem.random_cuts:
        position = random_position(node, source)
        return try_span(thread, node, passed, source, position, position)
    if min(sorted_index.peak, node.search.ceiling) < floor:
        return 0
    if (
        sorted_index.length <= SHORT_INDEX
        or not is_filtered(node, sorted_index)
        or node.filter.kind == MEDIAN_BANDS  # medians take a pass over all rows, whatever the span
    ):
        return try_span(thread, node, passed, source, 1, sorted_index.length)

    # The cut at the peak will most likely raise the floor. Filter as if it had, and filter again
    # with the true floor if it did not.
    guess = floor
    if sorted_index.peak != UNDRAWN:
        guess = floor_for_peak(node, sorted_index.peak)
    while True:
        guess = max(guess, floor)
        result = filter_index(thread, node, sorted_index, guess * node.filter.trust)
        if result.first <= result.last:
            try_span(thread, node, passed, source, result.first, result.last)
        floor = column_floor(node, sorted_index.column)
        if floor >= guess:
            return 0
        guess = floor


cdef inline int32_t drop_constant_indexes(ThreadScratch* thread, Node* node) except -2 nogil:
    """Drop the indexes that allow no cut. Return the drawn one with the highest peak, or -1."""
    cdef int32_t n_indexes = node.presorted.n_indexes, n_kept = 0, top = -1, i
    cdef double top_peak = -1, peak
    cdef SortedIndex* indexes = node.presorted.indexes
    for i in range(n_indexes):
        peak = indexes[i].peak
        indexes[n_kept] = indexes[i]
        if top_peak < peak < UNDRAWN:
            top_peak, top = peak, n_kept
        n_kept += peak >= 0
    node.presorted.n_indexes = n_kept
    # A node of a sparse table drops most of its indexes, and may wait long before it is split.
    if n_indexes > 4 * n_kept + 64:
        node.presorted.indexes = <SortedIndex*>allocate(
            &thread.pool, (n_kept + node.histogram.n_columns + 1) * sizeof(SortedIndex)
        )
        memcpy(node.presorted.indexes, indexes, n_kept * sizeof(SortedIndex))
        release(&thread.pool, indexes)
    return top


cdef inline int search_indexes(ThreadScratch* thread, Node* node, Cell* passed) except -1 nogil:
    """Search the index with the highest peak first, since its best cut rules out most others."""
    cdef int32_t top = drop_constant_indexes(thread, node), i
    cdef double floor
    if top < 0 or node.presorted.indexes[top].peak < winning_floor(node):
        return 0
    search_index(thread, node, passed, top)
    floor = winning_floor(node)
    for i in range(node.presorted.n_indexes):
        if floor <= node.presorted.indexes[i].peak < UNDRAWN and i != top:
            search_index(thread, node, passed, i)
            floor = winning_floor(node)
    return 0


cdef inline void mark_by_index(Node* node) noexcept nogil:
    """Write each row's side of the best cut, and find the rows next to the cut."""
    cdef SplitCandidate* cut = &node.best.cut
    cdef const SortedIndex* sorted_index = &node.presorted.indexes[cut.source]
    cdef const uint32_t* entries = sorted_index.entries
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef int32_t number_mask = number_mask_of(node), first = 0, end = cut.position, i
    cdef uint8_t near = cut.stats_on_right, marked = near

    cut.neighbours[near] = indexed_row(node, sorted_index, cut.position - 1)
    cut.neighbours[1 - near] = row_at(node, sorted_index, cut.position)

    # Fill in one side, and visit only the rows of the side that is wholly in the index. If both
    # sides are, visit the smaller.
    if cut.missing_left or (sorted_index.length == node.count and 2 * cut.position > node.count):
        first, end, marked = cut.position, sorted_index.length, 1 - near
    memset(side, 1 - marked, node.count)
    if cut.n_missing and node.problem.surrogates:
        memset(side, UNDECIDED, node.count)
        for i in range(cut.position, sorted_index.length):
            side[row_number(entries[i], number_mask)] = 1
    for i in range(first, end):
        side[row_number(entries[i], number_mask)] = marked
    cut.kind = MARKED
    if node.problem.random_cuts or node.problem.surrogates:
        place_cut(node)


cdef void place_cut(Node* node) noexcept nogil:
    """Find the best cut's threshold now, rather than when the tree is finished.

    A random threshold can only be drawn while the sorted index exists. A split with surrogates is
    recorded as a test, which needs its threshold.
    """
    cdef SplitCandidate* cut = &node.best.cut
    cdef const ColumnView* source = &node.problem.sources[cut.column]
    cut.placed = place_between(
        source,
        value_at(source, cut.neighbours[0]),
        value_at(source, cut.neighbours[1]),
        random_threshold(node, cut.source) if node.problem.random_cuts else NAN,
    )
    cut.neighbours[0] = NO_ROW

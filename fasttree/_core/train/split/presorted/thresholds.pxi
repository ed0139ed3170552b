# Turning a position in a sorted index into a threshold, and a random threshold into a position.
#
# Most thresholds are read from the table only when the tree is finished. While it grows, only
# random cuts, surrogates and the zeros of a sparse column need values.
#
# Provides: midpoint, margin_of, place_between, indexed_row, indexed_value, next_omitted_row,
#     row_at, draw_share, threshold_at, draw_threshold, random_threshold, random_position, new_test
# Uses: util/numbers, util/memory, data/table, data/sorted_index, state/splits, state/state,
#     split/presorted/estimates


cdef inline double midpoint(double below, double above) noexcept nogil:
    """Return a threshold t with below <= t < above; infinity if `above` is missing."""
    cdef double threshold = below / 2 + above / 2
    if above != above:
        return INFINITY
    return (threshold if below <= threshold < above else below) + 0.0


cdef inline double margin_of(double threshold, double below, double above) noexcept nogil:
    """Return the distance from a threshold to the nearer of the values around it."""
    return min(threshold - below, above - threshold) if below < threshold < above else 0


cdef inline Threshold place_between(
    const ColumnView* source, double below, double above, double wanted
) noexcept nogil:
    """Put a threshold between two values: at `wanted` if that is below the upper, else midway.

    In a binned column, the upper value is the lowest of its bin.
    """
    above = lowest_in_bin(source, above)
    if not wanted < above:
        wanted = midpoint(below, above)
    return Threshold(wanted, margin_of(wanted, below, above))


cdef inline int32_t indexed_row(
    const Node* node, const SortedIndex* sorted_index, int32_t position
) noexcept nogil:
    """Return the table row of the entry at a position."""
    cdef int32_t number = row_number(sorted_index.entries[position], number_mask_of(node))
    return node.problem.rows.row_ids[node.start + number]


cdef inline double indexed_value(
    const Node* node, const SortedIndex* sorted_index, int32_t position
) noexcept nogil:
    return value_at(
        &node.problem.sources[sorted_index.column], indexed_row(node, sorted_index, position)
    )


cdef int32_t next_omitted_row(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    """Return a table row with the first value past the end of a sorted index."""
    if sorted_index.omitted_row != NO_ROW:
        return sorted_index.omitted_row
    # In a sparse column that value is zero. If the node has no zero, it is the next one beyond.
    cdef const ColumnView* source = &node.problem.sources[sorted_index.column]
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef double sign = -1 if sorted_index.omitted == OMITS_LOWEST else 1
    cdef double nearest_value = INFINITY, zero = sign * unstored_value(source), value
    cdef int32_t found = NO_ROW, i
    for i in range(node.count):
        value = sign * value_at(source, row_ids[i])
        if value == zero:
            return row_ids[i]
        if zero < value <= nearest_value:
            found, nearest_value = row_ids[i], value
    return found


cdef inline int32_t row_at(
    const Node* node, const SortedIndex* sorted_index, int32_t position
) noexcept nogil:
    """Return the table row at a position, which may be just past the last entry."""
    if position < sorted_index.length:
        return indexed_row(node, sorted_index, position)
    return next_omitted_row(node, sorted_index)


cdef inline const SortedIndex* other_index_of(const Node* node, int32_t source) noexcept nogil:
    """Return the other sorted index of the same sparse column, or NULL."""
    cdef const SortedIndex* indexes = node.presorted.indexes
    cdef int32_t other = source + (-1 if indexes[source].omitted == OMITS_LOWEST else 1)
    if 0 <= other < node.presorted.n_indexes and indexes[other].column == indexes[source].column:
        return &indexes[other]
    return NULL


cdef inline double draw_share(const Node* node, int32_t column) noexcept nogil:
    return uniform(node.seed, 2 + <uint64_t>column)  # 0 and 1 seed the children


cdef inline double threshold_at(double share, double lowest, double highest) noexcept nogil:
    """Return the threshold at a share of a range, or infinity if the range cannot be cut."""
    cdef double threshold = lowest * (1 - share) + highest * share
    threshold = threshold if (lowest <= threshold) & (threshold < highest) else lowest
    return threshold + 0.0 if lowest < highest else INFINITY


cdef inline double draw_threshold(
    const Node* node, int32_t column, double lowest, double highest
) noexcept nogil:
    """Draw uniformly from a column's range in the node, by the node's seed."""
    return threshold_at(draw_share(node, column), lowest, highest)


cdef double random_threshold(const Node* node, int32_t source) noexcept nogil:
    """Find the range of a sorted index's column in the node, and draw a threshold from it."""
    cdef const SortedIndex* sorted_index = &node.presorted.indexes[source]
    cdef const SortedIndex* other_index = other_index_of(node, source)
    cdef double first = indexed_value(node, sorted_index, 0)
    cdef double last = unstored_value(&node.problem.sources[sorted_index.column])
    if sorted_index.length == node.count or sorted_index.omitted == OMITS_MISSING:
        last = indexed_value(node, sorted_index, sorted_index.length - 1)
    elif other_index != NULL:
        last = indexed_value(node, other_index, 0)
    elif sorted_index.omitted_row != NO_ROW:
        last = value_at(&node.problem.sources[sorted_index.column], sorted_index.omitted_row)
    return draw_threshold(node, sorted_index.column, min(first, last), max(first, last))


cdef int32_t random_position(const Node* node, int32_t source) noexcept nogil:
    """Return the position at which the column's random threshold cuts a sorted index.

    Return 0 if the column is sparse and the threshold falls in its other index.
    """
    cdef const SortedIndex* sorted_index = &node.presorted.indexes[source]
    cdef double threshold = random_threshold(node, source)
    cdef bint descends = sorted_index.omitted == OMITS_LOWEST
    cdef int32_t low = 0, high = sorted_index.length, middle
    cdef double zero = unstored_value(&node.problem.sources[sorted_index.column])
    if sorted_index.omitted_row == NO_ROW and (threshold >= zero) != descends:
        return 0
    while low < high:
        middle = low + (high - low) // 2
        if (indexed_value(node, sorted_index, middle) > threshold) == descends:
            low = middle + 1
        else:
            high = middle
    return low


cdef SplitTest* new_test(
    ThreadScratch* thread, int32_t column, Py_ssize_t n_categories
) except NULL nogil:
    """Return a blank test, followed by room for so many categories."""
    cdef SplitTest* test = <SplitTest*>allocate(
        &thread.pool, sizeof(SplitTest) + n_categories * sizeof(int32_t)
    )
    memset(test, 0, sizeof(SplitTest))
    test.column = column
    test.placed.threshold = NAN
    test.agreement = 1
    return test

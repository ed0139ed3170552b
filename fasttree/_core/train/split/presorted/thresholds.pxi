# From places in a list to values in the table. Only random cuts, surrogates and the zeros
# of a sparse column need values while a tree grows.


cdef inline double midpoint(double below, double above) noexcept nogil:
    """Return a threshold t with below <= t < above; infinity if what is above is missing."""
    cdef double threshold = below / 2 + above / 2
    if above != above:
        return INFINITY
    return (threshold if below <= threshold < above else below) + 0.0


cdef inline double margin_of(double threshold, double below, double above) noexcept nogil:
    return min(threshold - below, above - threshold) if below < threshold < above else 0


cdef inline Placed place_between(
    const Source* source, double below, double above, double wanted
) noexcept nogil:
    """Put a threshold between the values that two rows read as: where wanted, or else midway."""
    above = lowest_alike(source, above)
    if not wanted < above:
        wanted = midpoint(below, above)
    return Placed(wanted, margin_of(wanted, below, above))


cdef inline int32_t listed_row(
    const Node* node, const List* listed, int32_t position
) noexcept nogil:
    cdef int32_t number = row_number(listed.entries[position], numbers_of(node))
    return node.problem.rows.index[node.start + number]


cdef inline double listed_value(
    const Node* node, const List* listed, int32_t position
) noexcept nogil:
    return value_at(&node.problem.sources[listed.column], listed_row(node, listed, position))


cdef int32_t row_past(const Node* node, const List* listed) noexcept nogil:
    """Return a row with the first value past the end of a list."""
    if listed.rest_row != NO_ROW:
        return listed.rest_row
    # In a sparse column that is zero, unless the node has none.
    cdef const Source* source = &node.problem.sources[listed.column]
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef double sign = -1 if listed.rest == REST_LOWEST else 1, nearest_value = INFINITY, value
    cdef int32_t found = NO_ROW, i
    for i in range(node.count):
        value = sign * value_at(source, index[i])
        if value == 0:
            return index[i]
        if 0 < value <= nearest_value:
            found, nearest_value = index[i], value
    return found


cdef inline int32_t row_at(const Node* node, const List* listed, int32_t position) noexcept nogil:
    if position < listed.length:
        return listed_row(node, listed, position)
    return row_past(node, listed)


cdef inline const List* twin_of(const Node* node, int32_t source) noexcept nogil:
    """Return the other list of a sparse column, or NULL."""
    cdef int32_t other = source + (-1 if node.lists[source].rest == REST_LOWEST else 1)
    if 0 <= other < node.n_lists and node.lists[other].column == node.lists[source].column:
        return &node.lists[other]
    return NULL


cdef inline double draw_threshold(
    const Node* node, int32_t column, double lowest, double highest
) noexcept nogil:
    """Draw uniformly from a column's range in the node, by the node's seed."""
    cdef double share = uniform(node.seed, 2 + <uint64_t>column)  # 0 and 1 seed the children
    cdef double threshold = lowest * (1 - share) + highest * share
    threshold = threshold if (lowest <= threshold) & (threshold < highest) else lowest
    return threshold + 0.0 if lowest < highest else INFINITY


cdef double random_threshold(const Node* node, int32_t source) noexcept nogil:
    cdef const List* listed = &node.lists[source]
    cdef const List* twin = twin_of(node, source)
    cdef double first = listed_value(node, listed, 0), last = 0
    if listed.length == node.count or listed.rest == REST_MISSING:
        last = listed_value(node, listed, listed.length - 1)
    elif twin != NULL:
        last = listed_value(node, twin, 0)
    elif listed.rest_row != NO_ROW:
        last = value_at(&node.problem.sources[listed.column], listed.rest_row)
    return draw_threshold(node, listed.column, min(first, last), max(first, last))


cdef int32_t random_position(const Node* node, int32_t source) noexcept nogil:
    """Return where a column's random threshold cuts a list; 0 if it cuts the list's twin."""
    cdef const List* listed = &node.lists[source]
    cdef double threshold = random_threshold(node, source)
    cdef bint descends = listed.rest == REST_LOWEST
    cdef int32_t low = 0, high = listed.length, middle
    if listed.rest_row == NO_ROW and (threshold >= 0) != descends:
        return 0
    while low < high:
        middle = low + (high - low) // 2
        if (listed_value(node, listed, middle) > threshold) == descends:
            low = middle + 1
        else:
            high = middle
    return low


cdef Test* new_test(Worker* worker, int32_t column, Py_ssize_t n_levels) except NULL nogil:
    cdef Test* test = <Test*>borrow(&worker.pool, sizeof(Test) + n_levels * sizeof(int32_t))
    memset(test, 0, sizeof(Test))
    test.column = column
    test.placed.threshold = NAN
    test.agreement = 1
    return test

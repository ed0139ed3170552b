# Choosing the subset of a categorical column's groups that goes left, under any criterion whose
# gain follows from stats. search.pxi says which method is used when.
#
# Provides: BestSubset, take_if_better, flag_prefix, flag_subset, sum_left, try_prefixes,
#     choose_by_stats
# Uses: util/numbers, criteria/stats, state/splits, state/state, split/choice,
#     split/categorical/groups, split/categorical/orders, split/categorical/running_gain

cdef enum:
    MAX_MOVE_ROUNDS = 4


cdef struct BestSubset:
    # The best subset of one column so far. The groups' `left` flags say which it is.
    int64_t rounded_gain
    double gain
    double disallowed_gain  # the highest gain that a limit ruled out; infinity if unknown
    double absolute_error  # the loss of all the groups together, if that is the criterion


cdef inline bint try_left_stats(
    const Node* node, const Cell* left, int32_t n_rows, BestSubset* best_subset,
    const RunningGain* running,
) noexcept nogil:
    """If a subset is allowed and beats `best_subset`, record its gain there and return True."""
    cdef double gain = split_gain(node, left) if running == NULL else running_gain(node, running)
    if gain < 0:
        best_subset.disallowed_gain = INFINITY
        return False
    if gain < best_subset.gain:
        return False
    if has_enough_rows(node, n_rows):
        return take_if_better(node, gain, best_subset)
    best_subset.disallowed_gain = max(best_subset.disallowed_gain, gain)
    return False


cdef inline bint take_if_better(
    const Node* node, double gain, BestSubset* best_subset
) noexcept nogil:
    cdef int64_t rounded_gain = round_gain(node, gain)
    if rounded_gain <= best_subset.rounded_gain:
        return False
    best_subset.rounded_gain, best_subset.gain = rounded_gain, gain
    return True


cdef inline void flag_prefix(Grouping* grouping, int32_t length) noexcept nogil:
    """Flag the first `length` groups as left. A length of 0 leaves the flags unchanged."""
    cdef int32_t i
    for i in range(grouping.count if length else 0):
        grouping.groups[i].left = i < length


cdef inline void flag_subset(Grouping* grouping, uint32_t subset) noexcept nogil:
    """Flag the groups whose bits are set as left. An empty set leaves the flags unchanged."""
    cdef int32_t i
    for i in range(grouping.count if subset else 0):
        grouping.groups[i].left = subset >> i & 1


cdef inline void clear_left(const Node* node, Cell* left, RunningGain* running) noexcept nogil:
    clear_stats(left, node.classes)
    if running != NULL:
        start_running(node, left, running)


cdef inline int32_t sum_left(
    const Node* node, const Grouping* grouping, Cell* left, RunningGain* running
) noexcept nogil:
    """Write the stats of the groups that are flagged as left, and return their number of rows."""
    cdef int32_t n_rows = 0, i
    clear_left(node, left, running)
    for i in range(grouping.count):
        if grouping.groups[i].left:
            move_group(node, left, &grouping.groups[i], 1, running)
            n_rows += grouping.groups[i].n_rows
    return n_rows


cdef inline void try_prefixes(
    const Node* node, Cell* left, Grouping* grouping, int32_t first, int32_t last,
    BestSubset* best_subset, RunningGain* running,
) noexcept nogil:
    """Try each prefix of `first` to `last` groups, and flag the best if it is a new best."""
    cdef int32_t n_rows = 0, best = 0, length
    clear_left(node, left, running)
    for length in range(1, last + 1):
        move_group(node, left, &grouping.groups[length - 1], 1, running)
        n_rows += grouping.groups[length - 1].n_rows
        if length >= first and try_left_stats(node, left, n_rows, best_subset, running):
            best = length
    flag_prefix(grouping, best)


cdef int try_all_subsets(
    ThreadScratch* thread, const Node* node, Cell* left, Grouping* grouping, BestSubset* best_subset
) except -1 nogil:
    """Try every subset that leaves the last group on the right.

    In Gray-code order, each subset differs from the one before it by a single group.
    """
    cdef uint32_t n_subsets = 1u << (grouping.count - 1), subset = 0, best = 0, step
    cdef int32_t n_rows = 0, moved, sign
    clear_stats(left, node.classes)
    for step in range(1, n_subsets):
        moved = bit_length(step & -step) - 1
        subset ^= 1u << moved
        sign = 2 * <int32_t>(subset >> moved & 1) - 1
        add_group(node, left, &grouping.groups[moved], sign)
        n_rows += sign * grouping.groups[moved].n_rows
        if try_left_stats(node, left, n_rows, best_subset, NULL):
            best = subset
    flag_subset(grouping, best)
    return count_work(thread, <int64_t>n_subsets * node.classes.count)


cdef int try_moves(
    ThreadScratch* thread, const Node* node, Cell* left, Grouping* grouping,
    BestSubset* best_subset, RunningGain* running,
) except -1 nogil:
    """Improve the flagged subset by moving one group at a time to the other side."""
    cdef int32_t n_rows = sum_left(node, grouping, left, running), sign, n_moved, i
    cdef int64_t rounded_gain = NO_SPLIT
    cdef Group* group
    for _ in range(MAX_MOVE_ROUNDS):
        if best_subset.rounded_gain == rounded_gain:
            break
        rounded_gain = best_subset.rounded_gain
        for i in range(grouping.count):
            group = &grouping.groups[i]
            sign = -1 if group.left else 1
            n_moved = n_rows + sign * group.n_rows
            move_group(node, left, group, sign, running)
            if 0 < n_moved < node.search.scope.count and try_left_stats(
                node, left, n_moved, best_subset, running
            ):
                group.left, n_rows = not group.left, n_moved
            else:
                move_group(node, left, group, -sign, running)
            count_work(thread, 8 * n_cells_in(node, group))
    return 0


cdef int choose_among_many(
    ThreadScratch* thread, const Node* node, Cell* left, Grouping* grouping, BestSubset* best_subset
) except -1 nogil:
    """Take the best prefix along the groups' principal component, and improve it by moves."""
    cdef RunningGain estimate
    cdef RunningGain* running = NULL
    cdef int32_t n_rows
    if node.problem.rows.has_labels and node.classes.count > MANY_CLASSES:
        running = &estimate
    order_by_component(thread, node, left, grouping)
    try_prefixes(node, left, grouping, 1, grouping.count - 1, best_subset, running)
    try_moves(thread, node, left, grouping, best_subset, running)
    if running != NULL and best_subset.rounded_gain != NO_SPLIT:
        n_rows = sum_left(node, grouping, left, NULL)
        best_subset.rounded_gain, best_subset.gain = NO_SPLIT, 0
        try_left_stats(node, left, n_rows, best_subset, NULL)
    return 0


cdef inline int choose_by_stats(
    ThreadScratch* thread, const Node* node, Cell* left, Grouping* grouping, bint few,
    BestSubset* best_subset,
) except -1 nogil:
    """Flag the best subset that can be found. `few` says that trying them all is affordable."""
    if node.problem.rows.n_outputs == 1 and node.classes.count <= 2:
        order_by_prediction(node, left, grouping)
        try_prefixes(node, left, grouping, 1, grouping.count - 1, best_subset, NULL)
        if best_subset.disallowed_gain < max(best_subset.gain, node.best.floor):
            return 0
        # A limit ruled out a prefix that might win, so the best allowed subset may be no prefix.
        # Two groups have no other subset, and in boosting the next tree can make up for the loss.
        if grouping.count == 2 or node.problem.criterion.traits.uses_derivatives:
            return 0
    elif few:
        sort_by_category(grouping)
    else:
        return choose_among_many(thread, node, left, grouping, best_subset)
    if few:
        return try_all_subsets(thread, node, left, grouping, best_subset)
    return try_moves(thread, node, left, grouping, best_subset, NULL)

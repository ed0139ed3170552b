# Trying subsets of a nominal column's groups, by their tallies.

cdef enum:
    MAX_MOVE_ROUNDS = 4


cdef struct Pick:
    # The best subset of one column so far. The groups' `left` flags say which it is.
    int64_t merit
    double gain
    double barred  # the highest gain that a limit ruled out
    double absolute_error  # of all the groups, under that criterion


cdef inline bint consider(
    const Node* node, const Cell* left, int32_t n_rows, Pick* pick, const RunningGain* running
) noexcept nogil:
    """Return whether a subset is allowed, and better than the pick, which it then becomes."""
    cdef double gain = split_gain(node, left) if running == NULL else running_gain(node, running)
    if gain < 0:
        pick.barred = INFINITY
        return False
    if gain < pick.gain:
        return False
    if has_enough_rows(node, n_rows):
        return take(node, gain, pick)
    pick.barred = max(pick.barred, gain)
    return False


cdef inline bint take(const Node* node, double gain, Pick* pick) noexcept nogil:
    cdef int64_t merit = merit_of(node, gain)
    if merit <= pick.merit:
        return False
    pick.merit, pick.gain = merit, gain
    return True


cdef inline void flag_prefix(Grouping* grouping, int32_t length) noexcept nogil:
    cdef int32_t i
    for i in range(grouping.count if length else 0):
        grouping.groups[i].left = i < length


cdef inline void flag_subset(Grouping* grouping, uint32_t subset) noexcept nogil:
    cdef int32_t i
    for i in range(grouping.count if subset else 0):
        grouping.groups[i].left = subset >> i & 1


cdef inline void clear_left(const Node* node, Cell* left, RunningGain* running) noexcept nogil:
    clear_tally(left, node.classes)
    if running != NULL:
        start_running(node, left, running)


cdef inline int32_t tally_left(
    const Node* node, const Grouping* grouping, Cell* left, RunningGain* running
) noexcept nogil:
    cdef int32_t n_rows = 0, i
    clear_left(node, left, running)
    for i in range(grouping.count):
        if grouping.groups[i].left:
            move_group(node, left, &grouping.groups[i], 1, running)
            n_rows += grouping.groups[i].n_rows
    return n_rows


cdef inline void try_prefixes(
    const Node* node, Cell* left, Grouping* grouping, int32_t first, int32_t last, Pick* pick,
    RunningGain* running,
) noexcept nogil:
    cdef int32_t n_rows = 0, best = 0, length
    clear_left(node, left, running)
    for length in range(1, last + 1):
        move_group(node, left, &grouping.groups[length - 1], 1, running)
        n_rows += grouping.groups[length - 1].n_rows
        if length >= first and consider(node, left, n_rows, pick, running):
            best = length
    flag_prefix(grouping, best)


cdef int try_all_subsets(
    Worker* worker, const Node* node, Cell* left, Grouping* grouping, Pick* pick
) except -1 nogil:
    """In Gray-code order each subset is one group from the last. The last group stays right."""
    cdef uint32_t n_subsets = 1u << (grouping.count - 1), subset = 0, best = 0, step
    cdef int32_t n_rows = 0, moved, sign
    clear_tally(left, node.classes)
    for step in range(1, n_subsets):
        moved = bit_length(step & -step) - 1
        subset ^= 1u << moved
        sign = 2 * <int32_t>(subset >> moved & 1) - 1
        add_group(node, left, &grouping.groups[moved], sign)
        n_rows += sign * grouping.groups[moved].n_rows
        if consider(node, left, n_rows, pick, NULL):
            best = subset
    flag_subset(grouping, best)
    return spend(worker, <int64_t>n_subsets * node.classes.count)


cdef int try_moves(
    Worker* worker, const Node* node, Cell* left, Grouping* grouping, Pick* pick,
    RunningGain* running,
) except -1 nogil:
    cdef int32_t n_rows = tally_left(node, grouping, left, running), sign, n_moved, i
    cdef int64_t merit = NO_SPLIT
    cdef Group* group
    for _ in range(MAX_MOVE_ROUNDS):
        if pick.merit == merit:
            break
        merit = pick.merit
        for i in range(grouping.count):
            group = &grouping.groups[i]
            sign = -1 if group.left else 1
            n_moved = n_rows + sign * group.n_rows
            move_group(node, left, group, sign, running)
            if 0 < n_moved < node.scope.count and consider(node, left, n_moved, pick, running):
                group.left, n_rows = not group.left, n_moved
            else:
                move_group(node, left, group, -sign, running)
            spend(worker, 8 * n_cells_in(node, group))
    return 0


cdef int pick_among_many(
    Worker* worker, const Node* node, Cell* left, Grouping* grouping, Pick* pick
) except -1 nogil:
    """Take the best prefix along the groups' main axis, and improve it by moves."""
    cdef RunningGain estimate
    cdef RunningGain* running = NULL
    cdef int32_t n_rows
    if node.problem.rows.label != NULL and node.classes.count > MANY_CLASSES:
        running = &estimate
    order_by_component(worker, node, left, grouping)
    try_prefixes(node, left, grouping, 1, grouping.count - 1, pick, running)
    try_moves(worker, node, left, grouping, pick, running)
    if running != NULL and pick.merit != NO_SPLIT:
        n_rows, pick.merit, pick.gain = tally_left(node, grouping, left, NULL), NO_SPLIT, 0
        consider(node, left, n_rows, pick, NULL)
    return 0


cdef inline int pick_by_tallies(
    Worker* worker, const Node* node, Cell* left, Grouping* grouping, bint few, Pick* pick
) except -1 nogil:
    if node.problem.rows.n_outputs == 1 and node.classes.count <= 2:
        order_by_prediction(node, left, grouping)
        try_prefixes(node, left, grouping, 1, grouping.count - 1, pick, NULL)
        if pick.barred < max(pick.gain, node.best.floor) or grouping.count == 2:
            return 0
        if node.problem.criterion.kind == NEWTON:  # the next tree can make up for a barred subset
            return 0
    elif few:
        sort_by_level(grouping)
    else:
        return pick_among_many(worker, node, left, grouping, pick)
    if few:
        return try_all_subsets(worker, node, left, grouping, pick)
    return try_moves(worker, node, left, grouping, pick, NULL)

# The search for the best subset of a nominal column's groups.
#
# With one output and a mean or two classes, the best subset is a prefix of the groups ordered
# by their prediction. Otherwise, or if a limit bars that prefix, every subset of a few groups
# is tried. Many groups are ordered along their first principal component, and the best prefix
# is then improved by moving one group at a time.

cdef enum:
    MAX_EXHAUSTIVE_LEVELS = 12  # and missing values besides
    POWER_STEPS = 8
    MAX_MOVE_ROUNDS = 4


cdef struct Pick:
    # The best subset of one column so far. The groups' `left` flags say which it is.
    int64_t merit
    double gain
    double barred  # the highest gain that a limit ruled out
    Cut cut


cdef inline bint consider(
    const Node* node, const Cell* left, int32_t n_rows, Pick* pick
) noexcept nogil:
    """Return whether a subset is allowed, and better than the pick, which it then becomes."""
    cdef double gain = split_gain(node, left)
    cdef Cut cut = pick.cut
    if gain < 0:
        pick.barred = INFINITY
        return False
    if gain < pick.gain:
        return False
    if node.problem.monotonic != NULL:
        predict_sides(node, left, &cut)
    if has_enough_rows(node, n_rows) and (node.problem.monotonic == NULL or keeps_monotonic(node, &cut)):
        return take(node, gain, &cut, pick)
    pick.barred = max(pick.barred, gain)
    return False


cdef inline bint take(const Node* node, double gain, const Cut* cut, Pick* pick) noexcept nogil:
    cdef int64_t merit = merit_of(node, gain)
    if merit <= pick.merit:
        return False
    pick.merit, pick.gain, pick.cut = merit, gain, cut[0]
    return True


cdef inline void flag_prefix(Grouping* grouping, int32_t length) noexcept nogil:
    cdef int32_t i
    for i in range(grouping.count if length else 0):
        grouping.groups[i].left = i < length


cdef inline void flag_subset(Grouping* grouping, uint32_t subset) noexcept nogil:
    cdef int32_t i
    for i in range(grouping.count if subset else 0):
        grouping.groups[i].left = subset >> i & 1


cdef inline int32_t tally_left(const Node* node, const Grouping* grouping, Cell* left) noexcept nogil:
    cdef int32_t n_rows = 0, i
    clear_tally(left, node.classes)
    for i in range(grouping.count):
        if grouping.groups[i].left:
            add_tally(left, <const Cell*>grouping.groups[i].tally, node.classes, 1)
            n_rows += grouping.groups[i].n_rows
    return n_rows


# Orders ---------------------------------------------------------------------------------


cdef inline double coordinate(const Node* node, const Cell* tally, int32_t n) noexcept nogil:
    """Return a tally's weight of the node's nth class, or its total of the nth output."""
    if Cell is Sum or Cell is WeightedSum:
        return total_of(&tally[n], &node.scale)
    else:
        return weight_of(&tally[node.classes.labels[n]], &node.scale)


cdef inline void order_by_prediction(const Node* node, Cell* _kind, Grouping* grouping) noexcept nogil:
    cdef const Cell* tally
    cdef int32_t i
    for i in range(grouping.count):
        tally = <const Cell*>grouping.groups[i].tally
        if Cell is Sum or Cell is WeightedSum:
            grouping.groups[i].key = coordinate(node, tally, 0) / tally_weight(node, tally)
        else:
            grouping.groups[i].key = coordinate(node, tally, 1) / coordinate(node, tally, 0)
    sort_groups(grouping)


cdef void order_by_component(Worker* worker, const Node* node, Cell* _kind, Grouping* grouping) noexcept nogil:
    """Order the groups along the main axis of their predictions, found by power iteration."""
    cdef double* axis = worker.class_sums
    cdef double* centre = worker.class_sums + node.classes.count
    cdef const Cell* tally
    cdef double weight, size
    cdef int32_t i, n
    sort_by_level(grouping)
    for n in range(node.classes.count):
        centre[n] = coordinate(node, <const Cell*>node.tally, n) / node.weight
        axis[n] = uniform(node.seed, n) - 0.5
    for _ in range(POWER_STEPS):
        for i in range(grouping.count):
            tally = <const Cell*>grouping.groups[i].tally
            weight, size = tally_weight(node, tally), 0
            for n in range(node.classes.count):
                size += axis[n] * (coordinate(node, tally, n) - weight * centre[n])
            grouping.groups[i].key = size / weight
        memset(axis, 0, node.classes.count * sizeof(double))
        for i in range(grouping.count):
            tally = <const Cell*>grouping.groups[i].tally
            weight = tally_weight(node, tally)
            for n in range(node.classes.count):
                axis[n] += grouping.groups[i].key * (coordinate(node, tally, n) - weight * centre[n])
        size = largest_magnitude(axis, node.classes.count)
        for n in range(node.classes.count if size else 0):
            axis[n] /= size
    sort_groups(grouping)


cdef inline int32_t order_at_random(const Node* node, Grouping* grouping) noexcept nogil:
    """Shuffle the groups, and return a random length of prefix."""
    cdef uint64_t seed = scramble(node.seed, 2 + <uint64_t>grouping.column.column)
    cdef int32_t i
    for i in range(grouping.count):
        grouping.groups[i].key = uniform(seed, 1 + grouping.groups[i].level)
    sort_groups(grouping)
    return 1 + <int32_t>(uniform(seed, 0) * (grouping.count - 1))


# Subsets, by their tallies --------------------------------------------------------------


cdef inline void try_prefixes(
    const Node* node, Cell* left, Grouping* grouping, int32_t first, int32_t last, Pick* pick
) noexcept nogil:
    cdef int32_t n_rows = 0, best = 0, length
    clear_tally(left, node.classes)
    for length in range(1, last + 1):
        add_tally(left, <const Cell*>grouping.groups[length - 1].tally, node.classes, 1)
        n_rows += grouping.groups[length - 1].n_rows
        if length >= first and consider(node, left, n_rows, pick):
            best = length
    flag_prefix(grouping, best)


cdef int try_all_subsets(Worker* worker, const Node* node, Cell* left, Grouping* grouping, Pick* pick) except -1 nogil:
    """In Gray-code order each subset is one group from the last. The last group stays right."""
    cdef uint32_t n_subsets = 1u << (grouping.count - 1), subset = 0, best = 0, step
    cdef int32_t n_rows = 0, moved, sign
    clear_tally(left, node.classes)
    for step in range(1, n_subsets):
        moved = bit_length(step & -step) - 1
        subset ^= 1u << moved
        sign = 2 * <int32_t>(subset >> moved & 1) - 1
        add_tally(left, <const Cell*>grouping.groups[moved].tally, node.classes, sign)
        n_rows += sign * grouping.groups[moved].n_rows
        if consider(node, left, n_rows, pick):
            best = subset
    flag_subset(grouping, best)
    return spend(worker, <int64_t>n_subsets * node.classes.count)


cdef int try_moves(Worker* worker, const Node* node, Cell* left, Grouping* grouping, Pick* pick) except -1 nogil:
    cdef int32_t n_rows = tally_left(node, grouping, left), sign, n_moved, i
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
            add_tally(left, <const Cell*>group.tally, node.classes, sign)
            if 0 < n_moved < node.scope.count and consider(node, left, n_moved, pick):
                group.left, n_rows = not group.left, n_moved
            else:
                add_tally(left, <const Cell*>group.tally, node.classes, -sign)
        spend(worker, 8 * <int64_t>grouping.count * node.classes.count)
    return 0


cdef inline int pick_by_tallies(
    Worker* worker, const Node* node, Cell* left, Grouping* grouping, bint few, Pick* pick
) except -1 nogil:
    if node.problem.rows.n_outputs == 1 and node.classes.count <= 2:
        order_by_prediction(node, left, grouping)
        try_prefixes(node, left, grouping, 1, grouping.count - 1, pick)
        if pick.barred < max(pick.gain, node.best.floor) or grouping.count == 2:
            return 0
    elif few:
        sort_by_level(grouping)
    else:
        order_by_component(worker, node, left, grouping)
        try_prefixes(node, left, grouping, 1, grouping.count - 1, pick)
    if few:
        return try_all_subsets(worker, node, left, grouping, pick)
    return try_moves(worker, node, left, grouping, pick)


# Subsets, by their medians --------------------------------------------------------------


cdef int try_median_prefixes(
    Worker* worker, const Node* node, Summed* left, Grouping* grouping, int32_t first, int32_t last, Pick* pick
) except -1 nogil:
    cdef int32_t* numbers = <int32_t*>borrow(&worker.pool, (node.count + grouping.count + 1) * sizeof(int32_t))
    cdef int32_t* ends = numbers + node.count
    cdef uint32_t* group_of = worker.spill
    cdef int32_t best = 0, length, place, i
    cdef Cut cut = pick.cut
    cdef Profile profile
    number_groups(worker, node, grouping, group_of)
    ends[0] = 0
    for i in range(grouping.count):
        ends[i + 1] = ends[i] + grouping.groups[i].n_rows
    for i in range(node.count):
        numbers[ends[group_of[i]]] = i
        ends[group_of[i]] += 1
    make_profile(worker, node, &profile)
    profile_sequence(worker, node, left, numbers, profile)

    clear_tally(left, node.classes)
    for length in range(1, last + 1):
        add_tally(left, <const Summed*>grouping.groups[length - 1].tally, node.classes, 1)
        place = ends[length - 1]
        if (
            length >= first
            and has_enough_rows(node, place)
            and has_enough_weight(node, left)
            and allows_medians(node, &cut, profile.medians[0][place], profile.medians[1][place])
            and take(node, profile_gain(node, profile, place), &cut, pick)
        ):
            best = length
    flag_prefix(grouping, best)
    give_back(&worker.pool, profile.losses[0])
    give_back(&worker.pool, numbers)
    return 0


cdef int try_all_median_subsets(
    Worker* worker, const Node* node, Summed* left, Grouping* grouping, Pick* pick
) except -1 nogil:
    cdef int32_t count = grouping.count, n_rows
    cdef uint32_t everything = (1u << count) - 1, best = 0, subset
    cdef size_t n_sums = (n_rank_blocks(node) + 1) * count * node.problem.rows.n_outputs
    cdef Summed* sums = <Summed*>borrow(&worker.pool, n_sums * sizeof(Summed))
    cdef uint32_t* group_of = worker.spill
    cdef double near, far, loss, gain
    cdef Cut cut = pick.cut
    sort_by_level(grouping)
    number_groups(worker, node, grouping, group_of)
    sum_rank_blocks(node, group_of, count, sums)
    loss = union_loss(node, group_of, count, sums, everything, &near)
    for subset in range(1, 1u << (count - 1)):
        flag_subset(grouping, subset)
        n_rows = tally_left(node, grouping, left)
        if has_enough_rows(node, n_rows) and has_enough_weight(node, left):
            gain = loss - (
                union_loss(node, group_of, count, sums, subset, &near)
                + union_loss(node, group_of, count, sums, everything ^ subset, &far)
            )
            if allows_medians(node, &cut, near, far) and take(node, max(gain, 0.0), &cut, pick):
                best = subset
    flag_subset(grouping, best)
    give_back(&worker.pool, sums)
    return spend(worker, <int64_t>256 << count)


cdef void order_by_median(Worker* worker, const Node* node, Summed* kind, Grouping* grouping) noexcept nogil:
    cdef Ranked ranked = ranked_output(node, kind, 0)
    cdef const uint32_t* order = node.problem.rows.order + node.start
    cdef Group* group
    cdef int32_t i
    number_groups(worker, node, grouping, worker.spill)
    # A key counts up through half the group's weight. Then it holds the median, as `left` marks.
    for i in range(grouping.count):
        grouping.groups[i].key = -weight_of(<Summed*>grouping.groups[i].tally, &node.scale) / 2
        grouping.groups[i].left = False
    for i in range(node.count):
        if worker.spill[order[i]] < <uint32_t>grouping.count:
            group = &grouping.groups[worker.spill[order[i]]]
            if not group.left:
                group.key += weight_of(<Summed*>ranked.cells + i + 1, &node.scale)
                if group.key >= 0:
                    group.key, group.left = ranked.targets[i + 1], True
    sort_groups(grouping)


# One column -----------------------------------------------------------------------------


cdef inline int pick_subset(
    Worker* worker, const Node* node, Cell* left, Grouping* grouping, bint few, Pick* pick
) except -1 nogil:
    cdef int32_t first = 1, last = grouping.count - 1
    if node.problem.random_cuts:
        first = last = order_at_random(node, grouping)
    if Cell is Sum or Cell is WeightedSum:
        if node.problem.criterion.kind == ABSOLUTE_ERROR:
            if not node.problem.random_cuts:
                if few:
                    return try_all_median_subsets(worker, node, left, grouping, pick)
                if node.problem.rows.n_outputs == 1:
                    order_by_median(worker, node, left, grouping)
                else:
                    order_by_component(worker, node, left, grouping)
            return try_median_prefixes(worker, node, left, grouping, first, last, pick)
    if node.problem.random_cuts:
        try_prefixes(node, left, grouping, first, last, pick)
        return 0
    return pick_by_tallies(worker, node, left, grouping, few, pick)


cdef int search_groups(Worker* worker, Node* node, Cell* left, Grouping* grouping) except -1 nogil:
    cdef Cell* known = <Cell*>worker.tallies[2]
    cdef int32_t missing = -1, i
    cdef Pick pick
    memset(&pick, 0, sizeof(pick))
    pick.merit, pick.barred = NO_SPLIT, -1
    pick.cut.column = grouping.column.column
    pick.cut.kind = NOMINAL
    pick.cut.source = grouping.source
    for i in range(grouping.count):
        if grouping.groups[i].level == grouping.column.n_levels:
            missing, pick.cut.n_missing = i, grouping.groups[i].n_rows
    if missing >= 0 and node.problem.surrogates:
        copy_tally(known, <const Cell*>node.tally, node.classes)
        add_tally(known, <const Cell*>grouping.groups[missing].tally, node.classes, -1)
        narrow_scope(node, known, node.count - pick.cut.n_missing)
        grouping.count -= 1
        grouping.groups[missing] = grouping.groups[grouping.count]
        missing = -1
    if grouping.count > 1:
        pick_subset(worker, node, left, grouping, grouping.count <= MAX_EXHAUSTIVE_LEVELS + (missing >= 0), &pick)
    widen_scope(node)
    if pick.merit == NO_SPLIT or pick.merit < node.best.merit:
        return 0

    for i in range(grouping.count):
        if grouping.groups[i].level == grouping.column.n_levels:
            pick.cut.missing_left = grouping.groups[i].left
    pick.cut.n_below = tally_left(node, grouping, left) - pick.cut.missing_left * pick.cut.n_missing
    if offer(node, left, pick.gain, &pick.cut):
        if node.best_test != NULL:
            give_back(&worker.pool, node.best_test)
        node.best_test = test_of_groups(worker, grouping)
    return 0


cdef inline bint search_nominal(Worker* worker, Node* node, Cell* left, int32_t source) except -1 nogil:
    """Return whether the column has two groups. If not, it has none further down either."""
    cdef Grouping grouping
    cdef bint varies
    grouping.source = source
    grouping.column = node.problem.nominal[source]
    if node.histogram != NULL and grouping.column.counted != NO_CODE:
        group_bins(worker, node, left, &grouping)
    else:
        group_rows(worker, node, left, &grouping)
    varies = grouping.count > 1
    if varies:
        search_groups(worker, node, left, &grouping)
    give_back(&worker.pool, grouping.groups)
    return varies

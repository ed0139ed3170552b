# A node's best split, over all its columns and every search.
#
# A column in which the limits allow no cut allows none further down either, and is dropped.

cdef enum:
    MANY_COLUMNS = 1 << 13


cdef inline int search_counted(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    cdef int32_t n_kept = 0, i, source
    cdef const Counted* counted
    for i in range(node.n_counted):
        source = node.counted[i]
        counted = &node.problem.counted[source]
        spend(worker, <int64_t>counted.n_bins * node.classes.count)
        if (
            counted.nominal
            or not is_drawn(node, counted.column)
            or search_bins(worker, node, passed, source)
        ):
            node.counted[n_kept] = source
            n_kept += 1
    node.n_counted = n_kept
    return 0


cdef inline int search_nominals(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    cdef int32_t n_kept = 0, i, source
    for i in range(node.n_nominal):
        source = node.nominal[i]
        if (
            not is_drawn(node, node.problem.nominal[source].column)
            or search_nominal(worker, node, passed, source)
        ):
            node.nominal[n_kept] = source
            n_kept += 1
    node.n_nominal = n_kept
    return 0


cdef inline int32_t list_unspent(
    const Node* node, const uint64_t* among, int32_t* columns
) noexcept nogil:
    """List the columns of a set, or of all if it is NULL, that may still be worth gathering."""
    cdef int32_t count = 0, i
    cdef uint64_t word
    for i in range(n_column_words(node.problem)):
        word = ~node.spent[i] if among == NULL else ~node.spent[i] & among[i]
        while word:
            columns[count] = 64 * i + bit_length(word & -word) - 1
            count += 1
            word &= word - 1
    return count


cdef inline void order_by_priority(
    const Node* node, int32_t* columns, int32_t count
) noexcept nogil:
    cdef int32_t start = 0
    cdef uint32_t* keys = <uint32_t*>columns
    while start < count:
        store(keys + start, column_priorities(node, load(keys + start, ALL_LANES)), ALL_LANES)
        start += LANES
    sort_keys(keys, count, keys)
    while start:
        start -= LANES
        store(keys + start, columns_of(node, load(keys + start, ALL_LANES)), ALL_LANES)


cdef inline int search_gathered(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    if node.problem.values != NULL:
        return search_values(worker, node, passed, columns, n_columns)
    if n_columns == 0:
        return 0
    if node.problem.stored != NULL:
        return search_stored(worker, node, passed, columns, n_columns)
    cdef int32_t at_once = n_columns, first = 0
    if not is_small(node) and <int64_t>node.count * n_columns > node.problem.most_gathered:
        at_once = max(node.problem.most_gathered // node.count, 1)
    while first < n_columns:
        search_ranks(worker, node, passed, columns + first, min(at_once, n_columns - first))
        first += at_once
    return 0


cdef int search_in_turn(
    Worker* worker, Node* node, Cell* passed, int32_t n_columns
) except -1 nogil:
    """Cut the first of the worker's columns that can be cut, in the node's order."""
    order_by_priority(node, worker.columns, n_columns)
    while n_columns and node.best.merit == NO_SPLIT:
        n_columns -= 1
        search_gathered(worker, node, passed, worker.columns + n_columns, 1)
    return 0


cdef int search_by_falling_priority(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    """Likewise for all unspent columns, if so many that one is met sooner than they are sorted.

    Give up once that would have been quicker.
    """
    cdef int32_t n_columns = node.problem.n_columns, priority = 0xFFFFFF, lane
    cdef int32_t last = max(0, priority - 2 * LANES * n_columns)
    cdef int32_t columns[MAX_WIDE_LANES * 4]
    cdef Ints found
    cdef Mask exist
    memset(columns, 0, sizeof(columns))
    while priority >= last and node.best.merit == NO_SPLIT:
        found = columns_of(node, spread(priority) - lane_numbers())
        exist = negative(found - spread(n_columns))
        if exist:
            store(<uint32_t*>columns, pack(found, exist), ALL_LANES)
            for lane in range(count_lanes(exist)):
                if node.best.merit == NO_SPLIT and not has_column(node.spent, columns[lane]):
                    search_gathered(worker, node, passed, columns + lane, 1)
        priority -= LANES
    return 0


cdef inline bint may_stand_in(Node* node, int32_t column, Best* found) noexcept nogil:
    """Keep what the last column gave, and clear the way for this one if it ranks higher."""
    if node.best.merit != NO_SPLIT:
        found[0] = node.best
    if found.merit != NO_SPLIT and column == found.cut.column:
        node.best = found[0]  # the twin of a sparse column's list
        return True
    forget_best(node)
    return found.merit == NO_SPLIT or outranks(node, column, found.cut.column)


cdef int search_undrawn(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    """When no drawn column can be cut, take the first other that can, in the node's order."""
    cdef const Problem* problem = node.problem
    cdef Best found = node.best
    cdef int32_t i
    for i in range(node.n_counted):
        if not problem.counted[node.counted[i]].nominal:
            if may_stand_in(node, problem.counted[node.counted[i]].column, &found):
                search_bins(worker, node, passed, node.counted[i])
    for i in range(node.n_lists):
        if may_stand_in(node, node.lists[i].column, &found):
            search_list(worker, node, passed, i)
    if node.spent != NULL and problem.n_columns >= MANY_COLUMNS:
        search_by_falling_priority(worker, node, passed)
    if node.spent != NULL and node.best.merit == NO_SPLIT:
        search_in_turn(worker, node, passed, list_unspent(node, NULL, worker.columns))
    for i in range(node.n_nominal):
        if may_stand_in(node, problem.nominal[node.nominal[i]].column, &found):
            search_nominal(worker, node, passed, node.nominal[i])
    if node.best.merit == NO_SPLIT:
        node.best = found
    return 0


cdef inline int search_as(
    Worker* worker, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    cdef int32_t n_drawn
    forget_best(node)
    if Cell is Sum or Cell is WeightedSum:
        if node.problem.criterion.kind == ABSOLUTE_ERROR:
            rank_rows(worker, node, passed)
    if node.spent != NULL:
        n_drawn = list_unspent(node, node.drawn, worker.columns)
        if node.count == 2 and n_drawn > MAX_WIDE_LANES:  # all columns part two rows alike
            search_in_turn(worker, node, passed, n_drawn)
        else:
            search_gathered(worker, node, passed, worker.columns, n_drawn)
    elif small == NULL:
        search_counted(worker, node, passed)
        search_lists(worker, node, passed)
    else:
        search_subsets(worker, node, passed, small, False)
    search_nominals(worker, node, passed)
    if node.best.merit == NO_SPLIT and node.drawn != NULL:
        if small != NULL:
            search_subsets(worker, node, passed, small, True)
        search_undrawn(worker, node, passed)
    if node.problem.numbers != NULL and node.count > 2:
        search_oblique(worker, node, passed)
    if node.problem.criterion.kind == ABSOLUTE_ERROR:
        give_back(&worker.pool, node.ranked)
    return 0


cdef bint find_split(Worker* worker, Node* node, SmallTree* small) except -1 nogil:
    """Search a node whose lists are screened and whose histogram is counted, or a small one.

    Return whether it has a split worth making, whose gain is then in the root's units.
    """
    cdef CellKind kind = node.problem.cell_kind
    if node.path != NULL:
        drop_barred(worker, node)
    if kind == COUNT:
        search_as(worker, node, <Count*>worker.tallies[0], small)
    elif kind == WEIGHTED_COUNT:
        search_as(worker, node, <WeightedCount*>worker.tallies[0], small)
    elif kind == SUM:
        search_as(worker, node, <Sum*>worker.tallies[0], small)
    else:
        search_as(worker, node, <WeightedSum*>worker.tallies[0], small)
    if node.best.merit == NO_SPLIT:
        return False
    node.best.gain = in_root_units(node, node.best.gain)
    return node.best.gain >= node.problem.limits.min_gain

# A node's best split, over all its columns and every search.
#
# A column in which the limits allow no cut allows none further down either, and is dropped.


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


cdef inline int search_drawn(
    Worker* worker, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    cdef int32_t n_drawn
    if node.spent != NULL:
        n_drawn = list_columns(node, node.spent, node.drawn, worker.columns)
        if node.count == 2 and n_drawn > MAX_WIDE_LANES:  # all columns part two rows alike
            search_in_turn(worker, node, passed, n_drawn)
        else:
            search_gathered(worker, node, passed, worker.columns, n_drawn)
    elif small == NULL:
        search_counted(worker, node, passed)
        search_lists(worker, node, passed)
    else:
        search_subsets(worker, node, passed, small)
    return search_nominals(worker, node, passed)


cdef int search_extra_column(
    Worker* worker, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    """If all drawn columns are constant, draw one that is not, and search it."""
    cdef int32_t column = choose_extra_column(worker, node, passed), i
    if column == NO_COLUMN:
        return 0
    memset(node.drawn, 0, n_column_words(node.problem) * sizeof(uint64_t))
    flip_column(node.drawn, column)
    search_drawn(worker, node, passed, small)
    for i in range(node.n_lists):  # which were handed down without a screen
        if node.lists[i].column == column:
            search_list(worker, node, passed, i)
    return 0


cdef inline int search_as(
    Worker* worker, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    forget_best(node)
    if Cell is Sum or Cell is WeightedSum:
        if node.problem.criterion.kind == ABSOLUTE_ERROR:
            rank_rows(worker, node, passed)
    search_drawn(worker, node, passed, small)
    if node.best.merit == NO_SPLIT and node.drawn != NULL:
        search_extra_column(worker, node, passed, small)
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

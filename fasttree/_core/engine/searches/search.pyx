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


cdef inline int32_t drop_spent_lists(Worker* worker, Node* node) except -2 nogil:
    """Return which of the others has the highest peak, or -1 if none is drawn."""
    cdef int32_t n_lists = node.n_lists, n_kept = 0, top = -1, i
    cdef double top_peak = -1, peak
    cdef List* lists = node.lists
    for i in range(n_lists):
        peak = lists[i].peak
        lists[n_kept] = lists[i]
        if top_peak < peak < UNDRAWN:
            top_peak, top = peak, n_kept
        n_kept += peak >= 0
    node.n_lists = n_kept
    if n_lists > 4 * n_kept + 64:  # a sparse table's nodes shed most, and may wait long
        node.lists = <List*>borrow(&worker.pool, (n_kept + 1) * sizeof(List))
        memcpy(node.lists, lists, n_kept * sizeof(List))
        give_back(&worker.pool, lists)
    return top


cdef inline int search_lists(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    """The list with the highest peak goes first, and seldom leaves the others a chance."""
    cdef int32_t top = drop_spent_lists(worker, node), i
    cdef double floor
    if top < 0 or node.lists[top].peak < winning_floor(node):
        return 0
    search_list(worker, node, passed, top)
    floor = winning_floor(node)
    for i in range(node.n_lists):
        if floor <= node.lists[i].peak < UNDRAWN and i != top:
            search_list(worker, node, passed, i)
            floor = winning_floor(node)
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
    for i in range(node.n_nominal):
        if may_stand_in(node, problem.nominal[node.nominal[i]].column, &found):
            search_nominal(worker, node, passed, node.nominal[i])
    if node.best.merit == NO_SPLIT:
        node.best = found
    return 0


cdef inline int search_as(
    Worker* worker, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    forget_best(node)
    if Cell is Sum or Cell is WeightedSum:
        if node.problem.criterion.kind == ABSOLUTE_ERROR:
            rank_rows(worker, node, passed)
    if small == NULL:
        search_counted(worker, node, passed)
        search_lists(worker, node, passed)
    else:
        search_subsets(worker, node, passed, small, False)
    search_nominals(worker, node, passed)
    if node.best.merit == NO_SPLIT and node.drawn != NULL:
        if small != NULL:
            search_subsets(worker, node, passed, small, True)
        search_undrawn(worker, node, passed)
    if node.problem.criterion.kind == ABSOLUTE_ERROR:
        give_back(&worker.pool, node.ranked)
    return 0


cdef bint find_split(Worker* worker, Node* node, SmallTree* small) except -1 nogil:
    """Search a node whose lists are screened and whose histogram is counted, or a small one.

    Return whether it has a split worth making, whose gain is then in the root's units.
    """
    cdef CellKind kind = node.problem.cell_kind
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

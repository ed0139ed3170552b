# A node's best split, over all its columns and both searches.
#
# A column in which the limits allow no cut allows none further down either, and is dropped.


cdef inline int search_drawn(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    cdef int32_t n_kept = 0, top = 0, i, source
    cdef double floor
    for i in range(node.n_counted):
        source = node.counted[i]
        if (
            not is_drawn(node, node.problem.counted[source].column)
            or search_bins(worker, node, passed, source)
        ):
            node.counted[n_kept] = source
            n_kept += 1
    node.n_counted = n_kept

    # The list with the highest peak goes first, and seldom leaves the others a chance.
    cdef double top_peak = -1, peak
    n_kept = 0
    for i in range(node.n_lists):
        peak = node.lists[i].peak
        node.lists[n_kept] = node.lists[i]
        if top_peak < peak < INFINITY:
            top_peak = peak
            top = n_kept
        n_kept += peak >= 0
    node.n_lists = n_kept
    if top_peak < 0 or top_peak < winning_floor(node):
        return 0
    search_list(worker, node, passed, top)
    floor = winning_floor(node)
    for i in range(node.n_lists):
        if floor <= node.lists[i].peak < INFINITY and i != top:
            search_list(worker, node, passed, i)
            floor = winning_floor(node)
    return 0


cdef int search_undrawn(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    """When no drawn column can be cut, take the first other that can, in the node's order."""
    cdef Best found = node.best
    cdef int32_t i, column
    for i in range(-node.n_counted, node.n_lists):
        column = node.problem.counted[node.counted[~i]].column if i < 0 else node.lists[i].column
        if found.merit == NO_SPLIT or (
            column_priority(node, column) > column_priority(node, found.cut.column)
        ):
            forget_best(node)
            if i < 0:
                search_bins(worker, node, passed, node.counted[~i])
            else:
                search_list(worker, node, passed, i)
            if node.best.merit != NO_SPLIT:
                found = node.best
    node.best = found
    return 0


cdef inline int search_as(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    forget_best(node)
    search_drawn(worker, node, passed)
    if node.best.merit == NO_SPLIT and node.drawn != NULL:
        search_undrawn(worker, node, passed)
    return 0


cdef bint find_split(Worker* worker, Node* node) except -1 nogil:
    """Search a node whose lists are screened and whose histogram is counted.

    Return whether it has a split worth making.
    """
    cdef CellKind kind = node.problem.cell_kind
    if kind == COUNT:
        search_as(worker, node, <Count*>worker.tallies[0])
    elif kind == WEIGHTED_COUNT:
        search_as(worker, node, <WeightedCount*>worker.tallies[0])
    elif kind == SUM:
        search_as(worker, node, <Sum*>worker.tallies[0])
    else:
        search_as(worker, node, <WeightedSum*>worker.tallies[0])
    return has_worthy_split(node)

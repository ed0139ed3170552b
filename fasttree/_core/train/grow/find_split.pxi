# A node's best split, over all its columns and every search.
#
# A column in which the limits allow no cut allows none further down either, and is dropped.


cdef inline int search_hist_columns(ThreadScratch* thread, Node* node, Cell* passed) except -1 nogil:
    cdef int32_t n_kept = 0, i, source
    cdef const HistogramColumn* hist_column
    for i in range(node.n_hist_columns):
        source = node.hist_columns[i]
        hist_column = &node.problem.hist_columns[source]
        count_work(thread, <int64_t>hist_column.n_bins * node.classes.count)
        if (
            hist_column.is_categorical
            or not is_drawn(node, hist_column.column)
            or search_histogram(thread, node, passed, source)
        ):
            node.hist_columns[n_kept] = source
            n_kept += 1
    node.n_hist_columns = n_kept
    return 0


cdef inline int search_categoricals(ThreadScratch* thread, Node* node, Cell* passed) except -1 nogil:
    cdef int32_t n_kept = 0, i, source
    for i in range(node.n_categoricals):
        source = node.categoricals[i]
        if (
            not is_drawn(node, node.problem.categoricals[source].column)
            or search_categorical(thread, node, passed, source)
        ):
            node.categoricals[n_kept] = source
            n_kept += 1
    node.n_categoricals = n_kept
    return 0


cdef inline int search_gathered(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    if node.problem.values != NULL:
        return search_values(thread, node, passed, columns, n_columns)
    if n_columns == 0:
        return 0
    if node.problem.stored != NULL:
        return search_sparse(thread, node, passed, columns, n_columns)
    cdef int32_t at_once = n_columns, first = 0
    if not is_small(node) and <int64_t>node.count * n_columns > node.problem.most_gathered:
        at_once = max(node.problem.most_gathered // node.count, 1)
    while first < n_columns:
        search_ranks(thread, node, passed, columns + first, min(at_once, n_columns - first))
        first += at_once
    return 0


cdef int search_in_turn(
    ThreadScratch* thread, Node* node, Cell* passed, int32_t n_columns
) except -1 nogil:
    """Cut the first of the worker's columns that can be cut, in the node's order."""
    order_by_priority(node, thread.columns, n_columns)
    while n_columns and node.best.rounded_gain == NO_SPLIT:
        n_columns -= 1
        search_gathered(thread, node, passed, thread.columns + n_columns, 1)
    return 0


cdef inline int search_drawn(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    cdef int32_t n_drawn
    if node.constant != NULL:
        n_drawn = list_columns(node, node.constant, node.drawn, thread.columns)
        if node.count == 2 and n_drawn > MAX_WIDE_LANES:  # all columns part two rows alike
            search_in_turn(thread, node, passed, n_drawn)
        else:
            search_gathered(thread, node, passed, thread.columns, n_drawn)
    elif small == NULL:
        search_hist_columns(thread, node, passed)
        search_indexes(thread, node, passed)
    else:
        search_subsets(thread, node, passed, small)
    return search_categoricals(thread, node, passed)


cdef int search_extra_column(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    """If all drawn columns are constant, draw one that is not, and search it."""
    cdef int32_t column = choose_extra_column(thread, node, passed), i
    if column == NO_COLUMN:
        return 0
    memset(node.drawn, 0, n_column_words(node.problem) * sizeof(uint64_t))
    flip_column(node.drawn, column)
    search_drawn(thread, node, passed, small)
    for i in range(node.n_indexes):  # which were handed down without a screen
        if node.indexes[i].column == column:
            search_index(thread, node, passed, i)
    return 0


cdef inline int search_as(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    reset_best(node)
    if Cell is Sum or Cell is WeightedSum:
        if node.problem.criterion.kind == ABSOLUTE_ERROR:
            rank_rows(thread, node, passed)
    search_drawn(thread, node, passed, small)
    if node.best.rounded_gain == NO_SPLIT and node.drawn != NULL:
        search_extra_column(thread, node, passed, small)
    if node.problem.oblique_values != NULL and node.count > 2:
        search_oblique(thread, node, passed)
    if node.problem.criterion.kind == ABSOLUTE_ERROR:
        release(&thread.pool, node.ranked)
    return 0


cdef bint find_split(ThreadScratch* thread, Node* node, SmallTree* small) except -1 nogil:
    """Search a node whose lists are screened and whose histogram is counted, or a small one.

    Return whether it has a split worth making, whose gain is then in the root's units.
    """
    cdef CellKind kind = node.problem.cell_kind
    if node.path != NULL:
        drop_barred(thread, node)
    if kind == COUNT:
        search_as(thread, node, <Count*>thread.tallies[0], small)
    elif kind == WEIGHTED_COUNT:
        search_as(thread, node, <WeightedCount*>thread.tallies[0], small)
    elif kind == SUM:
        search_as(thread, node, <Sum*>thread.tallies[0], small)
    else:
        search_as(thread, node, <WeightedSum*>thread.tallies[0], small)
    if node.best.rounded_gain == NO_SPLIT:
        return False
    node.best.gain = in_root_units(node, node.best.gain)
    return node.best.gain >= node.problem.limits.min_gain

# Finding a node's best split, by running the right search on each of its drawn columns.
#
# If the limits allow no cut of a column, they allow none in any descendant, so it is dropped.
#
# Provides: search_node, find_split
# Uses: simd/operations, util/memory, data/byte_codes, data/columns, criteria/stats, state/splits,
#     state/state, state/node_stats, split/choice, split/presorted/medians, split/presorted/search,
#     split/histogram/search, split/histogram/sparse, split/bounded/search, split/subsets/search,
#     split/sampled/ranks, split/sampled/random_splits, split/sampled/sparse,
#     split/categorical/search, split/oblique/search, split/forced, grow/invariants,
#     grow/interactions, grow/extra_feature


cdef inline int32_t find_highest_peak(const Node* node) noexcept nogil:
    """Return the histogram column with the highest finite peak, or NO_COLUMN."""
    cdef int32_t found = NO_COLUMN, source, i
    cdef double highest = 0
    for i in range(0 if node.histogram.peaks == NULL else node.histogram.n_columns):
        source = node.histogram.columns[i]
        if highest < node.histogram.peaks[source] < INFINITY:
            found, highest = source, node.histogram.peaks[source]
    return found


cdef inline bint search_hist_columns(
    ThreadScratch* thread, Node* node, Cell* passed
) except -1 nogil:
    """Search the histogram columns that are not coarse, and return whether any are."""
    cdef int32_t n_exact = count_exact_columns(node), n_kept = 0, i, source
    cdef bint has_coarse = n_exact < node.histogram.n_columns
    cdef const HistogramColumn* hist_column
    cdef const double* peaks = node.histogram.peaks
    cdef int32_t likeliest = find_highest_peak(node)
    cdef bint keep
    if likeliest != NO_COLUMN:  # its best cut lifts the floor above most other peaks
        search_histogram(thread, node, passed, likeliest)
    for i in range(node.histogram.n_columns):
        source = node.histogram.columns[i]
        hist_column = &node.problem.histogram.columns[source]
        count_work(thread, <int64_t>hist_column.n_bins * node.classes.count)
        if i >= n_exact or hist_column.is_categorical or not is_drawn(node, hist_column.column):
            keep = True
        elif peaks != NULL and (source == likeliest or peaks[source] < node.best.floor):
            keep = peaks[source] >= 0
        else:
            keep = search_histogram(thread, node, passed, source)
        if keep:
            node.histogram.columns[n_kept] = source
            n_kept += 1
    node.histogram.n_columns = n_kept
    return has_coarse


cdef inline int search_categoricals(
    ThreadScratch* thread, Node* node, Cell* passed
) except -1 nogil:
    cdef int32_t n_kept = 0, i, source
    for i in range(node.categorical.n_columns):
        source = node.categorical.columns[i]
        if (
            not is_drawn(node, node.problem.categorical.columns[source].column)
            or search_categorical(thread, node, passed, source)
        ):
            node.categorical.columns[n_kept] = source
            n_kept += 1
    node.categorical.n_columns = n_kept
    return 0


cdef inline int search_gathered(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Search columns that the node gathers for itself, by the search for the problem's mode."""
    if n_columns == 0:
        return 0
    if node.problem.mode == GATHER_VALUES:
        return search_values(thread, node, passed, columns, n_columns)
    if node.problem.mode == GATHER_SPARSE:
        return search_sparse(thread, node, passed, columns, n_columns)
    cdef int32_t at_once = n_columns, first = 0
    if not is_small(node) and <int64_t>node.count * n_columns > node.problem.sampled.most_gathered:
        at_once = max(node.problem.sampled.most_gathered // node.count, 1)
    while first < n_columns:
        search_ranks(thread, node, passed, columns + first, min(at_once, n_columns - first))
        first += at_once
    return 0


cdef int search_by_priority(
    ThreadScratch* thread, Node* node, Cell* passed, int32_t n_columns
) except -1 nogil:
    """Search `thread.columns` one by one, highest priority first, until one can be cut."""
    order_by_priority(node, thread.columns, n_columns)
    while n_columns and node.best.rounded_gain == NO_SPLIT:
        n_columns -= 1
        search_gathered(thread, node, passed, thread.columns + n_columns, 1)
    return 0


cdef inline int search_drawn(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    cdef int32_t n_drawn
    cdef bint has_coarse = False
    if gathers(node.problem):
        n_drawn = list_columns(node, node.limits.constant, node.limits.drawn, thread.columns)
        if node.count == 2 and n_drawn > MAX_WIDE_LANES:  # all cuts of two rows tie
            search_by_priority(thread, node, passed, n_drawn)
        else:
            search_gathered(thread, node, passed, thread.columns, n_drawn)
    elif node.problem.mode == SPARSE_HISTOGRAM:
        search_sparse_histogram(thread, node, <Sum*>passed)
    elif node.subsets.in_small_tree:
        search_subsets(thread, node, passed, small)
    else:
        has_coarse = search_hist_columns(thread, node, passed)
        search_indexes(thread, node, passed)
    search_categoricals(thread, node, passed)
    if has_coarse:  # these come last, since the better the best split is, the fewer bins are open
        search_coarse_histogram(thread, node, passed)
    return 0


cdef int search_extra_column(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    """If all drawn columns are constant, draw one that is not, and search it."""
    cdef int32_t column = choose_extra_column(thread, node, passed), i
    if column == NO_COLUMN:
        return 0
    memset(node.limits.drawn, 0, n_column_words(node.problem) * sizeof(uint64_t))
    flip_column(node.limits.drawn, column)
    search_drawn(thread, node, passed, small)
    # The column was not drawn when its sorted indexes were filtered, so `search_drawn` skips them.
    for i in range(node.presorted.n_indexes):
        if node.presorted.indexes[i].column == column:
            search_index(thread, node, passed, i)
    return 0


cdef int search_node(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* small
) except -1 nogil:
    """Run all the searches that apply to a node. `passed` is scratch space for one side's stats."""
    if SANITIZED:
        check_stats(node, <const Cell*>node.stats)
    reset_best(node)
    if node.forced != NULL and node.forced.test != NULL:
        drop_constant_indexes(thread, node)
        return search_forced_split(thread, node, passed)
    if Cell is Sum or Cell is WeightedSum:
        if node.problem.criterion.traits.uses_medians:
            rank_rows(thread, node, passed)
    search_drawn(thread, node, passed, small)
    if node.histogram.has_loose_bounds:
        return 0
    if node.best.rounded_gain == NO_SPLIT and node.limits.drawn != NULL and node.forced == NULL:
        search_extra_column(thread, node, passed, small)
    if node.problem.oblique.enabled and node.count > 2 and node.forced == NULL:
        search_oblique(thread, node, passed)
    if node.problem.criterion.traits.uses_medians:
        release(&thread.pool, node.search.ranked)
    return 0


cdef bint find_split(ThreadScratch* thread, Node* node, SmallTree* small) except -1 nogil:
    """Find a node's best split, and return whether it gains enough to be made.

    The node's sorted indexes must have their peaks, and its histogram must be built. A node of a
    small tree needs neither, and passes that tree as `small`. If there is a split, `node.best.gain`
    ends up in the root's units. The result means nothing if the node `has_loose_bounds` afterwards.
    """
    if SANITIZED:
        check_indexes(node)
    if node.limits.path != NULL:
        drop_disallowed(thread, node)
    node.problem.kernels.search_node(thread, node, thread.passed_stats, small)
    if node.best.rounded_gain == NO_SPLIT:
        return False
    node.best.gain = in_root_units(node, node.best.gain)
    return node.forced != NULL or node.best.gain >= node.problem.limits.min_gain

# The search for the best subset of a nominal column's groups.
#
# With one output and a mean or two classes, the best subset is a prefix of the groups ordered
# by their prediction. Otherwise, or if a limit bars that prefix, every subset of a few groups
# is tried. Many groups are ordered along their first principal component, and the best prefix
# is then improved by moving one group at a time.
#
# Many groups gain much by chance alone, so a column of many levels is credited only with what
# it gains beyond that.

cdef enum:
    MAX_EXHAUSTIVE_LEVELS = 12  # and missing values besides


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
        try_prefixes(node, left, grouping, first, last, pick, NULL)
        return 0
    return pick_by_tallies(worker, node, left, grouping, few, pick)


cdef int64_t squared_gradients(const Node* node) noexcept nogil:
    """In limbs."""
    cdef const Sum* cells = <const Sum*>node.problem.rows.cells
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef double per_limb = node.scale.per_limb, gradient
    cdef int64_t squares = 0
    cdef Py_ssize_t i
    if cells == NULL:
        return node.squares
    for i in range(node.count):
        gradient = cells[index[i]].total
        squares += nearest(gradient * gradient * per_limb)
    return squares


cdef double chance_gain(const Node* node, int32_t n_groups, const Pick* pick) noexcept nogil:
    """Return about what the best subset of so many groups gains if they tell nothing.

    Each group's mean then strays by its standard error. Parting them by the sign of that
    captures 2/pi of its square, which sums to a row's variance for each group.
    """
    cdef const Problem* problem = node.problem
    cdef double n_rows = node.weight if problem.whole_weights else node.count
    cdef double gain = node.loss / problem.rows.n_outputs  # for a row's variance, times n_rows
    if problem.criterion.kind == NEWTON:
        gain = squared_gradients(node) * node.scale.limb / node.weight * n_rows
    elif problem.criterion.kind == GINI:
        gain = node.loss / (node.classes.count - problem.rows.n_outputs)
    elif problem.criterion.kind == ENTROPY:
        gain = node.weight / (2 * M_LN2)
    elif problem.criterion.kind == POISSON:
        gain /= 2 * largest_mean(node)
    elif problem.criterion.kind == ABSOLUTE_ERROR:
        gain = pick.absolute_error / problem.rows.n_outputs * M_PI / 4  # as for normal targets
    return 2 / M_PI * (n_groups - 2) * gain / n_rows


cdef int search_groups(Worker* worker, Node* node, Cell* left, Grouping* grouping) except -1 nogil:
    cdef Cell* known = <Cell*>worker.tallies[2]
    cdef int32_t missing = -1, i
    cdef bint few
    cdef Pick pick = Pick(merit=NO_SPLIT, gain=0, barred=-1, absolute_error=0)
    cdef Cut cut
    memset(&cut, 0, sizeof(cut))
    cut.column = grouping.column.column
    cut.kind = NOMINAL
    cut.source = grouping.source
    for i in range(grouping.count):
        if grouping.groups[i].level == grouping.column.n_levels:
            missing, cut.n_missing = i, grouping.groups[i].n_rows
    if missing >= 0 and node.problem.surrogates:
        copy_tally(known, <const Cell*>node.tally, node.classes)
        add_group(node, known, &grouping.groups[missing], -1)
        narrow_scope(node, known, node.count - cut.n_missing)
        grouping.count -= 1
        grouping.groups[missing] = grouping.groups[grouping.count]
        missing = -1
    if grouping.count > 1:
        few = grouping.count <= MAX_EXHAUSTIVE_LEVELS + (missing >= 0)
        pick_subset(worker, node, left, grouping, few, &pick)
    widen_scope(node)
    if pick.merit == NO_SPLIT:
        return 0
    if pools_levels(node.problem, grouping.column) and not node.problem.random_cuts:
        pick.gain = max(0.0, pick.gain - chance_gain(node, grouping.count, &pick))
    if pick.gain < node.best.floor:
        return 0

    for i in range(grouping.count):
        if grouping.groups[i].level == grouping.column.n_levels:
            cut.missing_left = grouping.groups[i].left
    cut.n_below = tally_left(node, grouping, left, NULL) - cut.missing_left * cut.n_missing
    if offer(node, left, pick.gain, &cut):
        if node.best_test != NULL:
            give_back(&worker.pool, node.best_test)
        node.best_test = test_of_groups(worker, grouping)
    return 0


cdef inline bint search_nominal(
    Worker* worker, Node* node, Cell* left, int32_t source
) except -1 nogil:
    """Return whether the column has two groups. If not, it has none further down either."""
    cdef Grouping grouping
    make_grouping(worker, node, left, source, &grouping)
    cdef bint has_groups = grouping.count > 1
    if has_groups:
        search_groups(worker, node, left, &grouping)
    give_back(&worker.pool, grouping.groups)
    return has_groups

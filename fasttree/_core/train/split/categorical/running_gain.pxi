# The gain of a subset of groups, updated as one group at a time changes sides. It is used when
# there are many classes.
#
# An exact gain takes a pass over all classes. An update reads only the classes of the group that
# moves, but its rounding errors add up. So the running gain only guides the search, and the subset
# that is found then gets an exact gain.
#
# Provides: RunningGain, start_running, move_group, running_gain
# Uses: criteria/stats, criteria/criteria, state/state, split/categorical/groups

cdef struct RunningGain:
    double weights[2]  # by side
    double terms[2]  # by side: the sum of `class_term` over the classes


cdef inline double class_term(const Criterion* criterion, double weight) noexcept nogil:
    return weight * weight if criterion.kind == GINI else xlogx(criterion, weight)


cdef inline void start_running(
    const Node* node, const Cell* _kind, RunningGain* running
) noexcept nogil:
    """Start with all rows on the right."""
    cdef const Cell* whole = <const Cell*>node.search.scope.stats
    cdef int32_t n
    running.weights[0] = running.terms[0] = running.terms[1] = 0
    running.weights[1] = stats_weight(node, whole)
    for n in range(node.classes.count):
        running.terms[1] += class_term(
            &node.problem.criterion, weight_of(&whole[node.classes.labels[n]], &node.scale)
        )


cdef inline void add_class_terms(
    const Node* node, const Cell* left, int32_t label, double sign, RunningGain* running
) noexcept nogil:
    """Add one class's terms to both sides of the running gain, or subtract them."""
    cdef const Criterion* criterion = &node.problem.criterion
    cdef Cell right = (<const Cell*>node.search.scope.stats)[label]
    add_cell(&right, &left[label], -1)
    running.terms[0] += sign * class_term(criterion, weight_of(&left[label], &node.scale))
    running.terms[1] += sign * class_term(criterion, weight_of(&right, &node.scale))


cdef inline void move_group(
    const Node* node, Cell* left, const Group* group, int64_t sign, RunningGain* running
) noexcept nogil:
    """Add a group to the left side or take it away, and update `running` unless it is NULL."""
    cdef const Cell* cell
    cdef int32_t label, n
    if running == NULL:
        add_group(node, left, group, sign)
        return
    cdef double weight = sign * group_weight(node, left, group)
    running.weights[0] += weight
    running.weights[1] -= weight
    for n in range(n_cells_in(node, group)):
        label, cell = label_in(node, left, group, n), cell_in(node, left, group, n)
        if cell.rows:
            add_class_terms(node, left, label, -1, running)
            add_cell(&left[label], cell, sign)
            add_class_terms(node, left, label, 1, running)


cdef inline double running_gain(const Node* node, const RunningGain* running) noexcept nogil:
    """Estimate what `split_gain` would return for the current subset."""
    cdef const Criterion* criterion = &node.problem.criterion
    cdef double gain = node.search.scope.class_loss, n_outputs = node.problem.rows.n_outputs, weight
    cdef int side
    for side in range(2):
        weight = running.weights[side]
        if weight <= 0 or weight < node.limits.min_weight:
            return -1
        if criterion.kind == GINI:
            gain -= n_outputs * weight - running.terms[side] / weight
        else:
            gain -= n_outputs * weight * log2(weight) - running.terms[side]
    return max(gain, 0.0)

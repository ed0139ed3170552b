# Ways to order the groups of a categorical column, so that a good subset is a prefix of the order.
#
# Provides: order_by_prediction, order_by_component, order_at_random, order_by_median
# Uses: util/numbers, criteria/stats, state/state, split/presorted/medians, split/categorical/groups

cdef enum:
    POWER_STEPS = 8
    PRIOR_ROWS = 10  # in boosting, each group's key is smoothed by so many rows of the node's mean


cdef inline double coordinate(const Node* node, const Cell* cell) noexcept nogil:
    """Return the weight of a cell's class, or the total of its output."""
    if Cell is Sum or Cell is WeightedSum:
        return total_of(cell, &node.scale)
    else:
        return weight_of(cell, &node.scale)


cdef inline double odds_in(const Node* node, const Cell* kind, const Group* group) noexcept nogil:
    """Return a group's odds of the second of the node's two classes."""
    cdef double weights[2]
    cdef int32_t n
    weights[0] = weights[1] = 0
    for n in range(n_cells_in(node, group)):
        weights[label_in(node, kind, group, n) != node.classes.labels[0]] = weight_of(
            cell_in(node, kind, group, n), &node.scale
        )
    return weights[1] / weights[0]


cdef inline void order_by_prediction(
    const Node* node, Cell* kind, Grouping* grouping
) noexcept nogil:
    """Order the groups by their mean, or by their odds if there are two classes."""
    cdef const Cell* stats
    cdef int32_t i
    cdef double prior = 0, mean = 0
    if node.problem.criterion.traits.uses_derivatives:
        # Smoothing keeps a small group from landing at one end by luck.
        prior = PRIOR_ROWS * node.weight / node.count
        mean = coordinate(node, <const Cell*>node.stats) / node.weight
    for i in range(grouping.count):
        if Cell is Sum or Cell is WeightedSum:
            stats = <const Cell*>grouping.groups[i].stats
            grouping.groups[i].key = (coordinate(node, stats) + prior * mean) / (
                stats_weight(node, stats) + prior
            )
        else:
            grouping.groups[i].key = odds_in(node, kind, &grouping.groups[i])
    sort_groups(grouping)


cdef int order_by_component(
    ThreadScratch* thread, const Node* node, Cell* kind, Grouping* grouping
) except -1 nogil:
    """Order the groups along the first principal component of their predictions.

    Power iteration finds the component. The node's own prediction is subtracted once for all
    groups, so a group with sparse stats costs only its own cells.
    """
    cdef double* axis = thread.component  # by cell
    cdef double* centre = axis + node.problem.layout.n_cells  # by cell: the node's prediction
    cdef Group* group
    cdef double offset, size
    cdef int32_t i, n, label
    sort_by_category(grouping)
    for n in range(node.classes.count):
        label = nth_cell(kind, node.classes, n)
        centre[label] = coordinate(node, <const Cell*>node.stats + label) / node.weight
        axis[label] = uniform(node.seed, n) - 0.5
    for _ in range(POWER_STEPS):
        offset = 0
        for n in range(node.classes.count):
            label = nth_cell(kind, node.classes, n)
            offset += axis[label] * centre[label]
        for i in range(grouping.count):
            group, size = &grouping.groups[i], 0
            for n in range(n_cells_in(node, group)):
                label = label_in(node, kind, group, n)
                size += axis[label] * coordinate(node, cell_in(node, kind, group, n))
            group.key = size / group_weight(node, kind, group) - offset
            count_work(thread, 8 * n_cells_in(node, group))

        memset(axis, 0, node.problem.layout.n_cells * sizeof(double))
        offset = 0
        for i in range(grouping.count):
            group = &grouping.groups[i]
            offset += group.key * group_weight(node, kind, group)
            for n in range(n_cells_in(node, group)):
                label = label_in(node, kind, group, n)
                axis[label] += group.key * coordinate(node, cell_in(node, kind, group, n))
        for n in range(node.classes.count):
            label = nth_cell(kind, node.classes, n)
            axis[label] -= offset * centre[label]
        size = largest_magnitude(axis, node.problem.layout.n_cells)
        for n in range(node.classes.count if size else 0):
            axis[nth_cell(kind, node.classes, n)] /= size
    sort_groups(grouping)
    return 0


cdef inline int32_t order_at_random(const Node* node, Grouping* grouping) noexcept nogil:
    """Shuffle the groups, and return a random length of prefix."""
    cdef uint64_t seed = splitmix64(node.seed, 2 + <uint64_t>grouping.column.column)
    cdef int32_t i
    for i in range(grouping.count):
        grouping.groups[i].key = uniform(seed, 1 + grouping.groups[i].category)
    sort_groups(grouping)
    return 1 + <int32_t>(uniform(seed, 0) * (grouping.count - 1))


cdef void order_by_median(
    ThreadScratch* thread, const Node* node, RegressionCell* kind, Grouping* grouping
) noexcept nogil:
    """Order the groups by their median target. There must be one output."""
    cdef RankedTargets ranked = ranked_output(node, kind, 0)
    cdef const uint32_t* order = node.problem.rows.order + node.start
    cdef Group* group
    cdef int32_t i
    number_groups(thread, node, grouping, thread.spill)
    # Each group's cell serves as its balance (see presorted/medians.pxi). Every row is subtracted
    # twice, so the cell ends as its own negative, and the second loop restores it.
    for i in range(node.count):
        if thread.spill[order[i]] < <uint32_t>grouping.count:
            group = &grouping.groups[thread.spill[order[i]]]
            if is_heavier_above(<RegressionCell*>group.stats, &node.scale):
                group.key = ranked.targets[i + 1]
            add_cell(<RegressionCell*>group.stats, <RegressionCell*>ranked.cells + i + 1, -2)
    for i in range(grouping.count):
        scale_cell(<RegressionCell*>grouping.groups[i].stats, -1)
    sort_groups(grouping)

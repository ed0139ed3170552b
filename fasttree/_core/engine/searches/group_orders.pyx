# Orders of a nominal column's groups, in which good subsets are prefixes.

cdef enum:
    POWER_STEPS = 8
    PRIOR_ROWS = 10


cdef inline double coordinate(const Node* node, const Cell* tally, int32_t n) noexcept nogil:
    """Return a tally's weight of the node's nth class, or its total of the nth output."""
    if Cell is Sum or Cell is WeightedSum:
        return total_of(&tally[n], &node.scale)
    else:
        return weight_of(&tally[node.classes.labels[n]], &node.scale)


cdef inline void order_by_prediction(
    const Node* node, Cell* _kind, Grouping* grouping
) noexcept nogil:
    cdef const Cell* tally
    cdef int32_t i
    cdef double prior = 0, mean = 0
    if node.problem.criterion.kind == NEWTON:  # so that a small group does not lead by luck
        prior = PRIOR_ROWS * node.weight / node.count
        mean = coordinate(node, <const Cell*>node.tally, 0) / node.weight
    for i in range(grouping.count):
        tally = <const Cell*>grouping.groups[i].tally
        if Cell is Sum or Cell is WeightedSum:
            grouping.groups[i].key = (coordinate(node, tally, 0) + prior * mean) / (
                tally_weight(node, tally) + prior
            )
        else:
            grouping.groups[i].key = coordinate(node, tally, 1) / coordinate(node, tally, 0)
    sort_groups(grouping)


cdef void order_by_component(
    Worker* worker, const Node* node, Cell* _kind, Grouping* grouping
) noexcept nogil:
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
                axis[n] += (
                    grouping.groups[i].key * (coordinate(node, tally, n) - weight * centre[n])
                )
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


cdef void order_by_median(
    Worker* worker, const Node* node, Summed* kind, Grouping* grouping
) noexcept nogil:
    cdef Ranked ranked = ranked_output(node, kind, 0)
    cdef const uint32_t* order = node.problem.rows.order + node.start
    cdef Group* group
    cdef int32_t i
    number_groups(worker, node, grouping, worker.spill)
    # Each group's first cell serves as its tilt, and ends as its own negative.
    for i in range(node.count):
        if worker.spill[order[i]] < <uint32_t>grouping.count:
            group = &grouping.groups[worker.spill[order[i]]]
            if tilts_up(<Summed*>group.tally, &node.scale):
                group.key = ranked.targets[i + 1]
            add_cell(<Summed*>group.tally, <Summed*>ranked.cells + i + 1, -2)
    for i in range(grouping.count):
        scale_cell(<Summed*>grouping.groups[i].tally, -1)
    sort_groups(grouping)

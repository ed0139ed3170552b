# Choosing between the bounded search and the presorted search for a node's coarse columns.
#
# A node can sort them, at a cost that its whole subtree shares. Costs are times, in the unit of
# `bin_cost`: what the presorted search takes for one entry in one node. They affect no tree.
#
# Provides: worth_coarse_bins, affords_bins
# Uses: util/numbers, state/state, state/node_stats, split/histogram/ranges

cdef enum:
    MAX_PLANNED_LEVELS = 20

cdef double HISTOGRAM_COST = 0.35  # for each value of a node, to build its children's histograms
cdef double OPEN_ROW_COST = 3  # to search a row of an open bin, besides reading and sorting it
cdef double OPEN_BIN_COST = 150
cdef double OPEN_COLUMN_COST = 0.7  # for each row of the node, to pick out those of open bins
cdef double RANK_SORT_COST = 6  # for each value, in a node that gathers
cdef double MAX_EXTRA_COST = 1  # for each value, that loose bounds may lose before a sort
cdef double LOOSENING = 0.3  # how much more the open bins tend to cost with each level


cdef inline double sort_cost(const Node* node) noexcept nogil:
    """Return the cost of reading and sorting a column, for each of the node's rows."""
    return 0.65 * bit_length(node.count)


cdef inline int count_levels(const Node* node) noexcept nogil:
    """Return about how many levels of a node's subtree will be searched, its own included."""
    cdef const Limits* limits = &node.problem.limits
    cdef int by_size = bit_length(node.count // limits.usual_leaf) + 1
    return min(limits.max_depth - node.depth, by_size, <int>MAX_PLANNED_LEVELS)


cdef inline double level_saving(const Node* node, int n_levels) noexcept nogil:
    """Return what histograms save for each value, over some levels, if no bin is open."""
    cdef double node_cost = node.problem.histogram.coarse_cost / node.count
    return n_levels * (1 - HISTOGRAM_COST) - node_cost * ((1 << n_levels) - 1)


cdef inline bint worth_coarse_bins(const Node* node) noexcept nogil:
    """Return whether a node should have a histogram of the coarse columns.

    It should if that costs less than a level of sorted indexes, or if its subtree will end so soon
    that it need never sort.
    """
    return level_saving(node, 1) > 0 or level_saving(node, count_levels(node)) + sort_cost(node) > 0


cdef inline bint affords_bins(
    Node* node, const OpenBin* open_bins, int32_t n_open, int32_t n_searched
) noexcept nogil:
    """Return whether a node should search these bins, rather than sort its coarse columns.

    It should if the rest of its subtree could do the same for less than a sort. Otherwise the sort
    is only put off. That goes on until it has lost MAX_EXTRA_COST, as the bounds may be tighter
    in the children. A node that gathers sorts its `n_searched` columns for itself alone.
    """
    cdef int n_levels = count_levels(node), i
    cdef double cost = 0
    for i in range(n_open):
        cost += OPEN_BIN_COST + (sort_cost(node) + OPEN_ROW_COST) * open_bins[i].n_rows
        if i == 0 or open_bins[i].source != open_bins[i - 1].source:
            cost += OPEN_COLUMN_COST * node.count
    if node.problem.histogram.coarse_cost == 0:
        return True
    if gathers(node.problem):
        return cost < RANK_SORT_COST * node.count * n_searched
    cost /= <double>node.count * node.problem.histogram.n_coarse
    node.histogram.extra_cost = max(node.histogram.extra_cost + cost - level_saving(node, 1), 0.0)
    return (
        node.histogram.extra_cost < MAX_EXTRA_COST
        or cost * n_levels * (1 + LOOSENING * (n_levels - 1))
        < level_saving(node, n_levels) + sort_cost(node) + 1 - level_saving(node, 1)
    )

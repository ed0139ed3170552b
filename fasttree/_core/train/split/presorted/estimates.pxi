# What the gain filters and the presorted search share: error bounds, and sums over a sorted index.
#
# A gain filter estimates the gain of every cut of a sorted index, quickly and within a known error.
# Only the few cuts that might be the best then get an exact gain. The highest estimate of an index
# is its peak. A floor is a value below which a cut cannot win.
#
# Provides: lower_bound, floor_for_peak, number_mask_of, count_missing, sum_entries, sum_omitted
# Uses: data/sorted_index, data/rows, criteria/scales, criteria/stats, state/filters, state/state,
#     state/node_stats

cdef inline double lower_bound(const GainFilter* gain_filter, double estimate) noexcept nogil:
    """Return the least gain that an estimate allows, or the least estimate that a gain allows.

    Both are measured in the filter's `unit`.
    """
    cdef double root = max(0.0, sqrt(max(estimate, 0.0)) - gain_filter.root_slack)
    return max(0.0, root * root * gain_filter.trust - gain_filter.slack)


cdef inline double floor_for_peak(const Node* node, double peak) noexcept nogil:
    """Return the least estimate of a cut that is as good as the cut whose estimate is `peak`."""
    cdef double gain = lower_bound(&node.filter, peak) - 2 * node.search.step / node.filter.unit
    return lower_bound(&node.filter, gain)


cdef inline int32_t number_mask_of(const Node* node) noexcept nogil:
    """Return the mask that `row_number` needs for the node's entries."""
    return (<uint32_t>1 << (node.filter.quantized_shift - 1)) - 1


cdef inline int32_t count_missing(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    return node.count - sorted_index.length if sorted_index.omitted == OMITS_MISSING else 0


cdef inline void sum_entries(
    const Node* node, Cell* stats, const uint32_t* entries, int32_t count
) noexcept nogil:
    """Add the rows of some entries to `stats`."""
    cdef Rows rows = node.problem.rows
    cdef int32_t number_mask = number_mask_of(node), output, i
    cdef Py_ssize_t start = node.start
    cdef Scale scale
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for i in range(count):
            add_row(stats, &rows, start + row_number(entries[i], number_mask), output, &scale)


cdef inline void sum_omitted(
    const Node* node, const SortedIndex* sorted_index, Cell* omitted, Cell* known
) noexcept nogil:
    """Write the stats of the rows that a sorted index omits, and of those that it holds."""
    clear_stats(known, node.classes)
    sum_entries(node, known, sorted_index.entries, sorted_index.length)
    complement(omitted, node.stats, known, node.classes)

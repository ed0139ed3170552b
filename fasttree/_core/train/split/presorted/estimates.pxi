# A screen estimates the gain of every cut of a list, quickly and within a known error. Only
# the few cuts that might be the best then go to the exact comparison.
#
# Provides: at_least, sure_floor, numbers_of, missing_from, sum_entries, sum_omitted
# Uses: data/sorted_index, data/rows, criteria/scales, criteria/stats, state/filters, state/state,
#     state/node_stats

cdef inline double lower_bound(const GainFilter* gain_filter, double estimate) noexcept nogil:
    """Bound a gain from below by its estimate, or an estimate by its gain, in units."""
    cdef double root = max(0.0, sqrt(max(estimate, 0.0)) - gain_filter.root_slack)
    return max(0.0, root * root * gain_filter.trust - gain_filter.slack)


cdef inline double floor_for_peak(const Node* node, double peak) noexcept nogil:
    """Return the least estimate of a cut as good as the one with a given estimate."""
    cdef double gain = lower_bound(&node.filter, peak) - 2 * node.search.step / node.filter.unit
    return lower_bound(&node.filter, gain)


cdef inline int32_t number_mask_of(const Node* node) noexcept nogil:
    """Return the mask that takes a row's number from the node's entries."""
    return (<uint32_t>1 << (node.filter.quantized_shift - 1)) - 1


cdef inline int32_t count_missing(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    return node.count - sorted_index.length if sorted_index.omitted == OMITS_MISSING else 0


cdef inline void sum_entries(
    const Node* node, Cell* stats, const uint32_t* entries, int32_t count
) noexcept nogil:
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
    clear_stats(known, node.classes)
    sum_entries(node, known, sorted_index.entries, sorted_index.length)
    complement(omitted, node.stats, known, node.classes)

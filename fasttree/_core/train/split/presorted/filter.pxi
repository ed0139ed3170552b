# Choosing the gain filter that suits a node, and running it on the node's sorted indexes.
#
# Provides: UNDRAWN, may_keep_quantized, prepare_filter, inherit_filter, prepare_index_filter,
#     filter_index, is_filtered, peak_of, set_peaks
# Uses: simd/operations, util/numbers, util/sorting, data/sorted_index, criteria/criteria,
#     state/filters, state/state, state/node_stats, split/presorted/estimates,
#     split/presorted/quantized_filter, split/presorted/class_filter, split/presorted/float_filter,
#     split/presorted/pair_filter, split/presorted/poisson_filter, split/presorted/median_filter

cdef enum:
    MIN_QUANTIZED_BITS = 6
    # A child keeps its parent's quantized targets if they reach this far from the child's mean.
    MIN_KEPT_REACH = 1 << 9

cdef double UNDRAWN = INFINITY  # the peak of a sorted index whose column the node does not try
cdef double UNFILTERED = 1e300  # the peak of a sorted index whose cuts all need an exact gain


cdef inline bint suits_quantized_filter(const Node* node) noexcept nogil:
    cdef const Problem* problem = node.problem
    cdef int quantized_bits = 32 - node.filter.quantized_shift - problem.weights.repeat_bits
    if not (problem.criterion.traits.has_quantized_filter and problem.weights.can_quantize):
        return False
    if quantized_bits < MIN_QUANTIZED_BITS:
        return False
    if not problem.rows.has_labels:
        return not problem.criterion.traits.uses_counts or suits_poisson_filter(node)
    if problem.rows.n_outputs > 1:
        return problem.criterion.kind == GINI and problem.layout.n_classes <= 2
    if bit_length(problem.layout.n_cells) >= quantized_bits:
        return False
    # Without pairs each class costs a pass over the vector, and with many the float filter wins.
    return suits_pairs(node) or node.classes.count <= (
        min(2 * LANES, MAX_QUANTIZED_CLASSES) if problem.criterion.kind == GINI else 3 * LANES // 4
    )


cdef inline bint may_keep_quantized(const Node* child, const Node* parent) noexcept nogil:
    """Return whether a child can be filtered on its parent's entries, once they are renumbered."""
    cdef const Problem* problem = parent.problem
    cdef bint has_classes = problem.rows.has_labels
    if child == NULL or not problem.weights.can_quantize:
        return True
    if parent.filter.kind == FLOAT_SUMS:
        # The child's row numbers are shorter, which may leave room for quantized targets.
        return has_classes if is_small(child) else not suits_quantized_filter(child)
    if parent.filter.kind == QUANTIZED_COUNTS:
        return is_small(child)
    if parent.filter.kind != QUANTIZED_SUMS or has_classes or is_small(child):
        return True
    return not child.rescaled and child.targets.reach * parent.filter.factor >= MIN_KEPT_REACH


cdef inline void prepare_filter(Node* node, int side) noexcept nogil:
    """Choose a node's gain filter, and write its rows' entries with `side` as their low bit."""
    prepare_index_filter(node, side, not is_small(node))


cdef inline void inherit_filter(Node* child, const Node* parent, int side) noexcept nogil:
    """Prepare a child's filter with the parent's quantization and width of row numbers."""
    child.filter = parent.filter
    child.filter.keeps_quantized, child.filter.trust = True, FILTER_TRUST
    prepare_filter(child, side)


cdef void prepare_index_filter(Node* node, int side, bint scans) noexcept nogil:
    """Do the work of `prepare_filter`.

    `scans` is False for a small node, which only turns its sorted indexes into sets of rows.
    """
    cdef const Problem* problem = node.problem
    cdef uint32_t* entries = problem.rows.entry + node.start
    cdef bint filtered = scans and not problem.random_cuts
    cdef bint is_quantized = filtered and suits_quantized_filter(node)
    cdef bint as_labels = node.filter.keeps_quantized and node.filter.kind == QUANTIZED_CLASSES
    cdef int32_t i
    node.filter.kind = NO_FILTER
    node.filter.n_pairs = 0
    node.filter.unit = 1
    node.filter.root_slack = node.filter.slack = 0
    if is_quantized:
        set_cut_weights(node)
    if is_quantized and problem.rows.n_outputs == 1:
        if problem.criterion.traits.uses_counts:
            prepare_poisson_filter(node, entries, side)
        elif not problem.rows.has_labels:
            prepare_quantized_targets(node, entries, side)
        else:
            prepare_quantized_labels(node, entries, side, as_labels)
            if suits_pairs(node):
                prepare_pairs(node)
        return
    for i in range(node.count):
        entries[i] = <uint32_t>i << 1 | side
    if is_quantized:
        prepare_quantized_outputs(node)
    elif filtered and problem.criterion.traits.has_float_filter:
        prepare_float_filter(node)
    elif filtered and problem.criterion.traits.uses_medians and problem.rows.n_outputs == 1:
        prepare_median_filter(node)
    elif scans:
        node.filter.trust = 1


cdef FilterResult filter_index(
    ThreadScratch* thread, const Node* node, const SortedIndex* sorted_index, double floor
) noexcept nogil:
    """Return the peak of a sorted index, and the span of the cuts whose estimate reaches `floor`.

    Missing values are tried after the entries, and then before them.
    """
    cdef FilterResult result = FilterResult(floor, -1, sorted_index.length + 1, -1)
    cdef int32_t n_missing = count_missing(node, sorted_index), n
    cdef PrefixSums passed = PrefixSums(0, 0, 0)
    cdef int32_t* counts = thread.filter_counts
    if node.filter.kind == QUANTIZED_SUMS:
        passed = sweep_quantized_sums(node, sorted_index, passed, &result)
        if n_missing:
            sweep_quantized_sums(node, sorted_index, complement_sums(node, passed), &result)
    elif node.filter.kind == QUANTIZED_COUNTS:
        passed = sweep_quantized_counts(node, sorted_index, passed, &result)
        if n_missing:
            sweep_quantized_counts(node, sorted_index, complement_sums(node, passed), &result)
    elif node.filter.n_pairs:
        filter_by_pairs(node, sorted_index, <uint32_t*>counts, &result)
    elif node.filter.kind == QUANTIZED_CLASSES:
        for n in range(node.classes.count):
            counts[n] = 0
        passed = sweep_quantized_classes(node, sorted_index, passed, counts, &result)
        if n_missing:
            for n in range(node.classes.count):
                counts[n] = <int32_t>node.by_class.weights[node.classes.labels[n]] - counts[n]
            passed = complement_sums(node, passed)
            sweep_quantized_classes(node, sorted_index, passed, counts, &result)
    elif node.filter.kind == QUANTIZED_OUTPUTS:
        memset(counts, 0, node.problem.rows.n_outputs * sizeof(int32_t))
        sweep_quantized_outputs(node, sorted_index, 0, counts, &result)
        if n_missing:
            for n in range(node.problem.rows.n_outputs):
                counts[n] = node.presorted.quantized_totals[n] - counts[n]
            sweep_quantized_outputs(node, sorted_index, n_missing, counts, &result)
    else:
        node.problem.kernels.sweep_index(thread, node, sorted_index, thread.missing_stats, &result)
    return result


cdef inline bint is_filtered(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    return node.filter.kind != NO_FILTER and not (
        node.problem.surrogates and count_missing(node, sorted_index)
    )


cdef inline bint has_cut(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    cdef int32_t i
    for i in range(1, sorted_index.length):
        if sorted_index.entries[i] & NEW_VALUE:
            return True
    return sorted_index.length < node.count


cdef double peak_of(
    ThreadScratch* thread, const Node* node, const SortedIndex* sorted_index
) noexcept nogil:
    """Return the highest estimate of any cut, or a negative number if no cut is allowed."""
    if not is_filtered(node, sorted_index):
        return UNFILTERED if has_cut(node, sorted_index) else -1
    if node.filter.kind == MEDIAN_BANDS:
        return bound_median_gains(node, sorted_index) if has_cut(node, sorted_index) else -1
    cdef double peak = filter_index(thread, node, sorted_index, INFINITY).peak
    # A column that cannot be cut may still make a surrogate.
    return max(peak, 0.0) if node.problem.surrogates else peak


cdef inline void set_peaks_as(
    ThreadScratch* thread, const Node* node, SortedIndex* indexes, Py_ssize_t count, bint repeated
) noexcept nogil:
    cdef const float* weights = node.problem.rows.cut_weight + node.start
    cdef bint has_sums = node.filter.kind == QUANTIZED_SUMS and not node.problem.surrogates
    cdef SweepState start = start_sweep_state(node, PrefixSums(0, 0, 0), repeated), state
    cdef FilterResult result
    cdef Py_ssize_t i
    for i in range(count):
        if indexes[i].length == 0:
            indexes[i].peak = -1
        elif not is_drawn(node, indexes[i].column):
            indexes[i].peak = UNDRAWN
        elif has_sums and not count_missing(node, &indexes[i]):  # the usual case, inlined
            state, result = start, FilterResult(INFINITY, -1, 0, 0)
            sweep_sums(&state, weights, &indexes[i], &result, repeated)
            indexes[i].peak = result.peak
        else:
            indexes[i].peak = peak_of(thread, node, &indexes[i])


cdef void set_peaks(
    ThreadScratch* thread, const Node* node, SortedIndex* indexes, Py_ssize_t count
) noexcept nogil:
    """Set the peak of each of some sorted indexes."""
    if node.problem.weights.repeat_bits:  # each call compiles to its own loop
        set_peaks_as(thread, node, indexes, count, True)
    else:
        set_peaks_as(thread, node, indexes, count, False)

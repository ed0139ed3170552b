# The gain filter for a few classes, which counts each class along the labels in a sorted index.
#
# Provides: sweep_quantized_classes
# Uses: simd/operations, data/sorted_index, criteria/criteria, state/filters, state/state,
#     split/presorted/quantized_filter


cdef inline Floats x_log2(Floats factor, Floats value) noexcept nogil:
    """Return factor * log2(value), with an error of 2e-7 times the factor, and finite at 0."""
    cdef UInts bits = <UInts>bits_of(value)
    cdef Ints exponent = <Ints>(bits - 0x3F3504F3) >> 23  # rounds at sqrt(2)
    cdef Floats mantissa = floats_of(<Ints>(bits - (<UInts>exponent << 23)))
    cdef Floats one = broadcast_float(1)
    cdef Floats ratio = (mantissa - one) / (mantissa + one), square = ratio * ratio
    cdef Floats series = multiply_add(
        square, broadcast_float(2 / M_LN2 / 7), broadcast_float(2 / M_LN2 / 5)
    )
    series = multiply_add(square, series, broadcast_float(2 / M_LN2 / 3))
    series = multiply_add(square, series, broadcast_float(2 / M_LN2))
    return factor * multiply_add(ratio, series, to_floats(exponent))


cdef struct LabelVector:
    # The labels of a vector of entries, and their sample weights if `repeated`.
    Ints labels, repeats
    bint repeated


cdef inline Ints count_class(LabelVector rows, int32_t label, int32_t* passed) noexcept nogil:
    """Return the weight of one class before each lane. `passed` is that class's running total."""
    cdef Mask members = equal(rows.labels, label)
    cdef Ints carried = broadcast(passed[0]), counts
    if rows.repeated:
        counts = sums_before(blend(members, rows.repeats, broadcast(0)), &carried)
        passed[0] = last_lane(carried)
        return counts
    passed[0] += count_lanes(members)
    return lanes_before(members) + carried


cdef inline Floats class_squares(
    const Node* node, LabelVector labels, Floats weight_before, int32_t* passed
) noexcept nogil:
    """Return the squared excess of each class, summed over the classes."""
    cdef Floats squares = broadcast_float(0), excess
    cdef Py_ssize_t n
    for n in range(node.classes.count):
        excess = to_floats(count_class(labels, node.classes.labels[n], &passed[n]))
        excess = multiply_add(-weight_before, broadcast_float(node.filter.shares[n]), excess)
        squares = multiply_add(excess, excess, squares)
    return squares


cdef inline Floats entropy_gains(
    const Node* node, LabelVector labels, Floats per_before, Floats per_after, int32_t* passed
) noexcept nogil:
    """Return each cut's gain in entropy: the sum of count * log2(count / expected count)."""
    cdef Floats gain = broadcast_float(0), weight_before, weight_after
    cdef float per_share
    cdef Ints counts
    cdef int32_t n, label
    for n in range(node.classes.count):
        label = node.classes.labels[n]
        counts = count_class(labels, label, &passed[n])
        weight_before = to_floats(counts)
        weight_after = to_floats(broadcast(<int32_t>node.by_class.weights[label]) - counts)
        per_share = 1 / node.filter.shares[n]
        gain += x_log2(weight_before, weight_before * per_before * per_share)
        gain += x_log2(weight_after, weight_after * per_after * per_share)
    return max_floats(broadcast_float(0), gain)


cdef PrefixSums sweep_quantized_classes(
    const Node* node, const SortedIndex* sorted_index, PrefixSums passed, int32_t* counts,
    FilterResult* result,
) noexcept nogil:
    """Estimate each cut of a sorted index, for several classes.

    `passed` sums the rows that come before the index, and `counts` has their weight by class. The
    index's rows are added to `counts`, and to the sums that are returned.
    """
    cdef const float* weights = node.problem.rows.cut_weight + node.start + passed.rows
    cdef bint repeated = node.problem.weights.repeat_bits > 0
    cdef LabelVector rows = LabelVector(broadcast(0), broadcast(1), repeated)
    cdef SweepState state = start_sweep_state(node, passed, rows.repeated)
    cdef Floats peak = broadcast_float(-1), total, weight_before, weight_after, inverse
    cdef int32_t start = 0, length = sorted_index.length
    cdef Ints entries
    cdef Mask live
    while start <= length:
        live = first_lanes(length - start)
        prefetch_ahead(sorted_index.entries + start)
        entries = load(sorted_index.entries + start, live)
        rows.labels = entries >> state.shift
        weight_before = running_weight(&state, &rows.labels, &rows.repeats, rows.repeated)
        weight_after = state.whole - weight_before
        rows.labels = blend(live, rows.labels, broadcast(-1))
        if node.problem.criterion.kind == GINI:
            total = class_squares(node, rows, weight_before, counts)
            if rows.repeated:
                total *= reciprocal(weight_before * weight_after)
        else:
            inverse = broadcast_float(1) / (weight_before * weight_after)
            total = entropy_gains(
                node, rows, weight_after * inverse, weight_before * inverse, counts
            )
            if not rows.repeated:
                total *= weight_before * weight_after  # `estimate_cuts` divides by this again
        entries = cuts_among(entries, length - start)
        peak = estimate_cuts(total, weights, entries, peak, start, result)
        start += LANES
    result.peak = max(result.peak, reduce_max(peak))
    return stop_sweep_state(&state, passed.rows + length, rows.repeated)

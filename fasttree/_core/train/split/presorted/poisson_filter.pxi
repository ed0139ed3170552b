# The gain filter for the Poisson criterion with one output. It reads quantized targets as
# quantized_filter.pxi does, and takes no logarithm. Its estimates are upper bounds, within the
# filter's error: a cut may gain less than its estimate.
#
# Let the node have weight W and mean m. Let a cut have excess e, and sides that weigh a and b. A
# side of weight w and mean (1 + r) m gains m w ((1 + r) log(1 + r) - r). Now
# r (6 + r) / (6 + 4 r) - log(1 + r) is 0 at r = 0, and its derivative has the sign of r. So the
# side gains at most m w r**2 g(r), where g(r) = (3 + r) / (6 + 4 r). That is within 2% for r up to
# 1/2. With s = 2 e / (3 m), the two sides add up to
#
#     e**2 W / (2 m a b) * (1 + a b / ((a + s) (b - s))) / 2.
#
# The first factor is the gain in squared error, over 2 m. `poisson_ratio` gives the rest.
#
# Provides: suits_poisson_filter, quantize_counts, prepare_poisson_filter, poisson_ratio,
#     sweep_quantized_counts
# Uses: simd/operations, util/numbers, util/switches, data/sorted_index, data/rows, criteria/scales,
#     state/filters, state/state, state/node_stats, split/presorted/quantized_filter

cdef inline double poisson_factor(const Node* node) noexcept nogil:
    """Return the largest factor with which the node's targets, from the lowest, fit in an entry."""
    cdef double reach = node.targets.reach
    return quantization_factor(node) * reach / (reach + min(node.targets.means[0], reach))


cdef inline bint suits_poisson_filter(const Node* node) noexcept nogil:
    """Return whether the filter's error is small beside what a cut of pure noise would gain."""
    return node.problem.rows.n_outputs == 1 and (
        sqrt(node.loss) * poisson_factor(node) >= 2 * node.weight
    )


cdef inline void quantize_counts(Node* node, int32_t* quantized) noexcept nogil:
    """Write the quantized targets, and set up the filter. Only a scaled target of 0 becomes 0."""
    cdef const Rows* rows = &node.problem.rows
    cdef const double* targets = rows.target + node.start
    cdef Scale scale = output_scale(node, 0)
    cdef double lowest = max(node.targets.means[0] - node.targets.reach, 0.0)  # none is lower
    cdef double factor = poisson_factor(node), mean = largest_mean(node), target
    cdef Py_ssize_t start = node.start, count = node.count, i
    cdef int32_t total = 0
    for i in range(count):
        target = scaled_target(&scale, targets[i])
        quantized[i] = <int32_t>round_to_int(max((target - lowest) * factor, <double>(target > 0)))
        total += quantized[i] * <int32_t>repeats_of(rows, start + i)
    node.presorted.quantized_totals[0] = total
    node.filter.shares[0] = total / node.weight
    node.filter.per_excess = 2 / (3 * mean * factor)
    set_error_bound(node, factor)
    node.filter.unit /= 2 * mean
    # The slope of r sqrt(g(r)) is at most 1.75, so the root of a bound moves at most 1.75 sqrt(2)
    # times as far as that of squared error. Raising targets to 1 spreads their errors 1.5 times as
    # widely. The sums are not centred, so float32 rounds them more.
    node.filter.root_slack += 2.0**-21 * node.filter.shares[0] * sqrt(node.weight)
    node.filter.root_slack *= 4


cdef inline void prepare_poisson_filter(Node* node, uint32_t* entries, int side) noexcept nogil:
    node.filter.kind = QUANTIZED_COUNTS
    quantize_counts(node, <int32_t*>entries)
    make_entries(node, entries, -1, entries, side)


cdef inline Floats poisson_ratio(
    const Node* node, Floats weight_before, Ints total_before, Floats excess
) noexcept nogil:
    """Return the last factor of each cut's bound, or NaN if all the targets of a side are 0."""
    cdef Floats weight_after = <float>node.weight - weight_before
    cdef Ints total_after = broadcast(node.presorted.quantized_totals[0]) - total_before
    cdef Ints least_total = broadcast(node.targets.origins[0] == 0)
    cdef Ints disallowed = ((total_before - least_total) | (total_after - least_total)) >> 31
    cdef Floats half = broadcast_float(0.5), per_excess = broadcast_float(node.filter.per_excess)
    # Quantization may overshoot the excess at which a side's mean is 0, where a + s is a / 3. With
    # that factor held there, the bound only grows with the overshoot.
    cdef Floats shifted = max_floats(
        weight_before * <float>(1 / 3.0), multiply_add(excess, per_excess, weight_before)
    ) * max_floats(weight_after * <float>(1 / 3.0), multiply_add(excess, -per_excess, weight_after))
    return multiply_add(
        half * weight_before * weight_after, reciprocal(shifted),
        floats_of(bits_of(half) | disallowed),  # all ones is a NaN
    )


cdef inline Floats count_squares(
    const Node* node, SweepState* state, Ints entries, bint repeated
) noexcept nogil:
    """Return what `sum_squares` does, times `poisson_ratio`."""
    cdef Ints quantized = entries >> state.shift, repeats = broadcast(1)
    cdef Floats weight = running_weight(state, &quantized, &repeats, repeated)
    cdef Ints total = sums_before(quantized * repeats, &state.total)
    cdef Floats excess = multiply_add(weight, -state.mean, to_floats(total))
    cdef Floats squares = excess * excess
    if repeated:
        squares *= reciprocal(weight * (state.whole - weight))
    return squares * poisson_ratio(node, weight, total, excess)


cdef PrefixSums sweep_counts_as(
    const Node* node, const SortedIndex* sorted_index, PrefixSums passed, FilterResult* result,
    Switch _repeated,
) noexcept nogil:
    cdef const float* weights = node.problem.rows.cut_weight + node.start + passed.rows
    cdef const uint32_t* first = sorted_index.entries
    cdef SweepState state = start_sweep_state(node, passed, Switch is On)
    cdef FilterResult found = result[0]  # a local copy, which stays in registers
    cdef Floats peak = broadcast_float(-1), squares
    cdef Py_ssize_t start = 0, length = sorted_index.length
    cdef Ints entries
    while length - start >= LANES:
        entries = load(first + start, ALL_LANES)
        squares = count_squares(node, &state, entries, Switch is On)
        peak = estimate_cuts(squares, weights, entries, peak, start, &found)
        start += LANES
    entries = load(first + start, first_lanes(length - start))
    squares = count_squares(node, &state, entries, Switch is On)
    peak = estimate_cuts(squares, weights, cuts_among(entries, length - start), peak, start, &found)
    found.peak = max(found.peak, reduce_max(peak))
    result[0] = found
    return stop_sweep_state(&state, passed.rows + length, Switch is On)


cdef inline PrefixSums sweep_quantized_counts(
    const Node* node, const SortedIndex* sorted_index, PrefixSums passed, FilterResult* result
) noexcept nogil:
    """Do what `sweep_quantized_sums` does, for the Poisson criterion."""
    if node.problem.weights.repeat_bits:
        return sweep_counts_as(node, sorted_index, passed, result, ON)
    return sweep_counts_as(node, sorted_index, passed, result, OFF)

# The fastest gain filters, which read quantized targets a vector at a time. They serve squared
# error and Gini with two classes, and prepare the entries for class_filter.pxi and pair_filter.pxi.
#
# With one output, each entry of a sorted index holds its row's quantized target or label, and below
# that its whole sample weight (its repeats), if there are weights. A sweep takes prefix sums of
# these. The excess at a cut is the sum before it, less what the node's mean would give. Under
# squared error and Gini, the gain is proportional to excess**2 / (weight before * weight after).
#
# Provides: PrefixSums, complement_sums, quantize_targets, quantization_factor, set_error_bound,
#     make_entries, prepare_quantized_targets, prepare_quantized_outputs, prepare_quantized_labels,
#     leave_enough_rows, set_cut_weights, estimate_cuts, cuts_among, sums_before, SweepState,
#     start_sweep_state, stop_sweep_state, running_weight, sweep_sums, sweep_quantized_sums,
#     sweep_quantized_outputs
# Uses: simd/operations, util/numbers, util/switches, data/sorted_index, data/rows, criteria/scales,
#     criteria/criteria, state/filters, state/state, state/node_stats, split/presorted/estimates

cdef struct PrefixSums:
    # The number, weight and quantized total of the rows before a position in a sorted index.
    int32_t rows, weight, total


cdef inline PrefixSums complement_sums(const Node* node, PrefixSums passed) noexcept nogil:
    """Return the sums of the node's rows that are not among the `passed` ones."""
    return PrefixSums(
        node.count - passed.rows,
        <int32_t>node.weight - passed.weight,
        node.presorted.quantized_totals[0] - passed.total,
    )


cdef inline int32_t quantize_targets(
    const Node* node, int32_t output, double centre, double factor, int32_t* quantized
) noexcept nogil:
    """Write the quantized targets of one output, and return their weighted sum."""
    cdef const Rows* rows = &node.problem.rows
    cdef const double* target = rows.target + output * rows.stride + node.start
    cdef Scale scale = output_scale(node, output)
    cdef Py_ssize_t start = node.start, count = node.count, i
    cdef int32_t total = 0
    for i in range(count):
        quantized[i] = <int32_t>round_to_int((scaled_target(&scale, target[i]) - centre) * factor)
        total += quantized[i] * <int32_t>repeats_of(rows, start + i)
    return total


cdef inline double quantization_factor(const Node* node) noexcept nogil:
    """Return the largest factor with which the node's centred targets fit in an entry."""
    cdef int bits = 31 - node.filter.quantized_shift - node.problem.weights.repeat_bits
    return (power_of_two(bits) - 1) / node.targets.reach


cdef inline void set_error_bound(Node* node, double factor) noexcept nogil:
    """Set the filter's unit and error, for targets that were quantized by `factor`."""
    node.filter.unit = node.weight / (factor * factor)
    # The square root of a gain is a seminorm of the targets, so it moves by no more than they do:
    # half a quantization step, plus half a step of the exact stats.
    node.filter.root_slack = (0.51 + 0.5 * factor) * sqrt(node.problem.rows.n_outputs)
    node.filter.slack = 0


cdef inline void make_entries(
    const Node* node, const uint32_t* quantized, int32_t marked, uint32_t* target, int side
) noexcept nogil:
    """Write each row's entry. If `marked` is not -1, that label becomes 1 and all others 0."""
    cdef const double* weight = node.problem.rows.weight + node.start
    cdef int shift = node.filter.quantized_shift, repeat_bits = node.problem.weights.repeat_bits
    cdef Ints entries, numbers
    cdef int32_t count = node.count, start = 0
    cdef Mask live
    while start < count:
        live = first_lanes(count - start)
        entries = load(quantized + start, live)
        if marked >= 0:
            entries = blend(equal(entries, marked), broadcast(1), broadcast(0))
        if repeat_bits:
            entries = <Ints>(<UInts>entries << repeat_bits) | load_as_ints(weight + start, live)
        numbers = (lane_indices() + broadcast(start)) << 1 | broadcast(side)
        store(target + start, <Ints>(<UInts>entries << shift) | numbers, live)
        start += LANES


cdef inline void prepare_quantized_targets(Node* node, uint32_t* entries, int side) noexcept nogil:
    """Prepare the filter and the entries of a regression node with one output."""
    cdef GainFilter* gain_filter = &node.filter
    gain_filter.kind = QUANTIZED_SUMS
    if not gain_filter.keeps_quantized:
        gain_filter.centre, gain_filter.factor = node.targets.means[0], quantization_factor(node)
    node.presorted.quantized_totals[0] = quantize_targets(
        node, 0, gain_filter.centre, gain_filter.factor, <int32_t*>entries
    )
    gain_filter.shares[0] = node.presorted.quantized_totals[0] / node.weight
    set_error_bound(node, gain_filter.factor)
    # Quantized targets that are kept from the parent are not centred on this node's mean, so the
    # sums are larger and float32 rounds them more.
    gain_filter.root_slack += 2.0**-21 * fabs(gain_filter.shares[0]) * sqrt(node.weight)
    make_entries(node, entries, -1, entries, side)


cdef inline int32_t* quantized_output(const Node* node, int32_t output) noexcept nogil:
    return <int32_t*>(node.problem.rows.spare + output * node.problem.rows.stride + node.start)


cdef void prepare_quantized_outputs(Node* node) noexcept nogil:
    """Write several outputs' quantized targets to `rows.spare`, as an entry holds only one."""
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* label
    cdef int32_t* quantized
    cdef int32_t output, i
    cdef uint32_t last
    node.filter.kind = QUANTIZED_OUTPUTS
    for output in range(rows.n_outputs):
        quantized = quantized_output(node, output)
        if not rows.has_labels:
            node.presorted.quantized_totals[output] = quantize_targets(
                node, output, node.targets.means[output], quantization_factor(node), quantized
            )
            continue
        label = rows.label + output * rows.stride + node.start
        last = node.classes.labels[node.by_class.ends[output] - 1]
        node.presorted.quantized_totals[output] = <int32_t>node.by_class.weights[last]
        for i in range(node.count):
            quantized[i] = label[i] == last
    if not rows.has_labels:
        set_error_bound(node, quantization_factor(node))
    else:
        node.filter.unit = 2.0 * node.count
        node.filter.root_slack = 2.0**-21 * sqrt(<double>node.count * rows.n_outputs)


cdef inline void prepare_quantized_labels(
    Node* node, uint32_t* entries, int side, bint as_labels
) noexcept nogil:
    """Prepare the filter and entries for classes. Two become 0 and 1, unless `as_labels`."""
    cdef const uint32_t* label = node.problem.rows.label + node.start
    cdef int32_t second = node.classes.labels[1]
    cdef int32_t i
    if node.classes.count == 2 and node.problem.criterion.kind == GINI and not as_labels:
        # Gini is twice the squared error of the targets 0 and 1.
        make_entries(node, label, second, entries, side)
        node.filter.kind = QUANTIZED_SUMS
        node.presorted.quantized_totals[0] = <int32_t>node.by_class.weights[second]
        node.filter.shares[0] = node.by_class.weights[second] / node.weight
        node.filter.unit = 2.0 * node.weight
    else:
        make_entries(node, label, -1, entries, side)
        for i in range(min(node.classes.count, MAX_QUANTIZED_CLASSES)):  # more are only paired
            node.filter.shares[i] = node.by_class.weights[node.classes.labels[i]] / node.weight
        node.filter.kind = QUANTIZED_CLASSES
        node.filter.unit = node.weight
    node.filter.root_slack = 2.0**-21 * sqrt(node.weight)  # counts are rounded to float32
    node.filter.slack = 0
    if node.problem.criterion.kind == ENTROPY:
        node.filter.unit = 1
        node.filter.root_slack = 0
        node.filter.slack = 2.0**-18 * node.weight


cdef inline Mask leave_enough_rows(const Node* node, Ints n_passed) noexcept nogil:
    """Return the lanes whose cut leaves at least `min_leaf` rows on each side."""
    cdef int32_t min_leaf = node.problem.limits.min_leaf
    cdef Ints spare_before = n_passed - broadcast(min_leaf)
    cdef Ints spare_after = broadcast(node.count - min_leaf) - n_passed
    return ~negative(spare_before | spare_after)


cdef inline void set_cut_weights(const Node* node) noexcept nogil:
    """Write 1 / (rows before * rows after) for each cut, or NaN where a side is too small.

    With sample weights the divisor differs from column to column. Then this writes 1, and the sweep
    divides.
    """
    cdef float* weights = node.problem.rows.cut_weight + node.start
    cdef int32_t count = node.count, min_leaf = node.problem.limits.min_leaf, i
    cdef float* allowed = weights + min_leaf
    cdef int32_t n_allowed = count - 2 * min_leaf + 1, start = 0
    cdef Floats inverse = broadcast_float(1)
    cdef Ints before
    while start < n_allowed:
        before = lane_indices() + broadcast(min_leaf + start)
        if not node.problem.weights.repeat_bits:
            inverse = reciprocal(to_floats(before) * to_floats(broadcast(count) - before))
        store(<uint32_t*>allowed + start, bits_of(inverse), first_lanes(n_allowed - start))
        start += LANES
    # The first and last positions are shared with the neighbouring nodes, which other threads may
    # be filtering. Nothing but this NaN may ever be written there.
    for i in range(min_leaf):
        weights[i] = weights[count - i] = NAN


cdef inline Floats estimate_cuts(
    Floats squares, const float* weights, Ints cuts, Floats peak, Py_ssize_t start,
    FilterResult* result,
) noexcept nogil:
    """Widen the span in `result` to the cuts that reach its floor, and return the new peak.

    `cuts` is odd in the lanes that follow a cut.
    """
    cdef Floats estimates = squares * load_floats(weights + start)
    cdef Mask shortlist
    if result.floor < INFINITY:
        shortlist = odd(cuts) & greater_equal(estimates, <float>result.floor)
        if shortlist:
            result.first = min(result.first, start + first_lane(shortlist))
            result.last = max(result.last, start + bit_length(shortlist) - 1)
    return max_where_odd(cuts, peak, estimates)


cdef inline Ints cuts_among(Ints entries, int32_t n_live) noexcept nogil:
    """Flag the lanes that follow a cut: where a new value starts, or just past the last entry."""
    cdef Ints past_end = lane_indices() - broadcast(n_live)
    return blend_by_sign(past_end, entries, (past_end - broadcast(1)) >> 31)


cdef inline Ints sums_before(Ints values, Ints* carried) noexcept nogil:
    """Return in each lane the sum of all earlier values. `carried` is the running total."""
    cdef Ints sums = prefix_sum(values)
    cdef UInts earlier = <UInts>carried[0]  # lanes past the end of an index may hold anything
    carried[0] = <Ints>(earlier + <UInts>shuffle(sums, broadcast(LANES - 1)))
    return <Ints>(earlier + <UInts>sums - <UInts>values)


cdef inline Floats square_excesses(Ints quantized, Floats expected, Ints* carried) noexcept nogil:
    cdef Floats excess = to_floats(sums_before(quantized, carried)) - expected
    return excess * excess


cdef struct SweepState:
    # What a sweep carries from one vector of entries to the next.
    Ints weight, total
    Ints shift, repeat_bits, repeat_mask  # what unpacks an entry
    Floats whole, mean  # the node's weight, and its mean quantized target


cdef inline SweepState start_sweep_state(
    const Node* node, PrefixSums passed, bint repeated
) noexcept nogil:
    cdef SweepState state
    state.weight = broadcast(passed.weight) if repeated else broadcast(passed.rows) + lane_indices()
    state.total = broadcast(passed.total)
    state.shift = broadcast(node.filter.quantized_shift)
    state.repeat_bits = broadcast(node.problem.weights.repeat_bits)
    state.repeat_mask = broadcast((1 << node.problem.weights.repeat_bits) - 1)
    state.whole = broadcast_float(node.weight)
    state.mean = broadcast_float(node.filter.shares[0])
    return state


cdef inline PrefixSums stop_sweep_state(
    const SweepState* state, int32_t n_rows, bint repeated
) noexcept nogil:
    return PrefixSums(
        n_rows, last_lane(state.weight) if repeated else n_rows, last_lane(state.total)
    )


cdef inline Floats running_weight(
    SweepState* state, Ints* quantized, Ints* repeats, bint repeated
) noexcept nogil:
    """Return the weight before each lane. If `repeated`, move the repeats out of `quantized`."""
    if repeated:
        repeats[0] = quantized[0] & state.repeat_mask
        quantized[0] >>= state.repeat_bits
        return to_floats(sums_before(repeats[0], &state.weight))
    state.weight += broadcast(LANES)
    return to_floats(state.weight - broadcast(LANES))


cdef inline Floats sum_squares(SweepState* state, Ints entries, bint repeated) noexcept nogil:
    """Return the squared excess before each entry; if `repeated`, over the sides' weights."""
    cdef Ints quantized = entries >> state.shift, repeats = broadcast(1)
    cdef Floats weight_before = running_weight(state, &quantized, &repeats, repeated)
    cdef Floats expected = weight_before * state.mean
    cdef Floats squares = square_excesses(quantized * repeats, expected, &state.total)
    if repeated:
        return squares * reciprocal(weight_before * (state.whole - weight_before))
    return squares


cdef inline void sweep_sums(
    SweepState* state, const float* weights, const SortedIndex* sorted_index, FilterResult* result,
    bint repeated,
) noexcept nogil:
    cdef Floats peak = broadcast_float(-1), squares
    cdef const uint32_t* first = sorted_index.entries
    cdef Py_ssize_t start = 0, length = sorted_index.length
    cdef Ints entries
    while length - start >= LANES:
        entries = load(first + start, ALL_LANES)
        squares = sum_squares(state, entries, repeated)
        peak = estimate_cuts(squares, weights, entries, peak, start, result)
        start += LANES
    entries = load(first + start, first_lanes(length - start))
    squares = sum_squares(state, entries, repeated)
    peak = estimate_cuts(squares, weights, cuts_among(entries, length - start), peak, start, result)
    result.peak = max(result.peak, reduce_max(peak))


cdef inline PrefixSums sweep_sums_as(
    const Node* node, const SortedIndex* sorted_index, PrefixSums passed, FilterResult* result,
    Switch _repeated,
) noexcept nogil:
    cdef const float* weights = node.problem.rows.cut_weight + node.start + passed.rows
    cdef SweepState state = start_sweep_state(node, passed, Switch is On)
    cdef FilterResult found = result[0]  # a local copy, which stays in registers
    sweep_sums(&state, weights, sorted_index, &found, Switch is On)
    result[0] = found
    return stop_sweep_state(&state, passed.rows + sorted_index.length, Switch is On)


cdef inline PrefixSums sweep_quantized_sums(
    const Node* node, const SortedIndex* sorted_index, PrefixSums passed, FilterResult* result
) noexcept nogil:
    """Estimate each cut of a sorted index, for one target or two classes.

    `passed` sums the rows that come before the index. Return it with the index's rows added.
    """
    if node.problem.weights.repeat_bits:
        return sweep_sums_as(node, sorted_index, passed, result, ON)
    return sweep_sums_as(node, sorted_index, passed, result, OFF)


cdef void sweep_quantized_outputs(
    const Node* node, const SortedIndex* sorted_index, int32_t n_passed, int32_t* passed,
    FilterResult* result,
) noexcept nogil:
    """Estimate each cut of a sorted index, for several outputs.

    `passed` has each output's sum over the `n_passed` rows that come before the index. The index's
    rows are added to it.
    """
    cdef const float* weights = node.problem.rows.cut_weight + node.start + n_passed
    cdef Ints positions = lane_indices() + broadcast(n_passed), entries, numbers, quantized, carried
    cdef Floats peak = broadcast_float(-1), shares, squares
    cdef int32_t start = 0, output
    cdef Mask live
    while start <= sorted_index.length:
        live = first_lanes(sorted_index.length - start)
        entries = load(sorted_index.entries + start, live)
        numbers = (entries >> 1) & broadcast(number_mask_of(node))
        shares = to_floats(positions) * <float>(1.0 / node.count)
        squares = broadcast_float(0)
        for output in range(node.problem.rows.n_outputs):
            quantized = table_lookup(<uint32_t*>quantized_output(node, output), node.count, numbers)
            carried = broadcast(passed[output])
            squares += square_excesses(
                blend(live, quantized, broadcast(0)),
                shares * <float>node.presorted.quantized_totals[output],
                &carried,
            )
            passed[output] = last_lane(carried)
        entries = cuts_among(entries, sorted_index.length - start)
        peak = estimate_cuts(squares, weights, entries, peak, start, result)
        positions += broadcast(LANES)
        start += LANES
    result.peak = max(result.peak, reduce_max(peak))

# The gain filter of the subset search. It estimates the gains of all cuts of a small node, a vector
# of cuts at a time, by counting bits in their sets of rows.
#
# Provides: filters_subsets, most_small_rows, filter_subsets, exclude_undrawn
# Uses: simd/operations, util/numbers, data/columns, data/rows, criteria/stats, criteria/criteria,
#     state/state, state/node_stats, split/presorted/quantized_filter,
#     split/presorted/poisson_filter, split/presorted/medians, split/subsets/subsets

cdef enum:
    ENTROPY_BITS = 22  # fraction bits of x log2(x) in fixed point, so that x = 31 fits an int32
    TABLE_BITS = 3
    TABLE_SIZE = 1 << TABLE_BITS

cdef uint32_t small_xlogx[MAX_SMALL_ROWS + 1 + PADDING]
for _count in range(1, MAX_SMALL_ROWS + 1):
    small_xlogx[_count] = round(_count * log2(_count) * (1 << ENTROPY_BITS))


cdef struct TargetGap:
    # The range from one row's target up to the next. The balance of a set of rows there is the
    # weight of those below the gap, less the weight of those above.
    int32_t shift  # moves the row's bit to the sign bit
    float step  # twice the row's weight
    float width
    float lowest, highest  # the lesser and the greater of 0 and the node's balance


cdef struct RowSets:
    int32_t count
    # In classification: the rows of each class, and its share of the node's weight.
    int32_t sets[MAX_SMALL_ROWS]
    float shares[MAX_SMALL_ROWS]
    # In regression: groups of TABLE_BITS adjacent bits. Each has the position of its lowest bit,
    # and a table of the quantized total of each of its subsets.
    int32_t shifts[MAX_SMALL_ROWS]
    uint32_t tables[MAX_SMALL_ROWS * TABLE_SIZE + PADDING]
    TargetGap gaps[MAX_SMALL_ROWS]  # under absolute error, in place of those


cdef inline bint filters_subsets(const Problem* problem) noexcept nogil:
    return problem.weights.can_quantize and problem.rows.n_outputs == 1


cdef int32_t most_small_rows(const Problem* problem) noexcept nogil:
    """Return the most rows that a node may have to use the subset search; 0 if none may."""
    if (
        problem.limits.monotonic != NULL
        or problem.random_cuts
        or problem.surrogates
        or problem.mode == GATHER_SPARSE
        or (problem.oblique.enabled and problem.mode != GATHER_RANKS)
        or not problem.criterion.traits.has_subset_search
    ):
        # The search tries only one of the cuts that divide the rows in the same way. In these
        # cases such cuts may not be interchangeable.
        return 0
    if filters_subsets(problem):
        return min(MAX_SMALL_ROWS, 4 + 2 * LANES)  # with narrow vectors it pays only for fewer rows
    return MAX_UNFILTERED_ROWS if problem.limits.max_columns == problem.n_columns else 0


cdef inline void make_total_tables(
    const Node* node, const int32_t* quantized, RowSets* row_sets
) noexcept nogil:
    """Fill the tables of `row_sets`. A row counts in the first of its bits."""
    cdef const Rows* rows = &node.problem.rows
    cdef uint32_t unused = node.subsets.members & node.subsets.firsts, bits
    cdef int32_t by_bit[32 + TABLE_BITS]
    cdef int32_t count = 0, shift, part, bit, i
    cdef Ints subsets, totals
    for i in range(node.count):
        bits = rows.entry[node.start + i]
        by_bit[bit_length(bits & -bits) - 1] = quantized[i] * repeats_of(rows, node.start + i)
    while unused:
        shift = row_sets.shifts[count] = bit_length(unused & -unused) - 1
        for part in range((TABLE_SIZE + LANES - 1) // LANES):
            subsets = (lane_indices() + broadcast(part * LANES)) & broadcast(unused >> shift)
            totals = broadcast(0)
            for bit in range(TABLE_BITS):
                totals = add_where_any(totals, by_bit[shift + bit], subsets, 1 << bit)
            store(row_sets.tables + count * TABLE_SIZE + part * LANES, totals, ALL_LANES)
        unused &= ~(<uint32_t>(TABLE_SIZE - 1) << shift)
        count += 1
    row_sets.count = count


cdef inline void list_gaps(Node* node, RowSets* row_sets) noexcept nogil:
    """Do what `make_row_sets` does, under absolute error."""
    cdef const Rows* rows = &node.problem.rows
    cdef const double* targets = ranked_output(node, <const Sum*>node.stats, 0).targets
    cdef float balance = -node.weight, step
    cdef Py_ssize_t row, i
    row_sets.count = node.count - 1
    for i in range(row_sets.count):
        row = node.start + rows.order[node.start + i]
        step = 2 * repeats_of(rows, row)
        balance += step
        row_sets.gaps[i] = TargetGap(
            32 - bit_length(rows.entry[row]), step, targets[i + 2] - targets[i + 1],
            min(balance, 0), max(balance, 0),
        )
    node.filter.unit, node.filter.root_slack = 1, 0
    node.filter.slack = 2.0**-48 * node.weight * node.targets.reach  # the rounding of exact losses


cdef inline void make_row_sets(ThreadScratch* thread, Node* node, RowSets* row_sets) noexcept nogil:
    """Fill `row_sets` for a node, and set the unit and the error of its filter."""
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* bits = rows.entry + node.start
    cdef uint32_t* by_class = thread.class_sets
    cdef int32_t quantized[MAX_SMALL_ROWS]
    cdef int32_t i, label, total
    cdef double factor
    if node.problem.criterion.traits.uses_medians:
        list_gaps(node, row_sets)
        return
    if node.problem.criterion.traits.uses_counts:
        quantize_counts(node, quantized)
        make_total_tables(node, quantized, row_sets)
        return
    if not rows.has_labels:
        factor = quantization_factor(node)
        total = quantize_targets(node, 0, node.targets.means[0], factor, quantized)
        node.filter.shares[0] = total / node.weight
        set_error_bound(node, factor)
        make_total_tables(node, quantized, row_sets)
        return

    row_sets.count = node.classes.count
    for i in range(row_sets.count):
        by_class[node.classes.labels[i]] = 0
    for i in range(node.count):
        by_class[rows.label[node.start + i]] |= bits[i]
    for i in range(row_sets.count):
        label = node.classes.labels[i]
        row_sets.sets[i] = by_class[label]
        row_sets.shares[i] = node.by_class.weights[label] / node.weight
    node.filter.unit = node.weight if node.problem.criterion.kind == GINI else 2.0**-ENTROPY_BITS
    node.filter.root_slack = 2.0**-16
    node.filter.slack = 0 if node.problem.criterion.kind == GINI else 4 * MAX_SMALL_ROWS


cdef inline Ints split_xlogx(Ints sets, Ints whole) noexcept nogil:
    """Return x log2(x) of the rows of `whole` on each side of each cut, summed over the sides."""
    cdef Ints passed = popcount_lanes(sets & whole), ahead = popcount_lanes(whole) - passed
    return (
        table_lookup(small_xlogx, MAX_SMALL_ROWS + 1, passed)
        + table_lookup(small_xlogx, MAX_SMALL_ROWS + 1, ahead)
    )


cdef inline Floats estimate_median_gains(
    const RowSets* row_sets, Ints sets, Floats n_passed
) noexcept nogil:
    """Return the gains under absolute error, as sums of terms that are not negative.

    A gap adds to a set's loss its width times the lesser of the weights below and above it, which
    is (weight - |balance|) / 2. So if the node's balance is D and one side's is d, a cut gains the
    width times (|d| + |D - d| - |D|) / 2. That is how far d lies outside the range from 0 to D.
    """
    cdef Floats balance = -n_passed, gains = broadcast_float(0), outside
    cdef const TargetGap* gap
    cdef Ints is_passed
    cdef int32_t i
    for i in range(row_sets.count):
        gap = &row_sets.gaps[i]
        is_passed = <Ints>(<UInts>sets << <UInts>broadcast(gap.shift)) >> 31
        balance += floats_of(bits_of(broadcast_float(gap.step)) & is_passed)
        outside = max_floats(gap.lowest - balance, balance - gap.highest)
        outside = max_floats(broadcast_float(0), outside)
        gains = multiply_add(outside, broadcast_float(gap.width), gains)
    return gains


cdef inline Floats estimate_subsets(
    const Node* node, const RowSets* row_sets, Ints sets, uint32_t members
) noexcept nogil:
    cdef Floats n_passed = to_floats(popcount_lanes(sets)), squares = broadcast_float(0), excess
    cdef Ints total = broadcast(0)
    cdef int32_t i
    if node.problem.criterion.kind == ENTROPY:
        total = broadcast(<int32_t>(node.loss / node.filter.unit))
        total -= split_xlogx(sets, broadcast(members))
        for i in range(row_sets.count):
            total += split_xlogx(sets, broadcast(row_sets.sets[i]))
        return to_floats(blend(negative(total), broadcast(0), total))
    if node.problem.criterion.kind == ABSOLUTE_ERROR:
        return estimate_median_gains(row_sets, sets, n_passed)
    if node.problem.criterion.kind == GINI:
        for i in range(row_sets.count):
            excess = to_floats(popcount_lanes(sets & broadcast(row_sets.sets[i])))
            excess -= n_passed * row_sets.shares[i]
            squares += excess * excess
    else:
        for i in range(row_sets.count):
            total += table_lookup(
                row_sets.tables + i * TABLE_SIZE, TABLE_SIZE,
                sets >> broadcast(row_sets.shifts[i]) & broadcast(TABLE_SIZE - 1),
            )
        excess = to_floats(total) - n_passed * node.filter.shares[0]
        squares = excess * excess
        if node.problem.criterion.kind == POISSON:
            squares *= poisson_ratio(node, n_passed, total, excess)
    return squares * reciprocal(n_passed * (<float>node.weight - n_passed))


cdef inline double filter_subsets(
    ThreadScratch* thread, Node* node, Subsets subsets, float* estimates
) noexcept nogil:
    """Write each cut's estimate, or -1 or NaN if it is not allowed. Return the highest."""
    cdef Floats disallowed = broadcast_float(-1), peak = disallowed, block
    cdef int32_t start = 0
    cdef Ints sets, n_passed
    cdef Mask allowed
    cdef bint has_limit = node.problem.limits.min_leaf > 1
    cdef RowSets row_sets
    cdef bint filtered = filters_subsets(node.problem)
    if filtered:
        make_row_sets(thread, node, &row_sets)
    while start < subsets.count:
        sets = load(subsets.sets + start, ALL_LANES) & broadcast(subsets.members)
        block = broadcast_float(0)
        if filtered:
            block = estimate_subsets(node, &row_sets, sets, subsets.members)
        if has_limit or subsets.count - start < LANES:
            n_passed = popcount_lanes(sets & broadcast(node.subsets.firsts))
            allowed = first_lanes(subsets.count - start) & leave_enough_rows(node, n_passed)
            block = masked_max(allowed, disallowed, block)
        store_floats(estimates + start, block)
        peak = max_floats(peak, block)
        start += LANES
    return reduce_max(peak)


cdef double exclude_undrawn(const Node* node, Subsets subsets, float* estimates) noexcept nogil:
    """Set the estimates of the columns that are not drawn to -1, and return the new peak."""
    cdef float peak = -1
    cdef int32_t i
    for i in range(subsets.count):
        estimates[i] = estimates[i] if is_drawn(node, subsets.tags[i] >> 2) else -1
        peak = max(peak, estimates[i])
    return peak

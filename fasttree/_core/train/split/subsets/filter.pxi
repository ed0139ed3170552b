# Estimates for all the cuts of a small node, a vector at a time.

cdef enum:
    ENTROPY_BITS = 22  # of fixed-point precision, which 31 log 31 leaves room for

cdef uint32_t small_xlogx[MAX_SMALL_ROWS + 1 + PADDING]
for _count in range(1, MAX_SMALL_ROWS + 1):
    small_xlogx[_count] = round(_count * log2(_count) * (1 << ENTROPY_BITS))


cdef struct Members:
    # Sets of rows that count alike: in regression single rows, with a payload; else classes.
    int32_t sets[MAX_SMALL_ROWS]
    int32_t payloads[MAX_SMALL_ROWS]
    float shares[MAX_SMALL_ROWS]
    int32_t count


cdef inline bint screens_subsets(const Problem* problem) noexcept nogil:
    return problem.payloads and problem.rows.n_outputs == 1 and problem.criterion.kind != POISSON


cdef int32_t most_small_rows(const Problem* problem) noexcept nogil:
    """Return the size up to which a problem's nodes can be searched by subsets."""
    if (
        problem.monotonic != NULL
        or problem.random_cuts
        or problem.surrogates
        or problem.stored != NULL
        or (problem.numbers != NULL and problem.ranks == NULL)
        or problem.criterion.kind in (ABSOLUTE_ERROR, NEWTON)
    ):
        return 0  # there, two columns that part the rows alike may not be alike
    if screens_subsets(problem):
        return min(MAX_SMALL_ROWS, 4 + 2 * LANES)  # narrow vectors repay fewer
    return MAX_UNSCREENED_ROWS if problem.limits.max_columns == problem.n_columns else 0


cdef inline void gather_members(Worker* worker, Node* node, Members* alike) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* bits = rows.entry + node.start
    cdef uint32_t* by_class = <uint32_t*>worker.class_sums
    cdef int32_t i, label, total
    cdef double factor
    if rows.label == NULL:
        alike.count = node.count
        factor = payload_factor(node)
        total = round_targets(node, 0, node.means[0], factor, alike.payloads)
        node.screen.shares[0] = total / node.weight
        gauge_targets(node, factor)
        for i in range(node.count):
            alike.sets[i] = bits[i]
            alike.payloads[i] *= repeats_of(rows, node.start + i)
        return

    alike.count = node.classes.count
    for i in range(alike.count):
        by_class[node.classes.labels[i]] = 0
    for i in range(node.count):
        by_class[rows.label[node.start + i]] |= bits[i]
    for i in range(alike.count):
        label = node.classes.labels[i]
        alike.sets[i] = by_class[label]
        alike.shares[i] = node.class_weights[label] / node.weight
    node.screen.unit = node.weight if node.problem.criterion.kind == GINI else 2.0**-ENTROPY_BITS
    node.screen.root_slack = 2.0**-16
    node.screen.slack = 0 if node.problem.criterion.kind == GINI else 4 * MAX_SMALL_ROWS


cdef inline Ints split_xlogx(Ints sets, Ints whole) noexcept nogil:
    cdef Ints passed = count_ones(sets & whole), ahead = count_ones(whole) - passed
    return (
        look_up(small_xlogx, MAX_SMALL_ROWS + 1, passed)
        + look_up(small_xlogx, MAX_SMALL_ROWS + 1, ahead)
    )


cdef inline Floats estimate_subsets(
    const Node* node, const Members* alike, Ints sets, uint32_t members
) noexcept nogil:
    cdef Floats n_passed = to_floats(count_ones(sets)), squares = spread_float(0), excess
    cdef Ints total = spread(0)
    cdef int32_t i
    if node.problem.criterion.kind == ENTROPY:
        total = spread(<int32_t>(node.loss / node.screen.unit)) - split_xlogx(sets, spread(members))
        for i in range(alike.count):
            total += split_xlogx(sets, spread(alike.sets[i]))
        return to_floats(choose(negative(total), spread(0), total))
    if node.problem.criterion.kind == GINI:
        for i in range(alike.count):
            excess = to_floats(count_ones(sets & spread(alike.sets[i])))
            excess -= n_passed * alike.shares[i]
            squares += excess * excess
    else:
        for i in range(alike.count):
            total += choose(overlap(sets, alike.sets[i]), spread(alike.payloads[i]), spread(0))
        excess = to_floats(total) - n_passed * node.screen.shares[0]
        squares = excess * excess
    return squares * reciprocal(n_passed * (<float>node.weight - n_passed))


cdef inline double screen_subsets(
    Worker* worker, Node* node, Subsets subsets, float* estimates
) noexcept nogil:
    """Write each cut's estimate, or -1 if it is not allowed. Return the highest."""
    cdef Floats barred = spread_float(-1), peak = barred, rated
    cdef int32_t start = 0
    cdef Ints sets
    cdef Members alike
    cdef bint screened = screens_subsets(node.problem)
    if screened:
        gather_members(worker, node, &alike)
    while start < subsets.count:
        sets = load(subsets.sets + start, ALL_LANES) & spread(subsets.members)
        rated = raise_where(
            first_lanes(subsets.count - start)
            & leave_enough_rows(node, count_ones(sets & spread(node.firsts))),
            barred,
            estimate_subsets(node, &alike, sets, subsets.members) if screened else spread_float(0),
        )
        store_floats(estimates + start, rated)
        peak = raise_where(ALL_LANES, peak, rated)
        start += LANES
    return highest(peak)


cdef double bar_undrawn(const Node* node, Subsets subsets, float* estimates) noexcept nogil:
    """Leave only the cuts of the drawn columns, and return their peak."""
    cdef float peak = -1
    cdef int32_t i
    for i in range(subsets.count):
        estimates[i] = estimates[i] if is_drawn(node, subsets.tags[i] >> 2) else -1
        peak = max(peak, estimates[i])
    return peak

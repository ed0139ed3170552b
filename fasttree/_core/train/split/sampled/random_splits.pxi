# The search of extremely randomized trees: one random cut of each drawn column. It reads the values
# of the node's rows, and sorts nothing. It takes the columns in batches, with a lane for each.
#
# Provides: search_values
# Uses: simd/operations, util/numbers, util/switches, util/memory, data/table, data/row_major,
#     data/sorted_index, criteria/scales, criteria/stats, criteria/criteria, state/splits,
#     state/state, split/choice, split/presorted/thresholds, split/sampled/values,
#     split/sampled/lane_sums

cdef inline bint has_lane_gains(const Problem* problem) noexcept nogil:
    return (
        problem.criterion.kind in (GINI, SQUARED_ERROR)
        and problem.rows.n_outputs == 1
        and problem.limits.monotonic == NULL
    )


cdef inline void raise_lane_gains(
    const Node* node, const Cell* whole, const int64_t* sums, double* gains, int n_lanes
) noexcept nogil:
    """Raise each lane's gain to that of its sums, if the limits allow that cut.

    The arithmetic is that of `split_gain`, step for step, in loops that vectorise.
    """
    cdef double weights[2][MAX_WIDE_LANES]  # by side
    cdef double terms[2][MAX_WIDE_LANES]  # as in `ClassMix`, or in regression the totals
    cdef int64_t rows[MAX_WIDE_LANES]
    cdef double min_rows = node.problem.limits.min_leaf, max_rows = node.count - min_rows
    cdef double min_weight = node.limits.min_weight, loss = node.loss, weight, n_rows, gain
    cdef Scale scale = node.scale
    cdef Cell cells[2]
    cdef Py_ssize_t which, side, lane, n
    cdef bint allowed
    for lane in range(n_lanes):
        weights[0][lane] = weights[1][lane] = terms[0][lane] = terms[1][lane] = rows[lane] = 0
    for n in range(node.classes.count):
        which = nth_cell(whole, node.classes, n)
        for lane in range(n_lanes):
            read_cell(sums, which, lane, &cells[0])
            cells[1] = whole[which]
            add_cell(&cells[1], &cells[0], -1)
            rows[lane] += cells[0].rows
            for side in range(2):
                if Cell is Count or Cell is Sum:
                    weight = half_to_double(<uint64_t>cells[side].rows >> 32)
                else:
                    weight = weight_of(&cells[side], &scale)
                if Cell is Sum:
                    terms[side][lane] = to_double(cells[side].total)
                elif Cell is WeightedSum:
                    terms[side][lane] = total_of(&cells[side], &scale)
                else:
                    terms[side][lane] += weight * weights[side][lane]
                weights[side][lane] += weight
    for lane in range(n_lanes):
        if Cell is Sum or Cell is WeightedSum:
            gain = squared_error_gain(
                weights[0][lane], terms[0][lane], weights[1][lane], terms[1][lane]
            )
        else:
            gain = 2 * terms[0][lane] / weights[0][lane] + 2 * terms[1][lane] / weights[1][lane]
            gain = max(0.0, loss - gain)
        n_rows = half_to_double(rows[lane])
        allowed = (min_rows <= n_rows) & (n_rows <= max_rows) & (gain > gains[lane])
        allowed &= min(weights[0][lane], weights[1][lane]) >= min_weight
        gains[lane] = gain if allowed else gains[lane]


cdef inline void add_missing_to_lanes(
    const Node* node, const Cell* whole, const int64_t* sums, const int64_t* known_sums,
    int64_t* with_missing, int n_lanes,
) noexcept nogil:
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), first, word, at, n
    for n in range(node.classes.count):
        first = nth_cell(whole, node.classes, n) * n_words
        for word in range(first, first + n_words):
            for at in range(word * MAX_WIDE_LANES, word * MAX_WIDE_LANES + n_lanes):
                with_missing[at] = sums[at] + ((<const int64_t*>whole)[word] - known_sums[at])


cdef inline int32_t find_best_lane(
    const Node* node, const double* gains, const int32_t* columns, int32_t count, int n_lanes
) noexcept nogil:
    """Return the one lane that `keep_if_best` would prefer to the others, or -1 if none can win."""
    cdef uint32_t priorities[2 * MAX_WIDE_LANES]
    cdef double top = -1, step = node.search.step
    cdef int32_t best = -1, start = 0, lane
    for lane in range(n_lanes):
        top = max(top, gains[lane] if lane < count else -1)
    if top < node.best.floor:
        return -1
    while start < n_lanes:
        store(
            priorities + start,
            column_priorities(node, load(<const uint32_t*>columns + start, ALL_LANES)), ALL_LANES,
        )
        start += LANES
    top = round_gain(node, top)
    for lane in range(n_lanes):
        best = max(
            best,
            <int32_t>(priorities[lane] * MAX_WIDE_LANES + lane)
            | ((lane < count) & (gains[lane] >= 0) & (gains[lane] / step + 0.5 >= top)) - 1,
        )
    return best % MAX_WIDE_LANES


cdef inline bint draw_thresholds(
    Node* node, const int32_t* columns, int32_t count, const Ranges* ranges, double* thresholds,
    int n_lanes,
) noexcept nogil:
    """Write each lane's threshold, and note the constant columns. Return whether any has a NaN."""
    cdef double shares[MAX_WIDE_LANES]
    cdef int64_t any_missing = 0, any_uncut = 0
    cdef uint64_t is_constant
    cdef Py_ssize_t lane
    for lane in range(n_lanes):
        shares[lane] = draw_share(node, columns[min(lane, count - 1)])
    for lane in range(n_lanes):
        thresholds[lane] = threshold_at(shares[lane], ranges.lowest[lane], ranges.highest[lane])
        any_missing |= ranges.sums[lane] != ranges.sums[lane]
        any_uncut |= (thresholds[lane] == INFINITY) & (lane < count)
    for lane in range(count if any_uncut else 0):
        is_constant = ranges.lowest[lane] > ranges.highest[lane]  # no value is known
        is_constant |= (thresholds[lane] == INFINITY) & (ranges.sums[lane] == ranges.sums[lane])
        node.limits.constant[columns[lane] >> 6] |= is_constant << (columns[lane] & 63)
    return any_missing != 0


cdef void search_lanes(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t count,
    int64_t* sums, bint by_column, Switch is_wide,
) noexcept nogil:
    """Try one random cut of each column of a batch. `sums` has room for three sets of sums."""
    cdef int n_lanes = count_batch_lanes(Switch is On)
    cdef Py_ssize_t size = node.problem.layout.n_bytes // sizeof(int64_t) * MAX_WIDE_LANES
    cdef const RowMajorValues* values = node.problem.sampled.values
    cdef double* gathered = <double*>thread.gathered
    cdef int64_t* known_sums = sums + size
    cdef const Cell* whole = <const Cell*>node.stats
    cdef Cell* missing = <Cell*>thread.missing_stats
    cdef Cell* known = <Cell*>thread.known_stats
    cdef double thresholds[MAX_WIDE_LANES]
    cdef double gains[MAX_WIDE_LANES]
    cdef int32_t first = 0, end = count, which, lane
    cdef const double* limits
    cdef bint any_missing
    cdef Ranges ranges
    cdef SplitCandidate cut
    if not by_column:
        gather_values(values, node, columns, count, gathered, &ranges, is_wide)
    elif values.is_float32:
        gather_by_column(<const float*>values.data, node, columns, count, gathered, &ranges)
    else:
        gather_by_column(<const double*>values.data, node, columns, count, gathered, &ranges)
    any_missing = draw_thresholds(node, columns, count, &ranges, thresholds, n_lanes)
    for which in range(1 + any_missing):  # the rows that pass, and then all that have a value
        limits = &ranges.highest[0] if which else &thresholds[0]
        if by_column:
            sum_by_column(node, whole, gathered, count, limits, sums + which * size)
        else:
            sum_lanes(node, whole, gathered, limits, sums + which * size, is_wide)

    if count > 1 and has_lane_gains(node.problem):
        for lane in range(n_lanes):
            gains[lane] = -1
        raise_lane_gains(node, whole, sums, gains, n_lanes)
        if any_missing:
            add_missing_to_lanes(node, whole, sums, known_sums, known_sums + size, n_lanes)
            raise_lane_gains(node, whole, known_sums + size, gains, n_lanes)
        end = find_best_lane(node, gains, columns, count, n_lanes) + 1
        first = max(end - 1, 0)
    cut.kind, cut.stats_on_right, cut.n_missing = GATHERED, False, 0
    for lane in range(first, end):
        cut.column, cut.placed.threshold, cut.source = columns[lane], thresholds[lane], lane
        if any_missing:
            cut.n_missing = node.count - read_lane(node, known_sums, lane, known)
            complement(missing, whole, known, node.classes)
        try_cut(node, passed, read_lane(node, sums, lane, passed), missing, &cut)


cdef struct Nearest:
    # In each lane, the values so far that are nearest to a threshold.
    Doubles below, above


cdef inline void update_nearest(Nearest* nearest, Doubles values, double threshold) noexcept nogil:
    cdef Longs passes = less_equal(values, broadcast_double(threshold))
    nearest.below = max_skip_nan(mask_as_nan(values, ~passes), nearest.below)
    nearest.above = min_skip_nan(mask_as_nan(values, passes), nearest.above)


cdef inline uint8_t side_of_value(double value, double threshold, bint missing_left) noexcept nogil:
    return (value > threshold) if missing_left else not value <= threshold


cdef inline void mark_by_values(Node* node, const Real* table, const double* run) noexcept nogil:
    """Write each row's side of the best cut, and find the cut's margin.

    `run` has the values of its column from `gather_by_column`, or is NULL.
    """
    cdef SplitCandidate* cut = &node.best.cut
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef double threshold = cut.placed.threshold, below = -INFINITY, above = INFINITY, value
    cdef double lanes[2][MAX_WIDE_LANES]
    cdef Nearest nearest = Nearest(broadcast_double(below), broadcast_double(above))
    cdef bint missing_left = cut.missing_left
    cdef Py_ssize_t width = node.problem.n_columns, count = node.count, i
    table += cut.column
    if run == NULL:
        for i in range(count):
            value = table[row_ids[i] * width]
            side[i] = side_of_value(value, threshold, missing_left)
            update_nearest(&nearest, broadcast_double(value), threshold)  # scalars might branch
    else:
        for i in range(count):
            side[i] = side_of_value(run[i], threshold, missing_left)
        for i in range((count + WIDE_LANES - 1) // WIDE_LANES):
            update_nearest(&nearest, load_doubles(run + i * WIDE_LANES), threshold)
    store_doubles(lanes[0], nearest.below)
    store_doubles(lanes[1], nearest.above)
    for i in range(1 if run == NULL else WIDE_LANES):
        below, above = max(below, lanes[0][i]), min(above, lanes[1][i])
    cut.placed = place_between(
        &node.problem.sources[cut.column], below, above if threshold < INFINITY else NAN, threshold
    )
    cut.kind, cut.neighbours[0] = MARKED, NO_ROW


cdef int search_values(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Try one random cut of each column, and write each row's side of the best.

    The node must have no best cut yet. `columns` must rise, and be readable to a whole vector.
    """
    cdef const RowMajorValues* values = node.problem.sampled.values
    cdef int64_t* sums = <int64_t*>allocate(
        &thread.pool, 3 * MAX_WIDE_LANES * node.problem.layout.n_bytes
    )
    cdef int32_t first = 0, count
    cdef bint by_column = suits_columns(node, n_columns)
    cdef const double* run = NULL
    if Cell is Sum:
        write_row_totals(node)
    elif by_column:
        write_second_class(node)
    while first < n_columns:
        count = min(n_columns - first, count_batch_lanes(True))
        if count > WIDE_LANES:
            search_lanes(thread, node, passed, columns + first, count, sums, by_column, ON)
        else:
            search_lanes(thread, node, passed, columns + first, count, sums, by_column, OFF)
        count_work(
            thread, 16 * (<int64_t>node.count * node.problem.rows.n_outputs + node.classes.count)
        )
        first += count
    release(&thread.pool, sums)
    if node.best.rounded_gain == NO_SPLIT:
        return 0
    if by_column:
        run = <const double*>thread.gathered + node.best.cut.source * column_stride(node)
    if values.is_float32:
        mark_by_values(node, <const float*>values.data, run)
    else:
        mark_by_values(node, <const double*>values.data, run)
    return 0

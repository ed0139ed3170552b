# The gain filter for absolute error with one output. It gives each sorted index an upper bound on
# its gains, and does not say where they are reached.
#
# Measure the targets from a point at or near the node's median. If a side predicts t > 0 in place
# of 0, a row with target y saves min(t, 2 max(y, 0) - t), and likewise for t < 0. A cut gains at
# most what its two sides can save, each with its own t.
#
# Each direction of t is divided into bands. In the band from p to q, take the first term of that
# minimum for the rows with y > p, and the second for the others. The sum over a side is then linear
# in t, is at least the true saving, and equals it at p. So within the band the side saves at most
# that sum at q, or what it saves at p, which the band before has covered. The sum at q is the
# band's saving. It has one term for each row, so a sweep keeps it for all bands, one in each lane.
#
# The terms are rounded up to integers. Their sums and differences are then exact, and still bounds.
#
# Provides: prepare_median_filter, bound_median_gains
# Uses: simd/operations, util/numbers, util/sorting, data/sorted_index, data/rows, criteria/scales,
#     state/filters, state/state, state/node_stats, split/presorted/estimates

cdef double MAX_BAND_RATIO = 3  # of a band's outer edge to its inner; the last band may be wider


cdef struct Bands:
    double directions[N_BANDS]  # 1 above the median, and -1 below it
    double inner[N_BANDS]
    double outer[N_BANDS]


cdef inline double scaled_weight(const Node* node, Py_ssize_t number) noexcept nogil:
    cdef const double* weight = node.problem.rows.weight
    return 1 if weight == NULL else weight[node.start + number] * node.scale.weight_unit


cdef inline double target_at_rank(const Node* node, int32_t rank) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef Scale scale = output_scale(node, 0)
    return scaled_target(&scale, rows.target[node.start + rows.order[node.start + rank]])


cdef inline int32_t median_rank(const Node* node) noexcept nogil:
    cdef double below = 0
    cdef int32_t rank = 0
    for rank in range(node.count):
        below += scaled_weight(node, node.problem.rows.order[node.start + rank])
        if 2 * below >= node.weight:
            break
    return rank


cdef void place_bands(const Node* node, int32_t middle, int direction, Bands* bands) noexcept nogil:
    """Choose the bands above the rank `middle` (if `direction` is 1) or below it (-1).

    The first is about as wide as chance moves a side's median. The others grow by a fixed ratio,
    which keeps each bound within a fixed share of the gain. Every edge is a target, so the bounds
    are tight if there are few distinct targets.
    """
    cdef int32_t last = node.count - 1 if direction > 0 else 0, rank = middle, n_later, band
    cdef int32_t n_first = min(<int32_t>(sqrt(node.count) / 2), direction * (last - middle))
    cdef double median = target_at_rank(node, middle), outer = 0, distance
    cdef double wanted = fabs(target_at_rank(node, middle + direction * n_first) - median)
    cdef double farthest = fabs(target_at_rank(node, last) - median)
    for n_later in reversed(range(N_BANDS // 2)):
        band = 2 * n_later + (direction > 0)
        bands.directions[band], bands.inner[band] = direction, outer
        while rank != last:
            distance = fabs(target_at_rank(node, rank + direction) - median)
            if distance > wanted and outer > bands.inner[band] and n_later:
                wanted = outer * min(pow(farthest / outer, 1.0 / n_later), MAX_BAND_RATIO)
                break
            rank, outer = rank + direction, distance
        bands.outer[band] = outer


cdef inline uint32_t* savings_of(const Node* node) noexcept nogil:
    return node.problem.rows.savings + <Py_ssize_t>node.start * N_BANDS


cdef void prepare_median_filter(Node* node) noexcept nogil:
    """Choose the bands, and write each row's term for each of them."""
    cdef const double* targets = node.problem.rows.target + node.start
    cdef int32_t* savings = <int32_t*>savings_of(node)
    cdef Scale scale = output_scale(node, 0)
    cdef int32_t middle = median_rank(node)
    cdef double median = target_at_rank(node, middle), target, weight, distance, saving
    cdef double factors[N_BANDS]
    cdef int32_t totals[N_BANDS]
    cdef Py_ssize_t count = node.count, band, i
    cdef Bands bands
    place_bands(node, middle, 1, &bands)
    place_bands(node, middle, -1, &bands)
    for band in range(N_BANDS):
        # No row saves or loses more than its weight times the outer edge, so no sum overflows.
        factors[band], totals[band] = 2.0**29 / (node.weight * max(bands.outer[band], 1.0)), 0
        node.filter.band_units[band] = (1 + 2.0**-20) / factors[band]  # allows for float32
    for i in range(count):
        target, weight = scaled_target(&scale, targets[i]) - median, scaled_weight(node, i)
        for band in range(N_BANDS):
            distance = max(target * bands.directions[band], 0.0)
            saving = 2 * (bands.outer[band] if distance > bands.inner[band] else distance)
            saving = (saving - bands.outer[band]) * weight * factors[band]
            savings[band] = <int32_t>round_to_int(saving + 0.75)
            totals[band] += savings[band]
        savings += N_BANDS
    node.filter.band_totals = totals
    node.filter.kind, node.filter.trust = MEDIAN_BANDS, 1
    node.filter.slack = 16 * max(node.weight, <double>count)  # exact stats err by a few units a row


cdef double sweep_savings(
    const Node* node, const SortedIndex* sorted_index, int32_t n_passed, int32_t* passed
) noexcept nogil:
    """Return a bound on the gains of the cuts of a sorted index.

    `passed` has each band's saving for the `n_passed` rows before the index, whose rows are added.
    A block of cuts shares one bound, and is so short that chance moves a saving by far more.
    """
    cdef const uint32_t* entries = sorted_index.entries
    cdef const uint32_t* savings = savings_of(node)
    cdef const uint32_t* row_savings
    cdef int32_t number_mask = number_mask_of(node), length = sorted_index.length, start = 0
    cdef int32_t block = <int32_t>(sqrt(node.count) / 3) + 1
    cdef Py_ssize_t first = node.problem.limits.min_leaf - n_passed, position, part
    cdef Py_ssize_t last = node.count - node.problem.limits.min_leaf - n_passed
    # These have an item for each vector of bands.
    cdef Ints sums[N_BANDS]
    cdef Ints most[N_BANDS]  # at any cut of the block
    cdef Ints least[N_BANDS]
    cdef Ints totals
    cdef Floats left, right, units
    cdef float peak = 0
    for part in range(N_BANDS // LANES):
        sums[part] = load(<uint32_t*>passed + part * LANES, ALL_LANES)
    while start < length:
        for part in range(N_BANDS // LANES):  # as if a side were empty, and saved nothing
            most[part] = broadcast(0)
            least[part] = load(<uint32_t*>&node.filter.band_totals[part * LANES], ALL_LANES)
        for position in range(start + 1, min(start + block, length) + 1):
            row_savings = savings + N_BANDS * <size_t>row_number(entries[position - 1], number_mask)
            for part in range(N_BANDS // LANES):
                sums[part] += load(row_savings + part * LANES, ALL_LANES)
            if first <= position <= last and (position == length or entries[position] & NEW_VALUE):
                for part in range(N_BANDS // LANES):
                    most[part] = max_lanes(most[part], sums[part])
                    least[part] = min_lanes(least[part], sums[part])
        left = right = broadcast_float(0)
        for part in range(N_BANDS // LANES):
            units = load_floats(&node.filter.band_units[part * LANES])
            totals = load(<uint32_t*>&node.filter.band_totals[part * LANES], ALL_LANES)
            left = max_floats(left, to_floats(most[part]) * units)
            right = max_floats(right, to_floats(totals - least[part]) * units)
        peak = max(peak, reduce_max(left) + reduce_max(right))
        start += block
    for part in range(N_BANDS // LANES):
        store(<uint32_t*>passed + part * LANES, sums[part], ALL_LANES)
    return peak


cdef double bound_median_gains(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    """Return a bound on the gains of a sorted index, with any missing values on either side."""
    cdef int32_t n_missing = count_missing(node, sorted_index), band
    cdef int32_t passed[N_BANDS]
    memset(passed, 0, sizeof(passed))
    cdef double peak = sweep_savings(node, sorted_index, 0, passed)
    if n_missing == 0:
        return peak
    for band in range(N_BANDS):
        passed[band] = node.filter.band_totals[band] - passed[band]
    return max(peak, sweep_savings(node, sorted_index, n_missing, passed))

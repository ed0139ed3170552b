# The gain filter of the histogram search, for one output under squared error or in boosting.
#
# It bounds the gains of all cuts of a column in one loop that compilers vectorise. The bounds are
# tight, so only the highest go on to the comparison of splits.
#
# Provides: filters_bins, is_too_small, filter_bins
# Uses: util/numbers, data/byte_codes, criteria/stats, criteria/criteria, state/splits, state/state,
#     split/choice

cdef enum:
    MIN_FILTERED_BINS = 8  # fewer bins are quicker to try one by one


cdef inline bint filters_bins(const Node* node, int32_t n_bins) noexcept nogil:
    return (
        MIN_FILTERED_BINS <= n_bins <= N_BYTE_CODES
        and node.problem.criterion.traits.has_histogram_filter
        and node.problem.layout.n_cells == 1
    )


cdef inline double newton_gain_bound(
    const Criterion* criterion, double weight, double total, double other_weight,
    double other_total, double parent_gain,
) noexcept nogil:
    """Return at least `newton_gain`, with one division. It ignores the limit on a step's size."""
    total, other_total = after_l1(criterion, total), after_l1(criterion, other_total)
    weight, other_weight = weight + criterion.l2, other_weight + criterion.l2
    cdef double products = total * total * other_weight + other_total * other_total * weight
    return max(products / (weight * other_weight) * (1 + 1e-12) - parent_gain, 0.0)


cdef inline double bound_bin_gains(
    const Node* node, const Sum* sums, Py_ssize_t count, Sum added, bint newton, double* gains
) noexcept nogil:
    """Write at least the gain of the cut after each prefix in `sums`, and return the highest.

    `added` sums the missing rows if they go left, and is otherwise empty.
    """
    cdef Criterion criterion = node.problem.criterion
    cdef Sum whole = (<const Sum*>node.stats)[0]
    cdef int64_t peak = 0
    cdef double unsplit = node.loss, whole_weight = whole.rows >> 32
    cdef double weight, other_weight, total, other_total, gain
    cdef Py_ssize_t i
    for i in range(count):
        weight = half_to_double(<uint64_t>(sums[i].rows + added.rows) >> 32)
        other_weight, total = whole_weight - weight, to_double(sums[i].total + added.total)
        other_total = to_double(whole.total - added.total - sums[i].total)
        if newton:
            gain = newton_gain_bound(&criterion, weight, total, other_weight, other_total, unsplit)
        else:
            gain = squared_error_gain(weight, total, other_weight, other_total)
        gains[i] = gain
        peak = max(peak, to_bits(gain))  # maxima of integers vectorise
    return from_bits(peak)


cdef inline bint is_too_small(const Node* node, int64_t rows) noexcept nogil:
    """Return whether a side, given the first word of its cell, is below the limits on a leaf."""
    return <int32_t>rows < node.problem.limits.min_leaf or (rows >> 32) < node.limits.min_weight


cdef bint filter_bins(
    Node* node, const Sum* bins, int32_t n_bins, const Sum* missing, SplitCandidate* cut
) noexcept nogil:
    """Do what `try_bins` does, by the filter. `n_bins` leaves out the bin of missing values."""
    cdef Sum sums[N_BYTE_CODES]  # of the bins up to and including each
    cdef double gains[N_BYTE_CODES]
    cdef Sum running = Sum(0, 0), passed, added
    cdef int64_t all_rows = (<const Sum*>node.stats).rows
    cdef int32_t first = cut.position, missing_left, start, end, i
    cdef double peak, floor
    cdef bint allowed = False
    for i in range(n_bins):
        add_cell(&running, &bins[i], 1)
        sums[i] = running
    for missing_left in range(1 + (cut.n_missing > 0)):
        added = missing[0] if missing_left else Sum(0, 0)
        # The left side only grows, so the limits allow one range of cuts.
        start, end = 0, n_bins
        while start < end and is_too_small(node, sums[start].rows + added.rows):
            start += 1
        while start < end and is_too_small(node, all_rows - sums[end - 1].rows - added.rows):
            end -= 1
        allowed |= start < end
        # A constant `newton` makes each call compile to its own loop.
        if node.problem.criterion.traits.uses_derivatives:
            peak = bound_bin_gains(node, sums + start, end - start, added, True, gains + start)
        else:
            peak = bound_bin_gains(node, sums + start, end - start, added, False, gains + start)

        # A cut near the peak will most likely become the best. Try only those, and go over the bins
        # again if other cuts can still tie with the best or beat it.
        floor = peak * (1 - 1e-5)
        while peak >= node.best.floor:
            for i in range(start, end):
                if gains[i] >= floor and bins[i].rows:
                    passed, cut.position = sums[i], first + i
                    try_cut(node, &passed, <int32_t>passed.rows, missing, cut)
            if floor <= node.best.floor:
                break
            floor = node.best.floor
    return allowed

# The gain filter of the histogram search, for one output under squared error or in boosting.
#
# It computes the gains of all cuts of a column in one loop that compilers vectorise. These gains
# are exact, so only the highest go on to the comparison of splits.
#
# Provides: filters_bins, filter_bins
# Uses: util/numbers, data/byte_codes, criteria/stats, criteria/criteria, state/splits, state/state,
#     split/choice

cdef enum:
    MIN_FILTERED_BINS = 8  # fewer bins are quicker to try one by one


cdef struct BinPrefixSums:
    # The two words of a `Sum` cell, summed over the bins up to and including each bin.
    int64_t rows[N_BYTE_CODES]
    int64_t totals[N_BYTE_CODES]


cdef inline bint filters_bins(const Node* node, int32_t n_bins) noexcept nogil:
    return (
        MIN_FILTERED_BINS <= n_bins <= N_BYTE_CODES
        and node.problem.criterion.traits.has_histogram_filter
        and node.problem.layout.n_cells == 1
    )


cdef inline double bin_gains(
    const Node* node, const BinPrefixSums* sums, Py_ssize_t n_bins, Sum added, bint newton,
    double* gains,
) noexcept nogil:
    """Write each cut's gain, or -1 if it is not allowed, and return the highest.

    `added` sums the missing rows if they go left, and is otherwise empty.
    """
    cdef Criterion criterion = node.problem.criterion
    cdef Sum whole = (<const Sum*>node.stats)[0]
    cdef int64_t min_leaf = node.problem.limits.min_leaf, peak = to_bits(-1), rows, others, total
    cdef double min_weight = node.limits.min_weight, unsplit = node.loss, weight, other_weight, gain
    cdef Py_ssize_t i
    for i in range(n_bins):
        rows, total = sums.rows[i] + added.rows, sums.totals[i] + added.total
        others = whole.rows - rows
        weight, other_weight = rows >> 32, others >> 32
        if newton:
            gain = newton_gain(
                &criterion, weight, total, other_weight, whole.total - total, unsplit
            )
        else:
            gain = squared_error_gain(weight, total, other_weight, whole.total - total)
        if (min(rows & 0xFFFFFFFFLL, others & 0xFFFFFFFFLL) < min_leaf) | (
            min(weight, other_weight) < min_weight
        ):
            gain = -1
        gains[i] = gain
        peak = max(peak, to_bits(gain))  # maxima of integers vectorise
    return from_bits(peak)


cdef bint filter_bins(
    Node* node, const Sum* bins, int32_t n_bins, const Sum* missing, SplitCandidate* cut
) noexcept nogil:
    """Do what `try_bins` does, by the filter. `n_bins` leaves out the bin of missing values."""
    cdef BinPrefixSums sums
    cdef double gains[N_BYTE_CODES]
    cdef Sum passed = Sum(0, 0), added
    cdef int32_t first = cut.position, missing_left, i
    cdef double peak, floor
    cdef bint allowed = False
    for i in range(n_bins):
        add_cell(&passed, &bins[i], 1)
        sums.rows[i], sums.totals[i] = passed.rows, passed.total
    for missing_left in range(1 + (cut.n_missing > 0)):
        added = missing[0] if missing_left else Sum(0, 0)
        # A constant `newton` makes each call compile to its own loop.
        if node.problem.criterion.traits.uses_derivatives:
            peak = bin_gains(node, &sums, n_bins, added, True, gains)
        else:
            peak = bin_gains(node, &sums, n_bins, added, False, gains)
        allowed |= peak >= 0

        # The cut at the peak will most likely become the best. Try only that, and go over the bins
        # again if other cuts can still tie with the best or beat it.
        floor = peak
        while peak >= node.best.floor:
            for i in range(n_bins):
                if gains[i] >= floor and bins[i].rows:
                    passed, cut.position = Sum(sums.rows[i], sums.totals[i]), first + i
                    try_cut(node, &passed, <int32_t>passed.rows, missing, cut)
            if floor <= node.best.floor:
                break
            floor = node.best.floor
    return allowed

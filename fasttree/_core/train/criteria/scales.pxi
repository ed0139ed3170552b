# A scale converts a node's sample weights and targets to the integers that stats sum.
#
# The finest scale is the one that uses as many bits as it can while no sum over the node's rows
# overflows. It depends on the number of rows, their largest weight and the range of their targets.
#
# Provides: Scale, scaled_target, unscaled_target, scale_weights, fit_weights, scale_targets
# Uses: util/numbers, data/rows

cdef struct Scale:
    # A scaled target is (target * shrink - origin) * stretch, and is at most `limb` in magnitude.
    # Both factors are powers of two, and `shrink` keeps the subtraction from overflowing. All
    # outputs share the factors, but each has its own origin.
    double shrink
    double origin
    double stretch
    double limb  # a power of two; see util/numbers.pxi
    double per_limb  # 1 / limb
    # A scaled target above this is never rounded to zero. It is 0 for the Poisson criterion, and
    # infinity for the others.
    double vanishing
    # Whether the weights are whole numbers. A whole weight multiplies the rounded target, exactly
    # as repeating the row would. Otherwise a weight is scaled to weight * weight_unit, which is at
    # most 1, and summed in two limbs.
    bint whole
    double weight_unit


cdef inline double scaled_target(const Scale* scale, double target) noexcept nogil:
    return (target * scale.shrink - scale.origin) * scale.stretch


cdef inline double unscaled_target(const Scale* scale, double scaled) noexcept nogil:
    return (scaled / scale.stretch + scale.origin) / scale.shrink


cdef double scale_weights(
    Scale* scale, const Rows* rows, int32_t start, int32_t count, bint whole
) noexcept nogil:
    """Choose the finest scale for the weights of a range of rows.

    Return the largest weight, or 1 if the weights are whole.
    """
    cdef double n_terms = count, heaviest = 1
    cdef int32_t i
    if rows.weight != NULL and whole:
        n_terms = 0
        for i in range(start, start + count):
            n_terms += rows.weight[i]
    elif rows.weight != NULL:
        heaviest = largest_magnitude(rows.weight + start, count)
    fit_weights(scale, rows, n_terms, heaviest, whole)
    return heaviest


cdef inline void fit_weights(
    Scale* scale, const Rows* rows, double n_terms, double heaviest, bint whole
) noexcept nogil:
    """Start a scale for sums of `n_terms` terms. Its targets are left unscaled."""
    scale.whole = whole
    # Leave spare bits. A scaled fractional weight may reach 4 at the top of the float range, and
    # the search by medians doubles its cells.
    cdef int headroom = (0 if whole else 2) + (rows.order != NULL)
    scale.limb = power_of_two(limb_bits(n_terms * rows.n_outputs) - headroom)
    scale.per_limb = 1 / scale.limb
    scale.weight_unit = 1 if whole else unit_for(heaviest)
    scale.shrink = scale.stretch = 1
    scale.origin = 0
    scale.vanishing = INFINITY


cdef bint scale_targets(
    Scale* scale, double* origins, const Rows* rows, int32_t start, int32_t count, double heaviest
) noexcept nogil:
    """Choose the finest scale for the targets of a range of rows.

    Return False if every output is constant.

    An output's origin is its lowest target among the rows that weigh at least `heaviest`, or among
    all rows if that is 0. The heaviest row is never far from the mean, however uneven the weights.
    """
    cdef const double* target
    cdef double lowest, highest, size = 0, half_range = 0, whole_range = 0
    cdef int32_t output, i
    for output in range(rows.n_outputs):
        target = rows.target + output * rows.stride + start
        lowest = highest = target[0]
        for i in range(count):
            lowest = min(lowest, target[i])
            highest = max(highest, target[i])
        origins[output] = highest if heaviest else lowest
        for i in range(count if heaviest else 0):
            if rows.weight[start + i] >= heaviest:
                origins[output] = min(origins[output], target[i])
        size = max(size, max(fabs(lowest), fabs(highest)))
        whole_range = max(whole_range, highest - lowest)
        half_range = max(half_range, highest / 2 - lowest / 2)

    scale.shrink = unit_for(size)
    for output in range(rows.n_outputs):
        origins[output] *= scale.shrink
    scale.origin = origins[0]
    if whole_range == 0:
        return False
    size = whole_range * scale.shrink if whole_range < INFINITY else 2 * scale.shrink * half_range
    scale.stretch = scale.limb * power_of_two(min(-exponent_above(size), 900))
    return True

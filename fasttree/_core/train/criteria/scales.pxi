# A scale turns a node's weights and targets into the integers that tallies sum.
#
# Provides: Scale, scaled_target, unscaled_target, scale_weights, fit_weights, scale_targets
# Uses: util/numbers, data/rows

cdef struct Scale:
    # A target counts as (target * shrink - origin) * stretch, at most `limb` in size.
    # Both factors are powers of two, and the first keeps the subtraction from overflowing.
    # Outputs share the factors, and each has its own origin.
    double shrink
    double origin
    double stretch
    double limb
    double per_limb
    double vanishing  # no scaled target above this adds nothing: 0 for Poisson, else infinity
    # Whole weights multiply the rounded target, exactly as repeated rows would. Others count
    # as weight * weight_unit, at most 1, and are summed in two limbs.
    bint whole
    double weight_unit


cdef inline double scaled_target(const Scale* scale, double target) noexcept nogil:
    return (target * scale.shrink - scale.origin) * scale.stretch


cdef inline double unscaled_target(const Scale* scale, double scaled) noexcept nogil:
    return (scaled / scale.stretch + scale.origin) / scale.shrink


cdef double scale_weights(
    Scale* scale, const Rows* rows, int32_t start, int32_t count, bint whole
) noexcept nogil:
    """Choose the finest scale for the weights of a range of rows, and return the heaviest."""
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
    scale.whole = whole
    # Other weights may reach 4 at the top of the float range, and medians double their cells.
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
    """Likewise for the targets. Return False if each output is constant.

    An origin is the lowest target among the rows that weigh `heaviest` or more. The heaviest
    row is never far from the mean, however uneven the weights.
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

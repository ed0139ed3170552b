# The last step: each leaf's value from its rows, and each other node's from its children.
# Sums are to full precision, whatever scale the search used.

cdef struct Moments:
    # Of the targets in a node.
    double weight
    double mean
    double residue  # the true mean less `mean`, which keeps variances right far from zero
    double variance


cdef Moments leaf_moments(const Rows* rows, int32_t start, int32_t count) noexcept nogil:
    cdef const double* target = rows.target + start
    cdef const double* weight = NULL if rows.weight == NULL else rows.weight + start
    cdef double* terms = rows.spare + start
    cdef double total_weight, shrink, weight_unit = 1, mean, residue, variance
    cdef bint varied = False
    cdef int32_t i
    if count == 1:
        return Moments(1 if weight == NULL else weight[0], target[0] + 0.0, 0, 0)
    total_weight = count if weight == NULL else steady_sum(weight, count)
    for i in range(count):
        varied |= target[i] != target[0]
    if not varied:
        return Moments(total_weight, target[0] + 0.0, 0, 0)

    # Work on numbers near 1, where nothing overflows or vanishes.
    shrink = power_of_two(-exponent_above(largest_magnitude(target, count)))
    if weight != NULL:
        weight_unit = power_of_two(-exponent_above(total_weight))
    cdef double moments[3]
    cdef int power
    mean = 0
    for power in range(3):
        for i in range(count):
            terms[i] = target[i] * shrink - mean
        if power == 2:
            for i in range(count):
                terms[i] *= terms[i]
        if weight != NULL:
            for i in range(count):
                terms[i] *= weight[i] * weight_unit
        moments[power] = steady_sum(terms, count) / (total_weight * weight_unit)
        mean = moments[0]
    residue = moments[1]
    variance = max(0.0, moments[2] - residue * residue)
    return Moments(total_weight, mean / shrink, residue / shrink, variance / shrink / shrink)


cdef inline Moments merge_moments(Moments one, Moments other) noexcept nogil:
    cdef double weight = one.weight + other.weight
    if other.weight > one.weight:
        one, other = other, one
    cdef double share = other.weight / weight, major = one.weight / weight
    # Halves, since the distance between two means can exceed the largest float.
    cdef double half_gap = (other.mean / 2 - one.mean / 2) + (other.residue - one.residue) / 2
    cdef double shift = one.residue + half_gap * (2 * share)
    cdef double mean = one.mean + shift
    return Moments(
        weight,
        mean,
        shift - (mean - one.mean),
        major * one.variance + share * other.variance + 4 * (major * half_gap) * (share * half_gap),
    )


cdef void leaf_classes(
    const Problem* problem, int32_t start, int32_t count, double* weights, void* scratch
) noexcept nogil:
    """Write the weight of each class in a leaf."""
    cdef const Rows* rows = &problem.rows
    cdef WeightedCount* tally = <WeightedCount*>scratch
    cdef int64_t* counts = <int64_t*>scratch
    cdef Scale scale
    cdef int32_t i
    memset(scratch, 0, problem.tally_size)
    if rows.weight == NULL:
        for i in range(start, start + count):
            counts[rows.label[i]] += 1
        for i in range(problem.n_cells):
            weights[i] = counts[i]
    else:
        fit_scale(&scale, rows, start, count, problem.whole_weights)
        for i in range(start, start + count):
            add_row(tally, rows, i, &scale)
        for i in range(problem.n_cells):
            weights[i] = weight_of(&tally[i], &scale) / scale.weight_unit


cdef inline double share_out(
    double* weights, int32_t n_classes, CriterionKind kind, double* impurity
) noexcept nogil:
    """Turn class weights into shares, set their impurity, and return their total."""
    cdef Criterion criterion = Criterion(kind, NULL, -INFINITY)
    cdef Mix mix = Mix(0, 0, 0)
    cdef double total = 0
    cdef int32_t i
    for i in range(n_classes):
        total += weights[i]
    for i in range(n_classes):
        weights[i] /= total
        mix_in(&mix, &criterion, weights[i])
    impurity[0] = mix_loss(&mix, &criterion)
    return total

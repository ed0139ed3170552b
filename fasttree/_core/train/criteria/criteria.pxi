# Impurity. A set's loss is its weight times its impurity; a split's gain is the fall in loss.
# No formula here subtracts large numbers, so a class of tiny weight still counts in full.

cdef enum CriterionKind:
    GINI
    ENTROPY
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR
    NEWTON  # in boosting: the fall in any loss, by its first two derivatives


CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
    "newton": NEWTON,
}


cdef struct Criterion:
    CriterionKind kind
    const double* xlogx_table  # for whole weights
    double xlogx_size
    double l2, max_step  # of a Newton step


cdef inline Criterion plain_criterion(CriterionKind kind) noexcept nogil:
    return Criterion(kind, NULL, -INFINITY, 0, INFINITY)


cdef struct ClassMix:
    # Class weights, taken in one at a time.
    double weight  # of all; for entropy, of all but the heaviest class
    double heaviest
    double terms  # Gini: the products of all pairs; entropy: x log x of all but the heaviest


cdef struct Moments:
    # Of the targets in a node.
    double weight
    double mean
    double residue  # the true mean less `mean`, which keeps variances right far from zero
    double impurity


cdef inline double xlogx(const Criterion* criterion, double weight) noexcept nogil:
    if weight < criterion.xlogx_size:
        return criterion.xlogx_table[<Py_ssize_t>weight]
    return weight * log2(weight) if weight > 0 else 0


cdef inline void add_class(ClassMix* mix, const Criterion* criterion, double weight) noexcept nogil:
    cdef double lighter
    if criterion.kind == GINI:
        mix.terms += weight * mix.weight
        mix.weight += weight
    else:
        lighter = min(weight, mix.heaviest)
        mix.heaviest = max(weight, mix.heaviest)
        mix.terms += xlogx(criterion, lighter)
        mix.weight += lighter


cdef inline double mix_weight(const ClassMix* mix) noexcept nogil:
    return mix.weight + mix.heaviest


cdef inline double mix_loss(const ClassMix* mix, const Criterion* criterion) noexcept nogil:
    if criterion.kind == GINI:
        return 2 * mix.terms / mix.weight
    if mix.weight == 0:
        return 0
    return (
        mix.weight * log2(mix_weight(mix)) - mix.terms
        + mix.heaviest * log1p(mix.weight / mix.heaviest) / M_LN2
    )


cdef inline double squared_error_gain(
    double weight, double total, double other_weight, double other_total
) noexcept nogil:
    cdef double imbalance = total * other_weight - other_total * weight
    return imbalance * imbalance / (weight * other_weight * (weight + other_weight))


cdef inline double half_deviance(double excess, double mean) noexcept nogil:
    """Return y log(y / mean) - (y - mean), for y = mean + excess."""
    cdef double ratio = excess / mean
    if fabs(ratio) < 2.0**-10:
        return excess * ratio * (0.5 - ratio * (1 / 6.0 - ratio * (1 / 12.0 - ratio * 0.05)))
    return mean if ratio <= -1 else (mean + excess) * log1p(ratio) - excess


cdef inline double poisson_gain(
    double weight, double total, double other_weight, double other_total, double offset
) noexcept nogil:
    """Return -infinity if a side has only zeros. Totals are of the targets less `offset`."""
    cdef double whole = weight + other_weight, mean = (total + other_total) / whole + offset
    cdef double excess = (total * other_weight - other_total * weight) / whole
    if min(total, other_total) + offset <= 0:
        return -INFINITY
    return (
        weight * half_deviance(excess / weight, mean)
        + other_weight * half_deviance(-excess / other_weight, mean)
    )


cdef inline double newton_step(
    const Criterion* criterion, double weight, double total
) noexcept nogil:
    return min(max(total / (weight + criterion.l2), -criterion.max_step), criterion.max_step)


cdef inline double newton_leaf_gain(
    const Criterion* criterion, double weight, double total
) noexcept nogil:
    """Return twice what a leaf's step saves, given the sums of its hessians and gradients."""
    cdef double step = newton_step(criterion, weight, total)
    return step * (2 * total - (weight + criterion.l2) * step)


cdef inline double newton_gain(
    const Criterion* criterion, double weight, double total, double other_weight,
    double other_total, double unsplit,
) noexcept nogil:
    cdef double split = newton_leaf_gain(criterion, weight, total)
    return max(0.0, split + newton_leaf_gain(criterion, other_weight, other_total) - unsplit)

# The split criteria: what each supports, and its formulas for loss and gain.
#
# The loss of a set of rows is its weight times its impurity. The gain of a split is the loss of the
# node minus the losses of its children. The formulas avoid subtracting large numbers that are
# nearly equal, so a class of tiny weight still counts in full.
#
# Provides: CriterionKind, GINI, ENTROPY, SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, NEWTON, CRITERIA,
#     has_bounds, Criterion, plain_criterion, ClassMix, Moments, xlogx, add_class, mix_weight,
#     mix_loss, squared_error_gain, half_deviance, poisson_gain, after_l1, newton_step,
#     newton_leaf_gain, newton_gain
# Uses: nothing

cdef enum CriterionKind:
    GINI
    ENTROPY
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR
    NEWTON  # in boosting: the decrease of any loss, estimated from its first two derivatives
    N_CRITERIA


CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
    "newton": NEWTON,
}


cdef struct CriterionTraits:
    # What the engine must know of a criterion, apart from its formulas.
    int target_power  # multiplying the targets by c multiplies a gain by c to this power
    bint uses_medians  # a loss needs the rows in the order of their targets, not just their stats
    bint uses_derivatives  # a row's cell holds its gradient and hessian, not its target
    bint uses_counts  # targets are not negative, and a side whose total is 0 is not allowed
    bint has_float_filter  # gains along a sorted index can be estimated in double precision
    bint has_quantized_filter  # or from the quantized targets in its entries
    bint has_histogram_filter  # one vectorised loop can compute the gains of all bins
    bint has_bounds  # the gains within a range of rows have an upper bound, from its stats
    bint has_subset_search  # a gain depends only on which rows go to each side, and has a filter


cdef enum:
    # A flag for each trait, in the same order.
    MEDIANS = 1
    DERIVATIVES = 2
    COUNTS = 4
    FLOAT_FILTER = 8
    QUANTIZED_FILTER = 16
    HISTOGRAM_FILTER = 32
    BOUNDS = 64
    SUBSETS = 128


cdef CriterionTraits TRAITS[<int>N_CRITERIA]


cdef void set_traits(CriterionKind kind, int target_power, int traits) noexcept nogil:
    TRAITS[<int>kind] = CriterionTraits(
        target_power, traits & MEDIANS != 0, traits & DERIVATIVES != 0, traits & COUNTS != 0,
        traits & FLOAT_FILTER != 0, traits & QUANTIZED_FILTER != 0, traits & HISTOGRAM_FILTER != 0,
        traits & BOUNDS != 0, traits & SUBSETS != 0,
    )


# What each criterion supports. The engine refuses one that has no row here.
set_traits(GINI, 1, FLOAT_FILTER | QUANTIZED_FILTER | BOUNDS | SUBSETS)
set_traits(ENTROPY, 1, FLOAT_FILTER | QUANTIZED_FILTER | BOUNDS | SUBSETS)
set_traits(SQUARED_ERROR, 2, FLOAT_FILTER | QUANTIZED_FILTER | HISTOGRAM_FILTER | BOUNDS | SUBSETS)
set_traits(POISSON, 1, COUNTS | FLOAT_FILTER | QUANTIZED_FILTER | SUBSETS)
set_traits(ABSOLUTE_ERROR, 1, MEDIANS | SUBSETS)
set_traits(NEWTON, 1, DERIVATIVES | HISTOGRAM_FILTER)


def has_bounds(str criterion):
    """Return whether the bounded search can serve a criterion."""
    return TRAITS[<int>CRITERIA[criterion]].has_bounds


cdef struct Criterion:
    CriterionKind kind
    CriterionTraits traits
    const double* xlogx_table  # x log2 x of small whole weights, or NULL
    double xlogx_size  # the table serves weights below this
    double l1, l2, max_step  # the penalties on a Newton step, and the limit on its size


cdef inline Criterion plain_criterion(CriterionKind kind) noexcept nogil:
    """Return a criterion with no table of logarithms and no regularisation."""
    return Criterion(kind, TRAITS[<int>kind], NULL, -INFINITY, 0, 0, INFINITY)


cdef struct ClassMix:
    # Accumulates class weights, one `add_class` at a time, for `mix_loss`.
    double weight  # the sum of all classes; for entropy, of all but the heaviest
    double heaviest  # for entropy, the weight of the heaviest class; for Gini, 0
    # For Gini, the sum of the products of all pairs of weights. For entropy, the sum of x log2 x
    # over all classes but the heaviest.
    double terms


cdef struct Moments:
    # The weight, mean and impurity of one output's targets in a node.
    double weight
    double mean
    double residue  # the exact mean minus `mean`; keeps variances accurate far from zero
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
    """Return a split's gain from each side's weight and weighted sum of targets."""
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
    """Return a split's gain, or -infinity if all the targets of one side are zero.

    The totals are weighted sums of target - offset.
    """
    cdef double whole = weight + other_weight, mean = (total + other_total) / whole + offset
    cdef double excess = (total * other_weight - other_total * weight) / whole
    if min(total, other_total) + offset <= 0:
        return -INFINITY
    return (
        weight * half_deviance(excess / weight, mean)
        + other_weight * half_deviance(-excess / other_weight, mean)
    )


cdef inline double after_l1(const Criterion* criterion, double total) noexcept nogil:
    """Move a sum of gradients towards zero by the L1 penalty."""
    return total - min(max(total, -criterion.l1), criterion.l1)


cdef inline double newton_step(
    const Criterion* criterion, double weight, double total
) noexcept nogil:
    """Return a leaf's value. `weight` sums its hessians, and `total` its negated gradients."""
    cdef double step = after_l1(criterion, total) / (weight + criterion.l2)
    return min(max(step, -criterion.max_step), criterion.max_step)


cdef inline double newton_leaf_gain(
    const Criterion* criterion, double weight, double total
) noexcept nogil:
    """Return twice the estimated decrease in loss that a leaf's Newton step brings."""
    cdef double step = newton_step(criterion, weight, total)
    return step * (2 * after_l1(criterion, total) - (weight + criterion.l2) * step)


cdef inline double newton_gain(
    const Criterion* criterion, double weight, double total, double other_weight,
    double other_total, double parent_gain,
) noexcept nogil:
    """Return a split's gain. `parent_gain` is the `newton_leaf_gain` of the node itself."""
    cdef double children_gain = newton_leaf_gain(criterion, weight, total)
    children_gain += newton_leaf_gain(criterion, other_weight, other_total)
    return max(0.0, children_gain - parent_gain)

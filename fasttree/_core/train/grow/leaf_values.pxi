# The statistics of each finished leaf, computed from its rows: class weights, or the mean or median
# and the impurity.
#
# The sums have full precision, whatever scale the search used.
#
# Provides: N_MOMENTS, PartialMoments, start_moments, moment_terms, add_moment, finish_moments,
#     leaf_moments, sort_order, merge_orders, median_moments, leaf_classes
# Uses: util/numbers, data/rows, criteria/scales, criteria/stats, criteria/criteria, state/state

# A mean's residue is dropped if its square is below this share of the variance.
cdef double NO_RESIDUE = 2.0**-90


cdef enum:
    N_MOMENTS = 3


cdef struct PartialMoments:
    # The mean, its residue and the impurity. Each takes one pass over the rows, and uses the ones
    # before it. Targets and weights are scaled to near 1, so that nothing overflows or underflows.
    double moments[N_MOMENTS]
    int order  # which of the moments is summed next
    double weight, weight_unit, shrink
    bint poisson


cdef inline PartialMoments start_moments(
    double weight, bint weighted, double largest, bint poisson
) noexcept nogil:
    cdef PartialMoments partial
    memset(&partial, 0, sizeof(partial))
    partial.weight, partial.weight_unit = weight, unit_for(weight) if weighted else 1
    partial.shrink, partial.poisson = unit_for(largest), poisson
    return partial


cdef inline void moment_terms(
    const PartialMoments* partial, const double* target, const double* weight, int32_t count,
    double* terms,
) noexcept nogil:
    """Write each row's term of the sum for the next moment."""
    cdef double mean = partial.moments[0], residue = partial.moments[1]
    cdef double shrink = partial.shrink, weight_unit = partial.weight_unit
    cdef bint poisson = partial.poisson
    cdef int32_t i
    for i in range(count):
        terms[i] = target[i] * shrink - mean
    if partial.order == 2:
        for i in range(count):
            terms[i] -= residue
            terms[i] = half_deviance(terms[i], mean) if poisson else terms[i] * terms[i]
    if weight != NULL:
        for i in range(count):
            terms[i] *= weight[i] * weight_unit


cdef inline void add_moment(PartialMoments* partial, double total) noexcept nogil:
    """Set the next moment from the sum of its terms."""
    partial.moments[partial.order] = total / (partial.weight * partial.weight_unit)
    partial.order += 1


cdef inline Moments finish_moments(const PartialMoments* partial) noexcept nogil:
    cdef double mean = partial.moments[0], residue = partial.moments[1]
    cdef double impurity = partial.moments[2]
    if residue * residue < NO_RESIDUE * impurity * (mean if partial.poisson else 1):
        residue = 0
    return Moments(
        partial.weight,
        mean / partial.shrink,
        residue / partial.shrink,
        impurity / partial.shrink / (1 if partial.poisson else partial.shrink),
    )


cdef Moments leaf_moments(
    const Rows* rows, int32_t output, int32_t start, int32_t count, bint poisson, bint mean_only
) noexcept nogil:
    cdef const double* target = rows.target + output * rows.stride + start
    cdef const double* weight = NULL if rows.weight == NULL else rows.weight + start
    cdef double* terms = rows.spare + start
    cdef double total_weight
    cdef PartialMoments partial
    cdef bint varied = False
    cdef int32_t i
    if count == 1:
        return Moments(1 if weight == NULL else weight[0], target[0] + 0.0, 0, 0)
    total_weight = count if weight == NULL else order_free_sum(weight, count)
    for i in range(count):
        varied |= target[i] != target[0]
    if not varied:
        return Moments(total_weight, target[0] + 0.0, 0, 0)

    partial = start_moments(
        total_weight, weight != NULL, largest_magnitude(target, count), poisson
    )
    while partial.order < (1 if mean_only else N_MOMENTS):
        moment_terms(&partial, target, weight, count, terms)
        add_moment(&partial, order_free_sum(terms, count))
    return finish_moments(&partial)


cdef void sort_order(const double* target, uint32_t* order, int32_t count) noexcept nogil:
    """Write the numbers of a few rows in the order of their targets."""
    cdef int32_t place, i
    for i in range(count):
        place = i
        while place and target[order[place - 1]] > target[i]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i


cdef void merge_orders(
    const double* target, uint32_t* order, int32_t n_left, int32_t count, uint32_t* scratch
) noexcept nogil:
    """Merge two children's row numbers, each sorted by target, into their parent's order."""
    cdef int32_t left = 0, right = n_left, i
    cdef bint from_left
    memcpy(scratch, order, n_left * sizeof(uint32_t))
    for i in range(count):
        from_left = right == count or (
            left < n_left and target[scratch[left]] <= target[order[right] + n_left]
        )
        order[i] = scratch[left] if from_left else order[right] + n_left
        left += from_left
        right += not from_left


cdef Moments median_moments(
    const Problem* problem, int32_t output, int32_t start, int32_t count
) noexcept nogil:
    """Return moments with the weighted median as the mean, and absolute error as the impurity.

    If the weight is halved exactly between two targets, the median is midway between them.
    """
    cdef const Rows* rows = &problem.rows
    cdef const double* target = rows.target + output * rows.stride + start
    cdef const uint32_t* order = rows.order + output * rows.stride + start
    cdef const double* weight = NULL if rows.weight == NULL else rows.weight + start
    cdef double* terms = rows.spare + start
    cdef double total_weight = count if weight == NULL else order_free_sum(weight, count), median
    cdef int32_t rank = (count - 1) // 2, i
    cdef bint halved = count % 2 == 0
    cdef WeightedSum balance, cell
    cdef Scale scale
    if weight != NULL:
        scale_weights(&scale, rows, start, count, False)
        scale.stretch = 0
        memset(&balance, 0, sizeof(balance))
        for i in range(count):
            add_row(&balance, rows, start + i, 0, &scale)
        for rank in range(count):
            row_cell(&cell, rows, start + order[rank], 0, &scale)
            add_cell(&balance, &cell, -2)
            if weight_of(&balance, &scale) <= 0:
                break
        halved = weight_of(&balance, &scale) == 0
    median = target[order[rank]] + 0.0
    if halved and target[order[rank + 1]] != median:
        median = median / 2 + target[order[rank + 1]] / 2
    cdef double unit = unit_for(total_weight)
    for i in range(count):
        terms[i] = fabs(target[i] / 2 - median / 2) * ((1 if weight == NULL else weight[i]) * unit)
    return Moments(
        total_weight, median, 0, 2 * (order_free_sum(terms, count) / (total_weight * unit))
    )


cdef double leaf_classes(
    const Problem* problem, int32_t start, int32_t count, double* weights, void* scratch
) noexcept nogil:
    """Write the weight of each class in a leaf, and return their total."""
    cdef const Rows* rows = &problem.rows
    cdef WeightedCount* stats = <WeightedCount*>scratch
    cdef int64_t* counts = <int64_t*>scratch
    cdef Scale scale
    cdef const uint32_t* label
    cdef double total = 0
    cdef int32_t output, i
    memset(scratch, 0, problem.layout.n_bytes)
    if problem.weights.whole:
        for output in range(rows.n_outputs):
            label = rows.label + output * rows.stride + start
            for i in range(count):
                counts[label[i]] += repeats_of(rows, start + i)
        for i in range(problem.layout.n_cells):
            weights[i] = counts[i]
    else:
        scale_weights(&scale, rows, start, count, False)
        for output in range(rows.n_outputs):
            for i in range(start, start + count):
                add_row(stats, rows, i, output, &scale)
        for i in range(problem.layout.n_cells):
            weights[i] = weight_of(&stats[i], &scale) / scale.weight_unit
    for i in range(problem.layout.n_classes):
        total += weights[i]
    return total

# Finding the direction of an oblique split: the weights of its sum of columns. They come from a
# ridge regression on a few columns, or are drawn at random.
#
# More than two classes are first put in two groups, along their leading discriminant. A regression
# on membership of one group then gives Fisher's direction between the groups.
#
# Provides: Regression, Direction, find_norms, fit_response, own_share, drop_weak_terms,
#     draw_slopes, make_direction
# Uses: simd/operations, util/numbers, state/splits, state/state, split/oblique/covariances

cdef enum:
    SCORING_ROUNDS = 4
    MIN_DIGITS = 2  # the significant digits of a weight
    MAX_DIGITS = 9

cdef double MIN_RIDGE = 1e-9
# The error that rounding the weights may add to a sum, as a share of its standard deviation.
cdef double ROUNDING_ERROR = 0.005


cdef struct Regression:
    # A ridge regression on the sample's columns that vary, each standardised.
    int32_t terms[MAX_TERMS]  # their indices in the sample, rising
    int32_t count
    double norms[MAX_TERMS]  # by index in the sample: the root of the centred sum of squares
    double inverse[MAX_TERMS][MAX_TERMS]  # of the correlation matrix, with a ridge
    double slopes[MAX_TERMS]
    double mean, norm  # of the response
    double unexplained  # the share of the response's variance that the fit leaves


cdef struct Direction:
    ObliqueTerm terms[MAX_TERMS]
    int32_t indices[MAX_TERMS]  # of each term's column in the sample
    int32_t count
    double mean, deviation  # of the weighted sum, over the sample's rows


cdef void find_norms(
    const ObliqueSample* sample, const Covariances* cov, Regression* fit
) noexcept nogil:
    """Write each column's norm, and make the columns that vary the terms of the fit."""
    cdef int32_t index
    fit.count = 0
    for index in range(sample.n_columns):
        fit.norms[index] = sqrt(max(covariance(cov, index, index), 0.0))
        fit.terms[fit.count] = index
        fit.count += fit.norms[index] > 0


cdef inline void pivot_on(Regression* fit, int32_t pivot) noexcept nogil:
    """Eliminate one term from all the others: a step of Gauss-Jordan elimination, in place."""
    cdef double row[MAX_TERMS]
    cdef double per_pivot = 1 / fit.inverse[pivot][pivot], factor
    cdef int32_t one, first
    fit.inverse[pivot][pivot] = 1
    for one in range((fit.count + WIDE_LANES - 1) & -WIDE_LANES):
        row[one] = fit.inverse[pivot][one] * per_pivot if one < fit.count else 0
    for one in range(fit.count):
        factor, fit.inverse[one][pivot], first = fit.inverse[one][pivot], 0, 0
        while first < fit.count:
            store_doubles(
                &fit.inverse[one][first],
                load_doubles(&fit.inverse[one][first])
                - broadcast_double(factor) * load_doubles(row + first),
            )
            first += WIDE_LANES
    memcpy(fit.inverse[pivot], row, fit.count * sizeof(double))


cdef void invert_correlations(const Covariances* cov, Regression* fit) noexcept nogil:
    cdef double terms_per_row = fit.count / cov.n_rows
    cdef int32_t one, other, row, column
    memset(fit.inverse, 0, fit.count * MAX_TERMS * sizeof(double))
    for one in range(fit.count):
        for other in range(one):
            row, column = fit.terms[one], fit.terms[other]
            fit.inverse[one][other] = fit.inverse[other][one] = (
                covariance(cov, row, column) / (fit.norms[row] * fit.norms[column])
            )
        fit.inverse[one][one] = 1 + MIN_RIDGE + terms_per_row * terms_per_row
    for one in range(fit.count):
        pivot_on(fit, one)


cdef void regress(const Covariances* cov, const double* scores, Regression* fit) noexcept nogil:
    """Fit the slopes to the target, or in classification to the score of each row's class."""
    cdef double correlations[MAX_TERMS]  # of each term with the response
    cdef double total = cov.target_sum, squares = cov.target_squares, explained = 0, slope
    cdef int32_t cell, one, other
    memset(correlations, 0, sizeof(correlations))
    for one in range(0 if cov.n_classes else fit.count):
        correlations[one] = target_covariance(cov, 0, fit.terms[one])
    for cell in range(cov.n_classes):
        if scores[cell] and cov.cell_weights[cell]:
            total += scores[cell] * cov.cell_weights[cell]
            squares += scores[cell] * scores[cell] * cov.cell_weights[cell]
            for one in range(fit.count):
                correlations[one] += scores[cell] * target_covariance(cov, cell, fit.terms[one])
    cdef double norm = sqrt(max(squares - total * total / cov.weight, 0.0))
    fit.mean, fit.norm = total / cov.weight, norm
    for one in range(fit.count):
        correlations[one] = correlations[one] / (fit.norms[fit.terms[one]] * norm) if norm else 0
    for one in range(fit.count):
        slope = 0
        for other in range(fit.count):
            slope += fit.inverse[one][other] * correlations[other]
        fit.slopes[one] = slope
        explained += slope * correlations[one]
    fit.unexplained = max(1 - explained, MIN_RIDGE)


cdef void group_classes(
    const Node* node, const Covariances* cov, Regression* fit, double* scores
) noexcept nogil:
    """Put the classes in two groups, by giving each a score of 0 or 1.

    From random scores, each round regresses on the scores, and then gives each class its mean
    fitted value as its new score.
    """
    cdef int32_t n_classes = cov.n_classes, n_present = 0, cell, one
    for cell in range(n_classes):
        scores[cell] = n_present
        n_present += cov.cell_weights[cell] > 0
    if n_present <= 2:
        return
    for cell in range(n_classes):
        scores[cell] = uniform(splitmix64(node.seed, 2), cell)
    for _ in range(SCORING_ROUNDS):
        regress(cov, scores, fit)
        for one in range(fit.count):
            fit.slopes[one] /= fit.norms[fit.terms[one]]
        for cell in range(n_classes):
            scores[cell] = 0
            for one in range(fit.count if cov.cell_weights[cell] else 0):
                scores[cell] += fit.slopes[one] * target_covariance(cov, cell, fit.terms[one])
            scores[cell] /= max(cov.cell_weights[cell], 1.0)
    for cell in range(n_classes):
        scores[cell] = scores[cell] > 0


cdef inline void fit_response(
    const Node* node, const Covariances* cov, Regression* fit
) noexcept nogil:
    """Regress on the columns that `find_norms` has listed."""
    invert_correlations(cov, fit)
    group_classes(node, cov, fit, cov.scores)
    regress(cov, cov.scores, fit)


cdef inline double own_share(const Regression* fit, int32_t one) noexcept nogil:
    """Return the share of the response's variance that only this term explains."""
    return fit.slopes[one] * fit.slopes[one] / fit.inverse[one][one]


cdef void drop_weak_terms(
    const Covariances* cov, Regression* fit, double least_evidence
) noexcept nogil:
    """Drop the weakest term and refit, while its squared t statistic is at most `least_evidence`.

    A column with missing values is worth less, since a row that lacks it has no sum at all, and so
    loses what the other terms explain.
    """
    cdef uint64_t dropped = 0
    cdef int32_t n_left = fit.count, weakest, one
    cdef double worth, least_worth, missing_share, shift
    while n_left > 1:
        least_worth, weakest = INFINITY, 0
        for one in range(fit.count):
            worth = own_share(fit, one)
            missing_share = 1 - cov.known[fit.terms[one]] / cov.weight
            worth -= missing_share * (1 - fit.unexplained - worth)
            if not dropped >> one & 1 and worth < least_worth:
                least_worth, weakest = worth, one
        if least_worth * max(cov.n_rows - n_left - 1, 1.0) > least_evidence * fit.unexplained:
            break
        fit.unexplained += own_share(fit, weakest)
        shift = fit.slopes[weakest] / fit.inverse[weakest][weakest]
        for one in range(fit.count):
            fit.slopes[one] -= shift * fit.inverse[one][weakest]
        pivot_on(fit, weakest)
        dropped |= <uint64_t>1 << weakest
        n_left -= 1
    for one in range(fit.count):
        fit.slopes[one] = 0 if dropped >> one & 1 else fit.slopes[one]


cdef void draw_slopes(Regression* fit, uint64_t seed) noexcept nogil:
    """Give two or three random terms a slope of 1 or -1, and all others 0."""
    cdef uint64_t bits
    cdef int32_t n, one
    memset(fit.slopes, 0, sizeof(fit.slopes))
    for n in range(min(2 + <int32_t>(seed & 1), fit.count)):
        bits = splitmix64(seed, n)
        one = (bits >> 32) * fit.count >> 32
        while fit.slopes[one]:
            one = (one + 1) % fit.count
        fit.slopes[one] = 1 if bits & 1 else -1


cdef inline double to_digits(double value, int digits) noexcept nogil:
    """Round a value to so many significant decimal digits."""
    cdef double power = 1
    while fabs(value) * power < 1 and power < 1e300:
        power *= 10
    while fabs(value) >= 10 * power and power < 1e300:
        power *= 10
    if fabs(value) < 1:
        power *= pow(10, digits - 1)
        return round_to_int(value * power) / power
    if power >= pow(10, digits - 1):
        power /= pow(10, digits - 1)
        return round_to_int(value / power) * power
    power = pow(10, digits - 1) / power
    return round_to_int(value * power) / power


cdef inline double variance_along(
    const Covariances* cov, const Direction* direction, const double* by_step
) noexcept nogil:
    """Return the variance of a sum, times the total weight. `by_step` weights rounded values."""
    cdef double variance = 0, total = 0, inner
    cdef int32_t one, other
    cdef const double* products
    for one in range(direction.count):
        products = cov.products[direction.indices[one]]
        inner = by_step[one] * products[direction.indices[one]]
        for other in range(one):
            inner += 2 * by_step[other] * products[direction.indices[other]]
        variance += by_step[one] * inner
        total += by_step[one] * cov.sums[direction.indices[one]]
    return variance - total * total / cov.weight


cdef bint make_direction(
    const ObliqueSample* sample, const Covariances* cov, const Regression* fit, Direction* direction
) noexcept nogil:
    """Turn a fit's slopes into a direction, in the columns' own units.

    The first weight is 1 and the others are short decimals, so a printed split is the real one.
    Return False unless there are two terms or more, with weights that a float can hold.
    """
    cdef double by_step[MAX_TERMS]
    cdef double exact[MAX_TERMS]
    cdef double errors[MAX_TERMS]
    cdef double total = 0, ratio
    cdef int32_t count = 0, digits, index, n
    for n in range(fit.count):
        total += fabs(fit.slopes[n])
    for n in range(fit.count):
        if fit.slopes[n]:
            index = direction.indices[count] = fit.terms[n]
            by_step[count] = fit.slopes[n] / fit.norms[index]
            ratio = cov.steps[index] / cov.steps[direction.indices[0]]
            exact[count] = by_step[count] / by_step[0] * ratio
            if not 1e-280 < fabs(exact[count]) < 1e280:
                return False
            direction.terms[count].column = sample.columns[index]
            direction.terms[count].share = max(round_to_int(255 * fabs(fit.slopes[n]) / total), 1)
            count += 1
    direction.count = count
    if count < 2:
        return False
    cdef double variance = variance_along(cov, direction, by_step)
    for digits in range(MIN_DIGITS, MAX_DIGITS + 1):
        for n in range(count):
            direction.terms[n].weight = to_digits(exact[n], digits)
            errors[n] = by_step[n] * (direction.terms[n].weight / exact[n] - 1)
        if variance_along(cov, direction, errors) <= ROUNDING_ERROR**2 * variance:
            break
    direction.deviation = sqrt(variance / cov.weight) / fabs(by_step[0])
    direction.deviation /= cov.steps[direction.indices[0]]
    direction.mean = 0
    for n in range(count):
        direction.mean += direction.terms[n].weight * cov.means[direction.indices[n]]
    return 1e-280 < direction.deviation < 1e280 and fabs(direction.mean) < INFINITY

# Rows far from a boundary bend a regression, most of all in columns with long tails. So the
# fit is repeated without the rows that it already gets clearly right. That is Newton's method
# for a support vector machine with a squared hinge loss. Outliers are left out on either side.
#
# Provides: halve_rows, fit_margin
# Uses: simd/operations, data/rows, criteria/scales, state/state, state/node_stats,
#     split/oblique/covariances, split/oblique/directions

cdef enum:
    MAX_REFITS = 16
    FEWEST_UNCLEAR = 4  # rows for each term

cdef double CLEAR_MARGIN = 0.45  # from a fitted value of one half
cdef double OUTLYING = 5  # standard deviations of a column
cdef double SETTLED_SHARE = 0.98  # of the weight of the fit before


cdef void halve_rows(
    const Node* node, int32_t output, const double* scores, uint8_t* groups
) noexcept nogil:
    """By their class's score, or by whether the target is above the mean."""
    cdef const Rows* rows = &node.problem.rows
    cdef Py_ssize_t start = output * rows.stride + node.start, i
    cdef Scale scale = output_scale(node, output)
    for i in range(node.count):
        if not rows.has_labels:
            groups[i] = scaled_target(&scale, rows.target[start + i]) > node.targets.means[output]
        else:
            groups[i] = scores[rows.label[start + i] - output * node.problem.layout.n_classes] > 0


cdef double keep_unclear(
    const Node* node, const Covariances* found, const Regression* fit, ObliqueSample* sample,
    double* sums,
) noexcept nogil:
    """Narrow the sample to the rows that are near the boundary or beyond. Return their weight."""
    cdef double weight = 0, slope, mean, reach, term
    cdef const double* values
    cdef Py_ssize_t place, count = 0, n, i
    memset(sums, 0, node.count * sizeof(double))
    for n in range(fit.count):
        place = fit.terms[n]
        slope = fit.slopes[n] * fit.spread / fit.spreads[place] * found.steps[place]
        values, mean = value_in(sample, place), found.means[place]
        reach = OUTLYING * fit.spreads[place] / sqrt(found.weight) / found.steps[place]
        for i in range(node.count):
            term = values[i * WIDE_LANES] - mean
            sums[i] += NAN if fabs(term) > reach else slope * term if term == term else 0
    for i in range(node.count):
        sample.numbers[count] = i
        term = (sums[i] + fit.mean - 0.5) * (2 * sample.groups[i] - 1)
        count += term < CLEAR_MARGIN
        weight += sample.weights[i] * (term < CLEAR_MARGIN)
    sample.count = count
    return weight


cdef int fit_margin(
    ThreadScratch* thread, const Node* node, ObliqueSample* sample, Covariances* found,
    Regression* fit,
    double* sums,
) except -1 nogil:
    """The sample comes with its groups, and with all rows."""
    cdef double weight
    cdef int turn
    for turn in range(MAX_REFITS):
        take_covariances(node, sample, found)
        count_work(thread, 4 * <int64_t>node.count * sample.n_columns)
        find_spreads(sample, found, fit)
        fit_response(node, found, fit)
        weight = keep_unclear(node, found, fit, sample, sums)
        if found.n_rows * weight < FEWEST_UNCLEAR * fit.count * found.weight:
            break
        if turn > 1 and SETTLED_SHARE < weight / found.weight < 1 / SETTLED_SHARE:
            break
    return 0

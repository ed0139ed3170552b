# Refitting a direction on the rows near its boundary.
#
# Rows far from the boundary distort a regression, most of all in columns with long tails. So the
# fit is repeated without the rows that it already gets clearly right. That is Newton's method for a
# support vector machine with a squared hinge loss. Outliers are left out on either side.
#
# Provides: make_two_groups, refit_near_boundary
# Uses: simd/operations, data/rows, criteria/scales, state/state, state/node_stats,
#     split/oblique/covariances, split/oblique/directions

cdef enum:
    MAX_REFITS = 16
    MIN_ROWS_PER_TERM = 4  # with fewer rows near the boundary, refitting stops

cdef double CLEAR_DISTANCE = 0.45  # a fitted value this far from 0.5, on its own side, is clear
cdef double OUTLYING = 5  # a value this many standard deviations from its mean is an outlier
cdef double SETTLED_SHARE = 0.98  # refitting stops once the rows' weight changes by less than this


cdef void make_two_groups(
    const Node* node, int32_t output, const double* scores, uint8_t* groups
) noexcept nogil:
    """Put each row in group 0 or 1: by its class's score, or by its target's side of the mean."""
    cdef const Rows* rows = &node.problem.rows
    cdef Py_ssize_t start = output * rows.stride + node.start, i
    cdef Scale scale = output_scale(node, output)
    for i in range(node.count):
        if not rows.has_labels:
            groups[i] = scaled_target(&scale, rows.target[start + i]) > node.targets.means[output]
        else:
            groups[i] = scores[rows.label[start + i] - output * node.problem.layout.n_classes] > 0


cdef double keep_near_boundary(
    const Node* node, const Covariances* cov, const Regression* fit, ObliqueSample* sample,
    double* sums,
) noexcept nogil:
    """Keep in the sample the rows near the boundary or on its wrong side. Return their weight."""
    cdef double weight = 0, slope, mean, reach, term
    cdef const double* values
    cdef Py_ssize_t index, count = 0, n, i
    memset(sums, 0, node.count * sizeof(double))
    for n in range(fit.count):
        index = fit.terms[n]
        slope = fit.slopes[n] * fit.norm / fit.norms[index] * cov.steps[index]
        values, mean = value_in(sample, index), cov.means[index]
        reach = OUTLYING * fit.norms[index] / sqrt(cov.weight) / cov.steps[index]
        for i in range(node.count):
            term = values[i * WIDE_LANES] - mean
            sums[i] += NAN if fabs(term) > reach else slope * term if term == term else 0
    for i in range(node.count):
        sample.numbers[count] = i
        term = (sums[i] + fit.mean - 0.5) * (2 * sample.groups[i] - 1)
        count += term < CLEAR_DISTANCE
        weight += sample.weights[i] * (term < CLEAR_DISTANCE)
    sample.count = count
    return weight


cdef int refit_near_boundary(
    ThreadScratch* thread, const Node* node, ObliqueSample* sample, Covariances* cov,
    Regression* fit, double* sums,
) except -1 nogil:
    """Refit until the rows near the boundary settle. The sample must have groups and all rows."""
    cdef double weight
    cdef int iteration
    for iteration in range(MAX_REFITS):
        compute_covariances(node, sample, cov)
        count_work(thread, 4 * <int64_t>node.count * sample.n_columns)
        find_norms(sample, cov, fit)
        fit_response(node, cov, fit)
        weight = keep_near_boundary(node, cov, fit, sample, sums)
        if cov.n_rows * weight < MIN_ROWS_PER_TERM * fit.count * cov.weight:
            break
        if iteration > 1 and SETTLED_SHARE < weight / cov.weight < 1 / SETTLED_SHARE:
            break
    return 0

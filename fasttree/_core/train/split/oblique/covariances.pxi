# The covariances of some columns with each other and with the target, over some of a node's rows.
# The directions of oblique splits are fitted to these.
#
# Values and weights are first rounded to whole numbers, small enough that every sum of products is
# exact. A direction thus does not depend on the order of the rows or the width of a vector.
#
# Provides: MAX_TERMS, BLOCK_VALUES, ObliqueSample, Covariances, value_in, gather_sample,
#     round_weights, compute_covariances, covariance, target_covariance
# Uses: simd/operations, util/numbers, util/switches, data/rows, criteria/scales, state/state,
#     state/node_stats, split/sampled/values

cdef enum:
    MAX_TERMS = 32
    SUMMED_ROWS = 128  # the rows of one block, which stays in cache
    BLOCK_VALUES = SUMMED_ROWS * MAX_TERMS
    WEIGHT_STEPS = 128  # fractional weights are rounded so that their mean is about this


cdef struct ObliqueSample:
    # A node's values in the columns that a weighted sum may use.
    int32_t columns[MAX_TERMS]  # rising
    int32_t n_columns
    double* values  # for each WIDE_LANES columns, a run with a vector for each row
    Py_ssize_t stride  # from one run of `values` to the next
    double* weights  # by row number, rounded to whole numbers
    uint32_t* numbers  # the row numbers that the fit uses
    int32_t count
    int32_t output
    const uint8_t* groups  # 0 or 1 by row number, which is fitted in place of the output; or NULL


cdef struct Covariances:
    # Weighted sums of the rounded values. A missing or infinite value counts as its column's mean.
    double steps[MAX_TERMS]  # the rounding steps in one unit of each column; 0 if it is constant
    double means[MAX_TERMS]  # in the columns' own units
    double products[MAX_TERMS][MAX_TERMS]  # only the lower triangle is valid
    double sums[MAX_TERMS]
    double known[MAX_TERMS]  # the weight of the rows that have a value
    double* by_cell  # a row of column sums for each class; or one, of products with the target
    double* cell_weights  # by class
    double* scores  # by class: the number that stands for the class in a regression
    double* blocks  # scratch for a block's values, and for the same times their weights
    int32_t n_classes  # 0 if a numeric target is fitted
    double weight, target_sum, target_squares
    double n_rows  # the effective number of rows, given their weights


cdef inline const double* value_in(const ObliqueSample* sample, Py_ssize_t term) noexcept nogil:
    """Return the address of a column's value in row 0. Row i's is i * WIDE_LANES further on."""
    return sample.values + term // WIDE_LANES * sample.stride + term % WIDE_LANES


cdef inline Py_ssize_t padded_width(const ObliqueSample* sample) noexcept nogil:
    return (sample.n_columns + WIDE_LANES - 1) & -WIDE_LANES


cdef void gather_sample(
    const Node* node, const int32_t* columns, int32_t count, ObliqueSample* sample
) noexcept nogil:
    cdef int32_t first = 0
    cdef Ranges unused
    memcpy(sample.columns, columns, count * sizeof(int32_t))
    sample.n_columns = count
    while first < sample.n_columns:
        gather_values(
            node.problem.oblique.values, node, sample.columns + first,
            min(sample.n_columns - first, WIDE_LANES), <double*>value_in(sample, first),
            &unused, OFF,
        )
        first += WIDE_LANES


cdef void round_weights(const Node* node, double* rounded) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef double factor = WEIGHT_STEPS * <double>node.count / node.weight
    cdef int32_t i
    if node.problem.weights.whole:
        for i in range(node.count):
            rounded[i] = repeats_of(rows, node.start + i)
        return
    for i in range(node.count):
        rounded[i] = max(
            round_to_int(rows.weight[node.start + i] * node.scale.weight_unit * factor), 1
        )


cdef inline Doubles finite_values(const double* run, uint32_t number) noexcept nogil:
    """Load one row's vector of values, with NaN in place of an infinity."""
    cdef Doubles values = load_doubles(run + <Py_ssize_t>number * WIDE_LANES)
    return values + (values - values)


cdef inline Doubles zero_if_unknown(Doubles values) noexcept nogil:
    return max_skip_nan(values, broadcast_double(0)) + min_skip_nan(values, broadcast_double(0))


cdef inline Doubles in_steps(Doubles values, Doubles origins, Doubles steps) noexcept nogil:
    """Return the values as whole numbers of steps above their origins."""
    return (values - origins) * steps + broadcast_double(ROUNDER) - broadcast_double(ROUNDER)


cdef void choose_rounding(
    const ObliqueSample* sample, const double* run, double most_steps, double* origins,
    double* steps, double* means, double* known_weights,
) noexcept nogil:
    """Choose origins and steps for a vector of columns, and find their rounded means."""
    cdef Doubles lowest = broadcast_double(INFINITY), highest = broadcast_double(-INFINITY), values
    cdef Doubles total = broadcast_double(0), known = broadcast_double(0), weight
    cdef Py_ssize_t i
    for i in range(sample.count):
        values = finite_values(run, sample.numbers[i])
        lowest, highest = min_skip_nan(values, lowest), max_skip_nan(values, highest)
    store_doubles(origins, lowest)
    store_doubles(steps, broadcast_double(most_steps) / (highest - lowest))
    for i in range(WIDE_LANES):
        steps[i] = steps[i] if 0 < steps[i] < INFINITY else 0
    for i in range(sample.count):
        weight = broadcast_double(sample.weights[sample.numbers[i]])
        values = in_steps(finite_values(run, sample.numbers[i]), lowest, load_doubles(steps))
        total += max_skip_nan(values * weight, broadcast_double(0))
        known += max_skip_nan(values - values + weight, broadcast_double(0))
    store_doubles(known_weights, known)
    store_doubles(means, zero_if_unknown(in_steps(total / known, 0 * known, 1 + 0 * known)))


cdef inline void add_products(
    const double* block, const double* weighted, Py_ssize_t count, Py_ssize_t width,
    Covariances* cov,
) noexcept nogil:
    """Add a block of rows to `cov.products`.

    Four rows of the matrix are summed at a time, so that no addition waits for the one before.
    """
    cdef Doubles sums[4]
    cdef Doubles values
    cdef Py_ssize_t row = 0, first, i, n
    while row < width:
        first = 0
        while first < min(row + 4, width):
            for n in range(4):
                sums[n] = load_doubles(&cov.products[row + n][first])
            for i in range(count):
                values = load_doubles(weighted + i * MAX_TERMS + first)
                for n in range(4):
                    sums[n] += values * broadcast_double(block[i * MAX_TERMS + row + n])
            for n in range(4):
                store_doubles(&cov.products[row + n][first], sums[n])
            first += WIDE_LANES
        row += 4


cdef inline void add_targets(
    const Node* node, const ObliqueSample* sample, const uint32_t* numbers, const double* weighted,
    Py_ssize_t count, double most_steps, Covariances* cov,
) noexcept nogil:
    """Add a block of rows to the sums by class, or to the products with the target."""
    cdef const Rows* rows = &node.problem.rows
    cdef Py_ssize_t start = sample.output * rows.stride + node.start, cell = 0, first, i
    cdef Scale scale = output_scale(node, sample.output)
    cdef double factor = 0 if rows.target == NULL else most_steps / node.targets.reach
    cdef double target = 1, weight
    cdef double* sums
    for i in range(count):
        weight = sample.weights[numbers[i]]
        if cov.n_classes:
            cell = rows.label[start + numbers[i]] - sample.output * node.problem.layout.n_classes
            cov.cell_weights[cell] += weight
        else:
            if sample.groups != NULL:
                target = sample.groups[numbers[i]]
            else:
                target = scaled_target(&scale, rows.target[start + numbers[i]])
                target = round_to_int((target - node.targets.means[sample.output]) * factor)
            cov.target_sum += weight * target
            cov.target_squares += weight * target * target
        sums, first = cov.by_cell + cell * MAX_TERMS, 0
        while first < sample.n_columns:
            store_doubles(
                sums + first,
                load_doubles(sums + first)
                + load_doubles(weighted + i * MAX_TERMS + first) * broadcast_double(target),
            )
            first += WIDE_LANES


cdef void compute_covariances(
    const Node* node, const ObliqueSample* sample, Covariances* cov
) noexcept nogil:
    cdef double origins[MAX_TERMS]
    cdef double means[MAX_TERMS]
    cdef double* block = cov.blocks
    cdef double* weighted = block + BLOCK_VALUES
    cdef Py_ssize_t width = padded_width(sample), start = 0, count, first, i
    cdef const uint32_t* numbers
    cdef double weight = 0, squares = 0
    cdef Doubles values, sums
    for i in range(sample.count):
        weight += sample.weights[sample.numbers[i]]
        squares += sample.weights[sample.numbers[i]] * sample.weights[sample.numbers[i]]
    cov.weight, cov.target_sum, cov.target_squares = weight, 0, 0
    cov.n_classes = node.problem.layout.n_classes
    if not node.problem.rows.has_labels or sample.groups != NULL:
        cov.n_classes = 0
    cov.n_rows = weight if node.problem.weights.whole else weight * weight / squares
    cdef double most_steps = power_of_two((52 - exponent_above(weight + 1)) // 2)
    memset(cov.products, 0, (width + 3 & -4) * MAX_TERMS * sizeof(double))
    memset(cov.sums, 0, sizeof(cov.sums))
    memset(cov.by_cell, 0, max(cov.n_classes, 1) * MAX_TERMS * sizeof(double))
    memset(cov.cell_weights, 0, max(cov.n_classes, 1) * sizeof(double))
    for i in range(width // WIDE_LANES):
        first = i * WIDE_LANES
        choose_rounding(
            sample, value_in(sample, first), most_steps, origins + first, cov.steps + first,
            means + first, cov.known + first,
        )
    while start < sample.count:
        count, numbers, first = min(SUMMED_ROWS, sample.count - start), sample.numbers + start, 0
        while first < width:
            sums = load_doubles(cov.sums + first)
            for i in range(count):
                values = finite_values(value_in(sample, first), numbers[i])
                values = in_steps(
                    values, load_doubles(origins + first), load_doubles(cov.steps + first)
                )
                values = zero_if_unknown(values - load_doubles(means + first))
                store_doubles(block + i * MAX_TERMS + first, values)
                values *= broadcast_double(sample.weights[numbers[i]])
                store_doubles(weighted + i * MAX_TERMS + first, values)
                sums += values
            store_doubles(cov.sums + first, sums)
            first += WIDE_LANES
        add_products(block, weighted, count, sample.n_columns, cov)
        add_targets(node, sample, numbers, weighted, count, most_steps, cov)
        start += count
    for i in range(sample.n_columns):
        cov.means[i] = origins[i] + (means[i] + cov.sums[i] / weight) / cov.steps[i]


cdef inline double covariance(
    const Covariances* cov, Py_ssize_t one, Py_ssize_t other
) noexcept nogil:
    """Return the covariance of two rounded columns, times the total weight."""
    cdef double product = cov.products[max(one, other)][min(one, other)]
    return product - cov.sums[one] * cov.sums[other] / cov.weight


cdef inline double target_covariance(
    const Covariances* cov, Py_ssize_t cell, Py_ssize_t term
) noexcept nogil:
    """Return a column's covariance with the target or a class indicator, times the total weight."""
    cdef double total = cov.cell_weights[cell] if cov.n_classes else cov.target_sum
    return cov.by_cell[cell * MAX_TERMS + term] - cov.sums[term] * total / cov.weight

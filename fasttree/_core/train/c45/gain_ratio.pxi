# Scoring a column from its cells, by information gain and the split's own information.
#
# The entropy of a set times its weight is x log x of that weight, minus the sum of x log x over the
# weights of its classes. A scan first writes down every x, so that the logarithms can be taken a
# vector at a time.
#
# Provides: take_xlogx, score_categories, min_side_weight, cost_of_cuts, net_gain, score_thresholds
# Uses: simd/operations, util/numbers, c45/state

# In C4.5, each side of a threshold needs this share of the known weight divided by the number of
# classes. That rule never asks for more than MAX_SIDE_ROWS rows.
cdef double MIN_SIDE_SHARE = 0.1
cdef double MAX_SIDE_ROWS = 25


cdef void take_xlogx(double* values, Py_ssize_t count) noexcept nogil:
    """Replace each x by x log2 x. The array must be padded to a whole vector."""
    cdef Py_ssize_t i
    for i in range(count + WIDE_LANES - 1 & -WIDE_LANES):
        values[i] *= fast_log2(values[i])


cdef inline double sum_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i]
    return total


cdef inline double* start_terms(
    const C45Scratch* node_data, C45Scratch* scratch, int64_t known
) noexcept nogil:
    """Write the first terms, clear `passed_stats`, and return where the next term goes.

    The first terms are the node's known, missing and total weight, and then the known weight of
    each class.
    """
    cdef int32_t label
    scratch.terms[0] = known
    scratch.terms[1] = node_data.weight - known
    scratch.terms[2] = node_data.weight
    for label in range(node_data.n_classes):
        scratch.terms[3 + label] = scratch.known_stats[label]
        scratch.passed_stats[label] = 0
    return scratch.terms + 3 + node_data.n_classes


cdef inline void set_gain_and_split_info(
    const C45Scratch* node_data, const C45Scratch* scratch, double branches, double classes,
    ColumnGain* score,
) noexcept nogil:
    """Score a split from two sums of x log x: over its branches, and over the classes in each."""
    cdef double before = scratch.terms[0] - sum_of(scratch.terms + 3, node_data.n_classes)
    score.gain = max((before - (branches - classes)) / node_data.weight, 0.0)
    score.split_info = (scratch.terms[2] - scratch.terms[1] - branches) / node_data.weight


cdef void score_categories(
    const C45Scratch* node_data, C45Scratch* scratch, int64_t known, ColumnGain* score
) noexcept nogil:
    """Score the split with a branch for each category, if two branches are heavy enough."""
    cdef Cells cells = scratch.cells
    cdef double* terms = start_terms(node_data, scratch, known)
    cdef int64_t* passed = scratch.passed_stats
    cdef int64_t weight = 0
    cdef int32_t first = 0, n_terms = 0, n_branches = 0, n_large_branches = 0, i, j
    for i in range(cells.count):
        passed[cells.labels[i]] += cells.weights[i]
        weight += cells.weights[i]
        if cells.ranks[i] != cells.ranks[i + 1]:
            for j in range(first, i + 1):
                terms[n_terms] = passed[cells.labels[j]]
                n_terms += passed[cells.labels[j]] != 0
                passed[cells.labels[j]] = 0
            scratch.branch_terms[n_branches] = weight
            n_branches += 1
            n_large_branches += weight >= node_data.min_weight
            first, weight = i + 1, 0
    if n_large_branches >= 2:
        take_xlogx(scratch.terms, terms + n_terms - scratch.terms)
        take_xlogx(scratch.branch_terms, n_branches)
        set_gain_and_split_info(
            node_data, scratch, sum_of(scratch.branch_terms, n_branches), sum_of(terms, n_terms),
            score,
        )


cdef inline int64_t min_side_weight(const C45Scratch* node_data, int64_t known) noexcept nogil:
    cdef const C45Problem* problem = node_data.problem
    cdef double wanted = MIN_SIDE_SHARE * known / problem.n_classes
    wanted = min(wanted, MAX_SIDE_ROWS * problem.unit_weight)
    wanted = max(node_data.min_weight, 0 if problem.is_id3 else wanted * (1 - 1e-9))
    return max(<int64_t>min(wanted, 2.0**62), 1)


cdef inline double cost_of_cuts(const C45Scratch* node_data, Py_ssize_t n_cuts) noexcept nogil:
    """Return the bits per row that it takes to name one of a column's cuts."""
    return log2(<double>n_cuts) * node_data.problem.unit_weight / node_data.weight


cdef inline double net_gain(const C45Problem* problem, double gain, double cost) noexcept nogil:
    """Return a threshold's gain less the cost that C4.5 charges, or -1 if that leaves none."""
    if problem.is_id3:
        return gain
    return gain - cost if gain - cost > SAME_GAIN else -1


cdef void score_thresholds(
    const C45Scratch* node_data, C45Scratch* scratch, int64_t known, bint descends,
    ColumnGain* score,
) noexcept nogil:
    """Score an ordered column by its threshold of highest gain, if any is allowed."""
    cdef Cells cells = scratch.cells
    cdef double* terms = start_terms(node_data, scratch, known)
    cdef double* branch_terms = scratch.branch_terms
    cdef double* classes = scratch.thread.by_row.gains  # by cut: the sum of its class terms
    cdef uint32_t* ends = scratch.thread.spill  # by cut: the last cell before it
    cdef int64_t* passed = scratch.passed_stats
    cdef int64_t weight = 0
    cdef int64_t min_side = min_side_weight(node_data, known)
    cdef Py_ssize_t n_cuts = 0, cut = 0, label, i
    for i in range(cells.count):
        label = cells.labels[i]
        passed[label] += cells.weights[i]
        weight += cells.weights[i]
        terms[2 * i], terms[2 * i + 1] = passed[label], scratch.known_stats[label] - passed[label]
        branch_terms[2 * n_cuts], branch_terms[2 * n_cuts + 1] = weight, known - weight
        ends[n_cuts] = i
        n_cuts += (cells.ranks[i] != cells.ranks[i + 1]) & (min(weight, known - weight) >= min_side)
    if n_cuts == 0:
        return
    take_xlogx(scratch.terms, terms + 2 * (ends[n_cuts - 1] + 1) - scratch.terms)
    take_xlogx(branch_terms, 2 * n_cuts)

    # A cell changes the terms of only one class, so the sum over classes is kept up to date.
    cdef double* class_terms = scratch.class_terms
    cdef double total = sum_of(scratch.terms + 3, node_data.n_classes), best = -INFINITY, term
    memcpy(class_terms, scratch.terms + 3, node_data.n_classes * sizeof(double))
    for i in range(ends[n_cuts - 1] + 1):
        term = terms[2 * i] + terms[2 * i + 1]
        total += term - class_terms[cells.labels[i]]
        class_terms[cells.labels[i]] = term
        classes[cut] = total
        cut += i == ends[cut]
    for cut in range(n_cuts):
        best = max(best, classes[cut] - (branch_terms[2 * cut] + branch_terms[2 * cut + 1]))
    best -= SAME_GAIN * node_data.weight
    cut = n_cuts - 1 if descends else 0  # ties go to the lowest threshold
    while classes[cut] - (branch_terms[2 * cut] + branch_terms[2 * cut + 1]) < best:
        cut += -1 if descends else 1

    set_gain_and_split_info(
        node_data, scratch, branch_terms[2 * cut] + branch_terms[2 * cut + 1], classes[cut], score
    )
    score.ranks[descends] = cells.ranks[ends[cut]]
    score.ranks[not descends] = cells.ranks[ends[cut] + 1]
    score.gain = net_gain(scratch.problem, score.gain, cost_of_cuts(node_data, n_cuts))

# Scoring each column by information gain and gain ratio, and choosing the column to split on.
#
# The entropy of a set times its weight is x log x of that weight, minus the sum of x log x over the
# weights of its classes. A scan first writes down every x, so that the logarithms can be taken a
# vector at a time.
#
# Provides: score_columns, choose_column
# Uses: simd/operations, util/numbers, data/sorted_index, state/splits, state/state,
#     split/sampled/ranks, c45/state, c45/cells

cdef double AVERAGE_SLACK = 1e-3  # a gain this far below the average still counts as average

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


cdef inline double min_side_weight(const C45Scratch* node_data, int64_t known) noexcept nogil:
    cdef const C45Problem* problem = node_data.problem
    cdef double wanted = MIN_SIDE_SHARE * known / problem.n_classes
    wanted = min(wanted, MAX_SIDE_ROWS * problem.unit_weight)
    if problem.is_id3:
        return node_data.min_weight
    return max(node_data.min_weight, wanted * (1 - 1e-9))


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
    cdef int64_t min_side = max(<int64_t>min(min_side_weight(node_data, known), 2.0**62), 1)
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
    # C4.5 charges for the bits that it takes to name one of the cuts.
    if not scratch.problem.is_id3:
        score.gain -= log2(<double>n_cuts) * scratch.problem.unit_weight / node_data.weight
        if score.gain <= SAME_GAIN:
            score.gain = -1


cdef int score_columns(
    const C45Scratch* node_data, C45Scratch* scratch, ColumnRange part
) except -1 nogil:
    """Fill `node_data.scores` for a range of the node's active columns."""
    cdef const C45Problem* problem = scratch.problem
    cdef uint32_t* gathered = <uint32_t*>scratch.thread.gathered
    cdef Py_ssize_t stride = rank_stride(node_data.count), slot
    cdef int32_t column, n
    cdef int64_t known
    cdef ColumnGain* score
    for n in range(part.first, part.end):
        slot, column = (n - part.first) % GATHERED_AT_ONCE, node_data.columns[n]
        if slot == 0:
            gather_ranks(
                &scratch.thread, problem.ranks, node_data.row_ids, node_data.count,
                node_data.columns + n, min(GATHERED_AT_ONCE, part.end - n),
            )
        known = fill_cells(node_data, scratch, &problem.ranks[column], gathered + slot * stride)
        score = &node_data.scores[column]
        score.gain, score.split_info, score.is_constant = -1, 1, known == 0
        if known and problem.n_categories[column]:
            score_categories(node_data, scratch, known, score)
        elif known:
            score_thresholds(
                node_data, scratch, known, problem.ranks[column].omitted == OMITS_LOWEST, score
            )
        score.ratio = score.gain / (1 if problem.is_id3 else max(score.split_info, SAME_GAIN))
    return 0


cdef int32_t choose_column(const C45Scratch* scratch, int32_t n_active) noexcept nogil:
    """Return the column of highest ratio, or NO_COLUMN. Ties go to the first column.

    C4.5 considers only the columns whose gain is at least the average.
    """
    cdef const C45Problem* problem = scratch.problem
    cdef const ColumnGain* scores = scratch.scores
    cdef double total = 0, min_gain = 0, best = -1
    cdef int32_t n_averaged = 0, chosen = NO_COLUMN, column, n
    if not problem.is_id3:
        for n in range(n_active):
            column = scratch.columns[n]
            if scores[column].gain >= 0 and problem.n_categories[column] < problem.many_categories:
                total += scores[column].gain
                n_averaged += 1
        if n_averaged == 0:
            return NO_COLUMN
        min_gain = max(total / n_averaged - AVERAGE_SLACK, SAME_GAIN)
    for n in range(n_active):
        if scores[scratch.columns[n]].gain >= min_gain:
            best = max(best, scores[scratch.columns[n]].ratio)
    for n in range(n_active):
        column = scratch.columns[n]
        if scores[column].gain >= min_gain and scores[column].ratio >= best - SAME_GAIN:
            chosen = column if chosen == NO_COLUMN else min(chosen, column)
    return chosen

# The information gain and the gain ratio of each column, and C4.5's choice between them.
#
# The entropy of a set, times its weight, is x log x of that weight less x log x of each class's.
# Scans write down every x first, so that the logarithms can be taken a vector at a time.

cdef double AVERAGE_SLACK = 1e-3  # a gain this far below the average still counts
cdef double LEAST_SIDE_SHARE = 0.1  # of the weight for each class, on each side of a threshold
cdef double MOST_SIDE_ROWS = 25  # that this asks for


cdef void take_xlogx(double* values, Py_ssize_t count) noexcept nogil:
    """The array is padded to a vector."""
    cdef Py_ssize_t i
    for i in range(count + WIDE_LANES - 1 & -WIDE_LANES):
        values[i] *= quick_log2(values[i])


cdef inline double sum_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i]
    return total


cdef inline double* open_terms(const Desk* node, Desk* desk, int64_t known) noexcept nogil:
    """Begin the terms with the node's known, missing and whole weight, and the known by class."""
    cdef int32_t label
    desk.terms[0], desk.terms[1], desk.terms[2] = known, node.weight - known, node.weight
    for label in range(node.n_classes):
        desk.terms[3 + label] = desk.known[label]
        desk.passed[label] = 0
    return desk.terms + 3 + node.n_classes


cdef inline void rate(
    const Desk* node, const Desk* desk, double branches, double classes, Rating* rating
) noexcept nogil:
    """Take the sums of x log x over the branches, and over the classes in each."""
    cdef double before = desk.terms[0] - sum_of(desk.terms + 3, node.n_classes)
    rating.gain = max((before - (branches - classes)) / node.weight, 0.0)
    rating.information = (desk.terms[2] - desk.terms[1] - branches) / node.weight


cdef void rate_levels(const Desk* node, Desk* desk, int64_t known, Rating* rating) noexcept nogil:
    cdef Cells cells = desk.cells
    cdef double* terms = open_terms(node, desk, known)
    cdef int64_t* passed = desk.passed
    cdef int64_t weight = 0
    cdef int32_t first = 0, n_terms = 0, n_branches = 0, n_heavy = 0, i, j
    for i in range(cells.count):
        passed[cells.labels[i]] += cells.weights[i]
        weight += cells.weights[i]
        if cells.ranks[i] != cells.ranks[i + 1]:
            for j in range(first, i + 1):
                terms[n_terms] = passed[cells.labels[j]]
                n_terms += passed[cells.labels[j]] != 0
                passed[cells.labels[j]] = 0
            desk.sides[n_branches] = weight
            n_branches += 1
            n_heavy += weight >= node.min_weight
            first, weight = i + 1, 0
    if n_heavy >= 2:
        take_xlogx(desk.terms, terms + n_terms - desk.terms)
        take_xlogx(desk.sides, n_branches)
        rate(node, desk, sum_of(desk.sides, n_branches), sum_of(terms, n_terms), rating)


cdef inline double least_side(const Desk* node, int64_t known) noexcept nogil:
    cdef const Course* course = node.course
    cdef double wanted = LEAST_SIDE_SHARE * known / course.n_classes
    wanted = min(wanted, MOST_SIDE_ROWS * course.row)
    return node.min_weight if course.plain else max(node.min_weight, wanted * (1 - 1e-9))


cdef void rate_thresholds(
    const Desk* node, Desk* desk, int64_t known, bint descends, Rating* rating
) noexcept nogil:
    cdef Cells cells = desk.cells
    cdef double* terms = open_terms(node, desk, known)
    cdef double* sides = desk.sides
    cdef double* classes = desk.worker.gains  # by cut
    cdef uint32_t* ends = desk.worker.spill  # by cut: the cell before it
    cdef int64_t* passed = desk.passed
    cdef int64_t weight = 0, least = max(<int64_t>min(least_side(node, known), 2.0**62), 1)
    cdef Py_ssize_t n_cuts = 0, cut = 0, label, i
    for i in range(cells.count):
        label = cells.labels[i]
        passed[label] += cells.weights[i]
        weight += cells.weights[i]
        terms[2 * i], terms[2 * i + 1] = passed[label], desk.known[label] - passed[label]
        sides[2 * n_cuts], sides[2 * n_cuts + 1], ends[n_cuts] = weight, known - weight, i
        n_cuts += (cells.ranks[i] != cells.ranks[i + 1]) & (min(weight, known - weight) >= least)
    if n_cuts == 0:
        return
    take_xlogx(desk.terms, terms + 2 * (ends[n_cuts - 1] + 1) - desk.terms)
    take_xlogx(sides, 2 * n_cuts)

    # A cell changes the terms of one class only.
    cdef double* latest = desk.latest
    cdef double total = sum_of(desk.terms + 3, node.n_classes), best = -INFINITY, term
    memcpy(latest, desk.terms + 3, node.n_classes * sizeof(double))
    for i in range(ends[n_cuts - 1] + 1):
        term = terms[2 * i] + terms[2 * i + 1]
        total += term - latest[cells.labels[i]]
        latest[cells.labels[i]] = term
        classes[cut] = total
        cut += i == ends[cut]
    for cut in range(n_cuts):
        best = max(best, classes[cut] - (sides[2 * cut] + sides[2 * cut + 1]))
    best -= SAME_GAIN * node.weight
    cut = n_cuts - 1 if descends else 0  # ties go to the lowest threshold
    while classes[cut] - (sides[2 * cut] + sides[2 * cut + 1]) < best:
        cut += -1 if descends else 1

    rate(node, desk, sides[2 * cut] + sides[2 * cut + 1], classes[cut], rating)
    rating.ranks[descends] = cells.ranks[ends[cut]]
    rating.ranks[not descends] = cells.ranks[ends[cut] + 1]
    if not desk.course.plain:  # naming one of the cuts takes information too
        rating.gain -= log2(<double>n_cuts) * desk.course.row / node.weight
        if rating.gain <= SAME_GAIN:
            rating.gain = -1


cdef int rate_columns(const Desk* node, Desk* desk, Share share) except -1 nogil:
    """Rate a share of the columns of the node on one desk, with the scratch space of any."""
    cdef const Course* course = desk.course
    cdef uint32_t* gathered = <uint32_t*>desk.worker.gathered
    cdef Py_ssize_t stride = rank_stride(node.count), slot
    cdef int32_t column, n
    cdef int64_t known
    cdef Rating* rating
    for n in range(share.first, share.end):
        slot, column = (n - share.first) % GATHERED_AT_ONCE, node.columns[n]
        if slot == 0:
            gather_ranks(
                &desk.worker, course.ranks, node.index, node.count, node.columns + n,
                min(GATHERED_AT_ONCE, share.end - n),
            )
        known = fill_cells(node, desk, &course.ranks[column], gathered + slot * stride)
        rating = &node.ratings[column]
        rating.gain, rating.information, rating.is_spent = -1, 1, known == 0
        if known and course.n_levels[column]:
            rate_levels(node, desk, known, rating)
        elif known:
            rate_thresholds(node, desk, known, course.ranks[column].rest == REST_LOWEST, rating)
        rating.ratio = rating.gain / (1 if course.plain else max(rating.information, SAME_GAIN))
    return 0


cdef int32_t choose_column(const Desk* desk, int32_t n_live) noexcept nogil:
    """Return the first of highest ratio among those of average gain or more, or NO_COLUMN."""
    cdef const Course* course = desk.course
    cdef const Rating* ratings = desk.ratings
    cdef double total = 0, least_gain = 0, best = -1
    cdef int32_t n_averaged = 0, chosen = NO_COLUMN, column, n
    if not course.plain:
        for n in range(n_live):
            column = desk.columns[n]
            if ratings[column].gain >= 0 and course.n_levels[column] < course.many_levels:
                total += ratings[column].gain
                n_averaged += 1
        if n_averaged == 0:
            return NO_COLUMN
        least_gain = max(total / n_averaged - AVERAGE_SLACK, SAME_GAIN)
    for n in range(n_live):
        if ratings[desk.columns[n]].gain >= least_gain:
            best = max(best, ratings[desk.columns[n]].ratio)
    for n in range(n_live):
        column = desk.columns[n]
        if ratings[column].gain >= least_gain and ratings[column].ratio >= best - SAME_GAIN:
            chosen = column if chosen == NO_COLUMN else min(chosen, column)
    return chosen

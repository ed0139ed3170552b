# The oblique search. After the single columns, a node tries a few weighted sums of columns.
#
# It tries a ridge regression on the target, two random sparse directions, and a refit of the
# regression on the rows near its boundary. Small nodes skip the random directions and the refit.
#
# Provides: search_oblique
# Uses: simd/operations, util/numbers, util/memory, data/sorted_index, criteria/stats, state/splits,
#     state/state, state/node_stats, split/choice, split/presorted/filter,
#     split/oblique/covariances, split/oblique/directions, split/oblique/refit,
#     split/oblique/projections

cdef enum:
    MAX_OUTPUTS_TRIED = 3
    RANDOM_DIRECTIONS = 2
    MIN_RANDOM_ROWS = 32
    CANDIDATE_FACTOR = 2  # a sum chooses among this many times the columns that a node draws
    MIN_CANDIDATES = 4
    REFIT_ROWS = 32  # the rows for each term that a refit needs
    REFIT_DEPTH = 3  # from this depth on, a refit does not help a tree that draws columns

cdef double CHANCE_ROWS = 4  # one more term may save the loss of so many rows by chance


cdef int32_t draw_candidates(
    ThreadScratch* thread, const Node* node, int32_t* candidates
) except -1 nogil:
    """List the columns that a sum may use, and return how many.

    These are all of them, or a random subset together with the best single column.
    """
    cdef const Problem* problem = node.problem
    cdef int32_t n_wanted = max(CANDIDATE_FACTOR * problem.limits.max_columns, MIN_CANDIDATES)
    cdef int32_t best = NO_COLUMN if node.best.rounded_gain == NO_SPLIT else node.best.cut.column
    cdef int32_t count = 0, n
    if n_wanted >= problem.oblique.n_columns:
        memcpy(candidates, problem.oblique.columns, problem.oblique.n_columns * sizeof(int32_t))
        return problem.oblique.n_columns
    cdef uint64_t* drawn = <uint64_t*>allocate(&thread.pool, n_column_words(problem) * 8)
    draw_subset(drawn, problem.oblique.n_columns, n_wanted, splitmix64(node.seed, 3))
    for n in range(problem.oblique.n_columns):
        candidates[count] = problem.oblique.columns[n]
        count += has_column(drawn, n) or problem.oblique.columns[n] == best
    release(&thread.pool, drawn)
    return count


cdef void score_terms(
    const Node* node, const ObliqueSample* sample, const Covariances* cov, double* relevance
) noexcept nogil:
    """Score each column by what it explains alone, plus what it adds to the sample's others."""
    cdef double centred_squares = cov.target_squares - cov.target_sum * cov.target_sum / cov.weight
    cdef double explained, scaled
    cdef int32_t index, cell, n
    cdef Regression fit
    find_norms(sample, cov, &fit)
    memset(relevance, 0, sample.n_columns * sizeof(double))
    for n in range(fit.count):
        index, explained = fit.terms[n], 0
        for cell in range(max(cov.n_classes, 1)):
            scaled = target_covariance(cov, cell, index) / fit.norms[index]
            explained += scaled * scaled / max(cov.cell_weights[cell] + centred_squares, 1.0)
        relevance[index] = explained
    if cov.n_rows >= REFIT_ROWS * MAX_WIDE_LANES:
        fit_response(node, cov, &fit)
        for n in range(fit.count):
            relevance[fit.terms[n]] += own_share(&fit, n)


cdef int choose_terms(
    ThreadScratch* thread, const Node* node, const int32_t* candidates, int32_t n_candidates,
    ObliqueSample* sample, Covariances* cov,
) except -1 nogil:
    """Gather the candidate columns into the sample; if they are too many, those that score best."""
    cdef double scores[MAX_TERMS + 1]
    cdef double relevance[MAX_WIDE_LANES]
    cdef int32_t kept[MAX_TERMS + 1]
    cdef int32_t first = 0, n_kept = 0, weakest, index, n
    if n_candidates <= MAX_TERMS:
        gather_sample(node, candidates, n_candidates, sample)
        return 0
    while first < n_candidates:
        gather_sample(node, candidates + first, min(n_candidates - first, MAX_WIDE_LANES), sample)
        compute_covariances(node, sample, cov)
        count_work(thread, 32 * <int64_t>node.count + 64 * node.problem.layout.n_classes)
        score_terms(node, sample, cov, relevance)
        for index in range(sample.n_columns):
            kept[n_kept], scores[n_kept] = sample.columns[index], relevance[index]
            n_kept += scores[n_kept] > 0
            if n_kept > MAX_TERMS:
                weakest = 0
                for n in range(n_kept):
                    weakest = n if scores[n] <= scores[weakest] else weakest
                n_kept -= 1
                for n in range(weakest, n_kept):
                    kept[n], scores[n] = kept[n + 1], scores[n + 1]
        first += MAX_WIDE_LANES
    gather_sample(node, kept, n_kept, sample)
    return 0


cdef inline double n_contrasts(const Covariances* cov) noexcept nogil:
    """Return the effective number of classes less one, and at least 1.

    The loss is spread over about that many distinctions among classes, and a split draws one.
    """
    cdef double squares = 0
    cdef int32_t cell
    for cell in range(cov.n_classes):
        squares += cov.cell_weights[cell] * cov.cell_weights[cell]
    return max(cov.weight * cov.weight / squares - 1, 1.0) if squares else 1


cdef inline int try_fit(
    ThreadScratch* thread, Node* node, Cell* passed, const ObliqueSample* sample,
    const Covariances* cov, const Regression* fit, Projection* projection,
) except -1 nogil:
    cdef Direction direction
    if make_direction(sample, cov, fit, &direction):
        try_direction(thread, node, passed, sample, &direction, projection)
    return 0


cdef inline int search_sample(
    ThreadScratch* thread, Node* node, Cell* passed, ObliqueSample* sample, Covariances* cov,
    Projection* projection, uint8_t* groups,
) except -1 nogil:
    """Try the fitted, random and refitted directions for the sample's output."""
    cdef Regression fit
    cdef int32_t attempt
    compute_covariances(node, sample, cov)
    count_work(thread, 4 * <int64_t>node.count * sample.n_columns + 256 * cov.n_classes)
    find_norms(sample, cov, &fit)
    if fit.count < 2:
        return 0
    cdef double evidence = log(cov.n_rows)  # as the Bayesian information criterion asks
    projection.chance_share = CHANCE_ROWS / cov.n_rows / n_contrasts(cov)
    fit_response(node, cov, &fit)
    drop_weak_terms(cov, &fit, evidence)
    try_fit(thread, node, passed, sample, cov, &fit, projection)

    for attempt in range(RANDOM_DIRECTIONS if cov.n_rows >= MIN_RANDOM_ROWS else 0):
        draw_slopes(&fit, splitmix64(node.seed, 4 + attempt + RANDOM_DIRECTIONS * sample.output))
        try_fit(thread, node, passed, sample, cov, &fit, projection)

    cdef bint refit_helps = node.limits.drawn == NULL or node.depth < REFIT_DEPTH
    if cov.n_rows >= REFIT_ROWS * fit.count and refit_helps:
        make_two_groups(node, sample.output, cov.scores, groups)
        sample.groups = groups
        refit_near_boundary(thread, node, sample, cov, &fit, projection.sums)
        drop_weak_terms(cov, &fit, evidence)
        try_fit(thread, node, passed, sample, cov, &fit, projection)
    return 0


cdef int search_oblique(ThreadScratch* thread, Node* node, Cell* passed) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef Py_ssize_t room = node.count + PADDING & -16, n_outputs = problem.rows.n_outputs
    cdef Py_ssize_t attempt, i
    cdef int32_t* candidates = <int32_t*>allocate(
        &thread.pool, problem.oblique.n_columns * sizeof(int32_t)
    )
    cdef int32_t n_candidates = draw_candidates(thread, node, candidates)
    cdef Py_ssize_t width = min(n_candidates + WIDE_LANES - 1 & -WIDE_LANES, MAX_TERMS)
    cdef size_t by_class = problem.layout.n_classes * (MAX_TERMS + 2) * sizeof(double)
    cdef size_t block_bytes = 2 * BLOCK_VALUES * sizeof(double)
    cdef char* memory = <char*>allocate(
        &thread.pool, block_bytes + (8 * width + 29) * room + by_class
    )
    cdef char* cursor = memory
    cdef ObliqueSample sample
    cdef Covariances cov
    cdef Projection projection
    cov.blocks = <double*>take_bytes(&cursor, block_bytes)
    sample.values, sample.stride = <double*>take_bytes(&cursor, 8 * width * room), room * WIDE_LANES
    sample.weights = <double*>take_bytes(&cursor, 8 * room)
    sample.numbers = <uint32_t*>take_bytes(&cursor, 4 * room)
    projection.sums = <double*>take_bytes(&cursor, 8 * room)
    projection.ranks = <uint32_t*>take_bytes(&cursor, 4 * room)
    projection.sorted_index = SortedIndex(
        <uint32_t*>take_bytes(&cursor, 4 * room), 0, 0, OMITS_MISSING, 0, 0
    )
    cdef uint8_t* groups = <uint8_t*>take_bytes(&cursor, room)
    cov.by_cell = <double*>cursor
    cov.cell_weights = cov.by_cell + problem.layout.n_classes * MAX_TERMS
    cov.scores = cov.cell_weights + problem.layout.n_classes

    prepare_index_filter(node, 0, True)
    projection.single_gain = 0
    if node.best.rounded_gain != NO_SPLIT:
        projection.single_gain = node.best.rounded_gain * node.search.step
    round_weights(node, sample.weights)
    for attempt in range(min(n_outputs, MAX_OUTPUTS_TRIED)):
        sample.output, sample.count = (node.seed % n_outputs + attempt) % n_outputs, node.count
        sample.groups = NULL
        for i in range(node.count):
            sample.numbers[i] = i
        choose_terms(thread, node, candidates, n_candidates, &sample, &cov)
        search_sample(thread, node, passed, &sample, &cov, &projection, groups)
    release(&thread.pool, memory)
    release(&thread.pool, candidates)
    return 0

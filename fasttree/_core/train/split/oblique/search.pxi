# The oblique search: after the single columns, a node tries a few weighted sums of columns.
#
# Provides: search_oblique
# Uses: simd/operations, util/numbers, util/memory, data/sorted_index, criteria/stats, state/splits,
#     state/state, state/node_stats, split/choice, split/presorted/filter,
#     split/oblique/covariances, split/oblique/directions, split/oblique/margins,
#     split/oblique/projections

cdef enum:
    MAX_OUTPUTS_TRIED = 3
    RANDOM_DIRECTIONS = 2
    FEWEST_RANDOM_ROWS = 32
    CANDIDATE_FACTOR = 2  # times as many columns as are tried singly
    MIN_CANDIDATES = 4
    REFIT_ROWS = 32  # for each term
    REFIT_DEPTH = 3  # below it, the refit does nothing for trees that draw columns

cdef double CHANCE_ROWS = 4  # a further term may save the loss of so many rows by luck


cdef int32_t draw_candidates(
    ThreadScratch* thread, const Node* node, int32_t* candidates
) except -1 nogil:
    """List the columns that a sum may use: all; or some at random, and the best single one."""
    cdef const Problem* problem = node.problem
    cdef int32_t n_wanted = max(CANDIDATE_FACTOR * problem.limits.max_columns, MIN_CANDIDATES), count = 0
    cdef int32_t best = NO_COLUMN if node.best.rounded_gain == NO_SPLIT else node.best.cut.column, n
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
    const Node* node, const ObliqueSample* sample, const Covariances* found, double* relevance
) noexcept nogil:
    """Write how much each column says of the target: alone, plus what it adds to these others."""
    cdef double spread = found.target_squares - found.target_sum * found.target_sum / found.weight
    cdef double explained, link
    cdef int32_t place, cell, n
    cdef Regression fit
    find_spreads(sample, found, &fit)
    memset(relevance, 0, sample.n_columns * sizeof(double))
    for n in range(fit.count):
        place, explained = fit.terms[n], 0
        for cell in range(max(found.n_classes, 1)):
            link = cell_covariance(found, cell, place) / fit.spreads[place]
            explained += link * link / max(found.cell_weights[cell] + spread, 1.0)
        relevance[place] = explained
    if found.n_rows >= REFIT_ROWS * MAX_WIDE_LANES:
        fit_response(node, found, &fit)
        for n in range(fit.count):
            relevance[fit.terms[n]] += own_share(&fit, n)


cdef int choose_terms(
    ThreadScratch* thread, const Node* node, const int32_t* candidates, int32_t n_candidates,
    ObliqueSample* sample,
    Covariances* found,
) except -1 nogil:
    """Gather the pool's columns, or if they are too many, those that say most of the target."""
    cdef double scores[MAX_TERMS + 1]
    cdef double relevance[MAX_WIDE_LANES]
    cdef int32_t kept[MAX_TERMS + 1]
    cdef int32_t first = 0, n_kept = 0, weakest, place, n
    if n_candidates <= MAX_TERMS:
        gather_sample(node, candidates, n_candidates, sample)
        return 0
    while first < n_candidates:
        gather_sample(node, candidates + first, min(n_candidates - first, MAX_WIDE_LANES), sample)
        take_covariances(node, sample, found)
        count_work(thread, 32 * <int64_t>node.count + 64 * node.problem.layout.n_classes)
        score_terms(node, sample, found, relevance)
        for place in range(sample.n_columns):
            kept[n_kept], scores[n_kept] = sample.columns[place], relevance[place]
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


cdef inline double n_contrasts(const Covariances* found) noexcept nogil:
    """A split draws one distinction among classes, and the loss is spread over about so many."""
    cdef double squares = 0
    cdef int32_t cell
    for cell in range(found.n_classes):
        squares += found.cell_weights[cell] * found.cell_weights[cell]
    return max(found.weight * found.weight / squares - 1, 1.0) if squares else 1


cdef inline int try_fit(
    ThreadScratch* thread, Node* node, Cell* passed, const ObliqueSample* sample,
    const Covariances* found,
    const Regression* fit, Projection* projection,
) except -1 nogil:
    cdef Direction direction
    if make_direction(sample, found, fit, &direction):
        try_direction(thread, node, passed, sample, &direction, projection)
    return 0


cdef inline int search_sample(
    ThreadScratch* thread, Node* node, Cell* passed, ObliqueSample* sample, Covariances* found,
    Projection* projection, uint8_t* groups,
) except -1 nogil:
    cdef Regression fit
    cdef int32_t turn
    take_covariances(node, sample, found)
    count_work(thread, 4 * <int64_t>node.count * sample.n_columns + 256 * found.n_classes)
    find_spreads(sample, found, &fit)
    if fit.count < 2:
        return 0
    cdef double evidence = log(found.n_rows)  # as the Bayesian information criterion asks
    projection.chance_share = CHANCE_ROWS / found.n_rows / n_contrasts(found)
    fit_response(node, found, &fit)
    drop_weak_terms(found, &fit, evidence)
    try_fit(thread, node, passed, sample, found, &fit, projection)

    for turn in range(RANDOM_DIRECTIONS if found.n_rows >= FEWEST_RANDOM_ROWS else 0):
        draw_slopes(&fit, splitmix64(node.seed, 4 + turn + RANDOM_DIRECTIONS * sample.output))
        try_fit(thread, node, passed, sample, found, &fit, projection)

    if found.n_rows >= REFIT_ROWS * fit.count and (node.limits.drawn == NULL or node.depth < REFIT_DEPTH):
        halve_rows(node, sample.output, found.scores, groups)
        sample.groups = groups
        fit_margin(thread, node, sample, found, &fit, projection.sums)
        drop_weak_terms(found, &fit, evidence)
        try_fit(thread, node, passed, sample, found, &fit, projection)
    return 0


cdef int search_oblique(ThreadScratch* thread, Node* node, Cell* passed) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef Py_ssize_t room = node.count + PADDING & -16, n_outputs = problem.rows.n_outputs, turn, i
    cdef int32_t* candidates = <int32_t*>allocate(
        &thread.pool, problem.oblique.n_columns * sizeof(int32_t)
    )
    cdef int32_t n_candidates = draw_candidates(thread, node, candidates)
    cdef Py_ssize_t width = min(n_candidates + WIDE_LANES - 1 & -WIDE_LANES, MAX_TERMS)
    cdef size_t by_class = problem.layout.n_classes * (MAX_TERMS + 2) * sizeof(double)
    cdef char* memory = <char*>allocate(&thread.pool, (8 * width + 29) * room + by_class)
    cdef char* cursor = memory
    cdef ObliqueSample sample
    cdef Covariances found
    cdef Projection projection
    sample.values, sample.stride = <double*>take_bytes(&cursor, 8 * width * room), room * WIDE_LANES
    sample.weights = <double*>take_bytes(&cursor, 8 * room)
    sample.numbers = <uint32_t*>take_bytes(&cursor, 4 * room)
    projection.sums = <double*>take_bytes(&cursor, 8 * room)
    projection.ranks = <uint32_t*>take_bytes(&cursor, 4 * room)
    projection.sorted_index = SortedIndex(
        <uint32_t*>take_bytes(&cursor, 4 * room), 0, 0, OMITS_MISSING, 0, 0
    )
    cdef uint8_t* groups = <uint8_t*>take_bytes(&cursor, room)
    found.by_cell = <double*>cursor
    found.cell_weights = found.by_cell + problem.layout.n_classes * MAX_TERMS
    found.scores = found.cell_weights + problem.layout.n_classes

    prepare_index_filter(node, 0, True)
    projection.single_gain = 0 if node.best.rounded_gain == NO_SPLIT else node.best.rounded_gain * node.search.step
    round_weights(node, sample.weights)
    for turn in range(min(n_outputs, MAX_OUTPUTS_TRIED)):
        sample.output, sample.count = (node.seed % n_outputs + turn) % n_outputs, node.count
        sample.groups = NULL
        for i in range(node.count):
            sample.numbers[i] = i
        choose_terms(thread, node, candidates, n_candidates, &sample, &found)
        search_sample(thread, node, passed, &sample, &found, &projection, groups)
    release(&thread.pool, memory)
    release(&thread.pool, candidates)
    return 0

# The oblique search: after the single columns, a node tries a few weighted sums of columns.

cdef enum:
    MAX_OUTPUTS_TRIED = 3
    RANDOM_DIRECTIONS = 2
    FEWEST_RANDOM_ROWS = 32
    POOL_FACTOR = 2  # times as many columns as are tried singly
    LEAST_POOL = 4
    REFIT_ROWS = 32  # for each term
    REFIT_DEPTH = 3  # below it, the refit does nothing for trees that draw columns

cdef double CHANCE_ROWS = 4  # a further term may save the loss of so many rows by luck


cdef int32_t draw_pool(Worker* worker, const Node* node, int32_t* pool) except -1 nogil:
    """List the columns that a sum may use: all; or some at random, and the best single one."""
    cdef const Problem* problem = node.problem
    cdef int32_t n_wanted = max(POOL_FACTOR * problem.limits.max_columns, LEAST_POOL), count = 0
    cdef int32_t best = NO_COLUMN if node.best.merit == NO_SPLIT else node.best.cut.column, n
    if n_wanted >= problem.n_summable:
        memcpy(pool, problem.summable, problem.n_summable * sizeof(int32_t))
        return problem.n_summable
    cdef uint64_t* drawn = <uint64_t*>borrow(&worker.pool, n_column_words(problem) * 8)
    draw_subset(drawn, problem.n_summable, n_wanted, scramble(node.seed, 3))
    for n in range(problem.n_summable):
        pool[count] = problem.summable[n]
        count += has_column(drawn, n) or problem.summable[n] == best
    give_back(&worker.pool, drawn)
    return count


cdef void rate_terms(
    const Node* node, const Sample* sample, const Covariances* found, double* merits
) noexcept nogil:
    """Write how much each column says of the target: alone, plus what it adds to these others."""
    cdef double spread = found.target_squares - found.target_sum * found.target_sum / found.weight
    cdef double explained, link
    cdef int32_t place, cell, n
    cdef Regression fit
    find_spreads(sample, found, &fit)
    memset(merits, 0, sample.n_columns * sizeof(double))
    for n in range(fit.count):
        place, explained = fit.terms[n], 0
        for cell in range(max(found.n_classes, 1)):
            link = cell_covariance(found, cell, place) / fit.spreads[place]
            explained += link * link / max(found.cell_weights[cell] + spread, 1.0)
        merits[place] = explained
    if found.n_rows >= REFIT_ROWS * MAX_WIDE_LANES:
        fit_response(node, found, &fit)
        for n in range(fit.count):
            merits[fit.terms[n]] += own_share(&fit, n)


cdef int choose_terms(
    Worker* worker, const Node* node, const int32_t* pool, int32_t n_pooled, Sample* sample,
    Covariances* found,
) except -1 nogil:
    """Gather the pool's columns, or if they are too many, those that say most of the target."""
    cdef double scores[MAX_TERMS + 1]
    cdef double merits[MAX_WIDE_LANES]
    cdef int32_t kept[MAX_TERMS + 1]
    cdef int32_t first = 0, n_kept = 0, weakest, place, n
    if n_pooled <= MAX_TERMS:
        gather_sample(node, pool, n_pooled, sample)
        return 0
    while first < n_pooled:
        gather_sample(node, pool + first, min(n_pooled - first, MAX_WIDE_LANES), sample)
        take_covariances(node, sample, found)
        spend(worker, 32 * <int64_t>node.count + 64 * node.problem.n_classes)
        rate_terms(node, sample, found, merits)
        for place in range(sample.n_columns):
            kept[n_kept], scores[n_kept] = sample.columns[place], merits[place]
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
    Worker* worker, Node* node, Cell* passed, const Sample* sample, const Covariances* found,
    const Regression* fit, Projection* projection,
) except -1 nogil:
    cdef Direction direction
    if make_direction(sample, found, fit, &direction):
        try_direction(worker, node, passed, sample, &direction, projection)
    return 0


cdef inline int search_sample(
    Worker* worker, Node* node, Cell* passed, Sample* sample, Covariances* found,
    Projection* projection, uint8_t* groups,
) except -1 nogil:
    cdef Regression fit
    cdef int32_t turn
    take_covariances(node, sample, found)
    spend(worker, 4 * <int64_t>node.count * sample.n_columns + 256 * found.n_classes)
    find_spreads(sample, found, &fit)
    if fit.count < 2:
        return 0
    cdef double evidence = log(found.n_rows)  # as the Bayesian information criterion asks
    projection.chance_share = CHANCE_ROWS / found.n_rows / n_contrasts(found)
    fit_response(node, found, &fit)
    drop_weak_terms(found, &fit, evidence)
    try_fit(worker, node, passed, sample, found, &fit, projection)

    for turn in range(RANDOM_DIRECTIONS if found.n_rows >= FEWEST_RANDOM_ROWS else 0):
        draw_slopes(&fit, scramble(node.seed, 4 + turn + RANDOM_DIRECTIONS * sample.output))
        try_fit(worker, node, passed, sample, found, &fit, projection)

    if found.n_rows >= REFIT_ROWS * fit.count and (node.drawn == NULL or node.depth < REFIT_DEPTH):
        halve_rows(node, sample.output, found.scores, groups)
        sample.groups = groups
        fit_margin(worker, node, sample, found, &fit, projection.sums)
        drop_weak_terms(found, &fit, evidence)
        try_fit(worker, node, passed, sample, found, &fit, projection)
    return 0


cdef int search_oblique(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef Py_ssize_t room = node.count + PADDING & -16, n_outputs = problem.rows.n_outputs, turn, i
    cdef int32_t* pool = <int32_t*>borrow(&worker.pool, problem.n_summable * sizeof(int32_t))
    cdef int32_t n_pooled = draw_pool(worker, node, pool)
    cdef Py_ssize_t width = min(n_pooled + WIDE_LANES - 1 & -WIDE_LANES, MAX_TERMS)
    cdef size_t by_class = problem.n_classes * (MAX_TERMS + 2) * sizeof(double)
    cdef char* memory = <char*>borrow(&worker.pool, (8 * width + 29) * room + by_class)
    cdef char* cursor = memory
    cdef Sample sample
    cdef Covariances found
    cdef Projection projection
    sample.values, sample.stride = <double*>carve(&cursor, 8 * width * room), room * WIDE_LANES
    sample.weights = <double*>carve(&cursor, 8 * room)
    sample.numbers = <uint32_t*>carve(&cursor, 4 * room)
    projection.sums = <double*>carve(&cursor, 8 * room)
    projection.ranks = <uint32_t*>carve(&cursor, 4 * room)
    projection.listed = List(<uint32_t*>carve(&cursor, 4 * room), 0, 0, REST_MISSING, 0, 0)
    cdef uint8_t* groups = <uint8_t*>carve(&cursor, room)
    found.by_cell = <double*>cursor
    found.cell_weights = found.by_cell + problem.n_classes * MAX_TERMS
    found.scores = found.cell_weights + problem.n_classes

    prepare_list_screen(node, 0, True)
    projection.single_gain = 0 if node.best.merit == NO_SPLIT else node.best.merit * node.step
    round_weights(node, sample.weights)
    for turn in range(min(n_outputs, MAX_OUTPUTS_TRIED)):
        sample.output, sample.count = (node.seed % n_outputs + turn) % n_outputs, node.count
        sample.groups = NULL
        for i in range(node.count):
            sample.numbers[i] = i
        choose_terms(worker, node, pool, n_pooled, &sample, &found)
        search_sample(worker, node, passed, &sample, &found, &projection, groups)
    give_back(&worker.pool, memory)
    give_back(&worker.pool, pool)
    return 0

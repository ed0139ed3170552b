# The search of extremely randomized trees: one random cut of each drawn column. It reads the values
# of the node's rows, and sorts nothing.
#
# Each lane of a vector holds one column, so the work for a row does not depend on the number of
# classes. Each 64-bit word of the stats becomes a vector, with a sum for each lane.
#
# Provides: gather_values, search_values
# Uses: simd/operations, util/memory, data/table, data/row_major, data/sorted_index, data/rows,
#     criteria/scales, criteria/stats, criteria/criteria, state/splits, state/state,
#     state/node_stats, split/choice, split/presorted/thresholds

cdef enum:
    FETCH_AHEAD = 12  # how many rows ahead to prefetch
    CACHED_ROWS = 512  # a node with no more rows finds them in cache, from its parent's search


cdef inline void fetch_row(const void* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((size - 1) // CACHE_LINE + 1):
        prefetch(<const char*>row + line * CACHE_LINE)
    prefetch(<const char*>row + size - 1)


cdef void shuffle_values(
    const Real* table, const Node* node, const int32_t* columns, int32_t n_columns, double* gathered
) noexcept nogil:
    """Gather columns that lie close together: load their span of each row, and shuffle it."""
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef Py_ssize_t width = node.problem.n_columns, count = node.count, i
    cdef int32_t halves = sizeof(Real) // 8  # 1 if a value takes two lanes
    cdef int32_t size = (columns[n_columns - 1] + 1 - columns[0]) << halves
    cdef Ints lanes = min_lanes(lane_indices() >> broadcast(halves), broadcast(n_columns - 1))
    cdef Ints offsets = shuffle(load(<const uint32_t*>columns, first_lanes(n_columns)), lanes)
    cdef Ints words
    offsets = (offsets - broadcast(columns[0])) << broadcast(halves)
    offsets |= lane_indices() & broadcast(halves)
    table += columns[0]
    for i in range(count):
        if count - i > FETCH_AHEAD and count > CACHED_ROWS:
            fetch_row(table + row_ids[i + FETCH_AHEAD] * width, 4 * size)
        words = table_lookup(<const uint32_t*>(table + row_ids[i] * width), size, offsets)
        if Real is float:
            store_doubles(gathered + i * WIDE_LANES, promote_to_doubles(words))
        else:
            store(<uint32_t*>(gathered + i * WIDE_LANES), words, ALL_LANES)


cdef void fetch_values(
    const Real* table, const Node* node, const int32_t* columns, int32_t n_columns, double* gathered
) noexcept nogil:
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef Py_ssize_t width = node.problem.n_columns, count = node.count, lane, i
    cdef Py_ssize_t offsets[MAX_WIDE_LANES]
    cdef const Real* row
    if (columns[n_columns - 1] + 1 - columns[0]) * sizeof(Real) <= 4 * <size_t>REGISTER_TABLE_SIZE:
        shuffle_values(table, node, columns, n_columns, gathered)
        return
    for lane in range(WIDE_LANES):
        offsets[lane] = columns[min(lane, n_columns - 1)]
    for i in range(count):
        row = table + row_ids[i] * width
        for lane in range(WIDE_LANES):
            gathered[i * WIDE_LANES + lane] = row[offsets[lane]]


cdef inline void gather_values(
    const RowMajorValues* values, const Node* node, const int32_t* columns, int32_t n_columns,
    double* gathered,
) noexcept nogil:
    """Write a vector for each of the node's rows, with a lane for each of the rising `columns`.

    Lanes past the last column repeat it.
    """
    if values.is_float32:
        fetch_values(<const float*>values.data, node, columns, n_columns, gathered)
    else:
        fetch_values(<const double*>values.data, node, columns, n_columns, gathered)


cdef struct Ranges:
    double lowest[MAX_WIDE_LANES]
    double highest[MAX_WIDE_LANES]
    int64_t n_missing[MAX_WIDE_LANES]


cdef inline void find_ranges(
    const double* gathered, Py_ssize_t count, Ranges* ranges
) noexcept nogil:
    cdef Doubles lowest = broadcast_double(INFINITY), highest = broadcast_double(-INFINITY), values
    cdef Longs n_missing = broadcast_long(count)
    cdef Py_ssize_t i
    for i in range(count):
        values = load_doubles(gathered + i * WIDE_LANES)
        lowest, highest = min_skip_nan(values, lowest), max_skip_nan(values, highest)
        n_missing += less_equal(values, values)
    store_doubles(ranges.lowest, lowest)
    store_doubles(ranges.highest, highest)
    store_longs(ranges.n_missing, n_missing)


cdef inline void sum_lanes(
    const Node* node, const Cell* kind, const double* gathered, const double* limits, int64_t* sums
) noexcept nogil:
    """In each lane, sum the stats of the rows whose value is at most that lane's limit."""
    cdef Rows rows = node.problem.rows
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), size = n_words * WIDE_LANES
    cdef Py_ssize_t start = node.start, count = node.count, output, word, which, i
    cdef bint classes = rows.has_labels
    cdef Doubles thresholds = load_doubles(limits)
    cdef Longs passes, term
    # With one output of two classes, and in regression, the sums stay in registers: `whole` for
    # all the rows that pass, and `second` for those of the second class.
    cdef Longs whole[MAX_CELL_WORDS]
    cdef Longs second[MAX_CELL_WORDS]
    cdef const int32_t* labels = node.classes.labels
    cdef int64_t* target
    cdef Scale scale
    cdef Cell cell
    if classes and (node.classes.count > 2 or rows.n_outputs > 1):
        for i in range(node.classes.count):
            for word in range(n_words):
                store_longs(sums + labels[i] * size + word * WIDE_LANES, broadcast_long(0))
        for output in range(rows.n_outputs):
            for i in range(count):
                target = sums + row_cell(&cell, &rows, start + i, output, &node.scale) * size
                passes = less_equal(load_doubles(gathered + i * WIDE_LANES), thresholds)
                for word in range(n_words):
                    term = passes & broadcast_long((<int64_t*>&cell)[word])
                    store_longs(target, load_longs(target) + term)
                    target += WIDE_LANES
        return
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for word in range(n_words):
            whole[word] = second[word] = broadcast_long(0)
        for i in range(count):
            which = row_cell(&cell, &rows, start + i, output, &scale)
            passes = less_equal(load_doubles(gathered + i * WIDE_LANES), thresholds)
            for word in range(n_words):
                term = passes & broadcast_long((<int64_t*>&cell)[word])
                whole[word] += term
                if Cell is Count or Cell is WeightedCount:
                    second[word] += term & broadcast_long(-(which == labels[1]))
        for word in range(n_words):
            target = sums + word * WIDE_LANES
            store_longs(
                target + nth_cell(kind, node.classes, output) * size, whole[word] - second[word]
            )
            if Cell is Count or Cell is WeightedCount:
                store_longs(target + labels[1] * size, second[word])


cdef inline int32_t read_lane(
    const Node* node, const int64_t* sums, Py_ssize_t lane, Cell* stats
) noexcept nogil:
    """Copy one lane's sums to `stats`, and return its number of rows."""
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), which, word, n
    cdef int32_t n_rows = 0, n_outputs = node.problem.rows.n_outputs
    for n in range(node.classes.count):
        which = nth_cell(stats, node.classes, n)
        for word in range(n_words):
            (<int64_t*>&stats[which])[word] = sums[(which * n_words + word) * WIDE_LANES + lane]
        n_rows += <int32_t>sums[which * n_words * WIDE_LANES + lane]
    return n_rows if n_outputs == 1 else n_rows // n_outputs


cdef inline void lane_gains(const Node* node, const int64_t* sums, double* gains) noexcept nogil:
    """Write every lane's gain in squared error at once, so that most lanes need not be tried."""
    cdef double whole = node.weight, total = (<const Sum*>node.stats).total, weight
    cdef Py_ssize_t lane
    for lane in range(WIDE_LANES):
        weight = repeats_in(sums[lane])
        gains[lane] = squared_error_gain(
            weight, sums[WIDE_LANES + lane], whole - weight, total - sums[WIDE_LANES + lane]
        )


cdef inline void search_lanes(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t count,
    int64_t* sums,
) noexcept nogil:
    """Try one random cut of each of up to WIDE_LANES columns."""
    cdef double* gathered = <double*>thread.gathered
    cdef int64_t* known_sums = sums + node.problem.layout.n_bytes // sizeof(int64_t) * WIDE_LANES
    cdef Cell* missing = <Cell*>thread.missing_stats
    cdef Cell* known = <Cell*>thread.known_stats
    cdef double thresholds[MAX_WIDE_LANES]
    cdef double gains[MAX_WIDE_LANES]
    cdef int64_t any_missing = 0
    cdef Py_ssize_t lane
    cdef bint has_gains = False
    cdef Ranges ranges
    cdef SplitCandidate cut
    gather_values(node.problem.sampled.values, node, columns, count, gathered)
    find_ranges(gathered, node.count, &ranges)
    for lane in range(WIDE_LANES):
        any_missing |= ranges.n_missing[lane]
        thresholds[lane] = draw_threshold(
            node, columns[lane], ranges.lowest[lane], ranges.highest[lane]
        )
    sum_lanes(node, passed, gathered, thresholds, sums)
    if any_missing:
        sum_lanes(node, passed, gathered, ranges.highest, known_sums)
    if Cell is Sum:
        if node.problem.criterion.kind == SQUARED_ERROR and node.problem.rows.n_outputs == 1:
            has_gains = True
            lane_gains(node, sums, gains)

    cut.kind = GATHERED
    cut.stats_on_right = False
    for lane in range(count):
        cut.n_missing = ranges.n_missing[lane]
        if has_gains and cut.n_missing == 0 and gains[lane] < node.best.floor - node.search.step:
            continue
        cut.column, cut.placed.threshold, cut.source = columns[lane], thresholds[lane], lane
        if cut.placed.threshold == INFINITY and cut.n_missing in (0, node.count):
            flip_column(node.limits.constant, cut.column)
            continue
        if cut.n_missing:
            read_lane(node, known_sums, lane, known)
            complement(missing, node.stats, known, node.classes)
        try_cut(node, passed, read_lane(node, sums, lane, passed), missing, &cut)


cdef inline void mark_by_values(Node* node, const double* gathered) noexcept nogil:
    """Write each row's side of the best cut, and find the cut's margin."""
    cdef SplitCandidate* cut = &node.best.cut
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef double threshold = cut.placed.threshold, value
    cdef double nearest_values[2][MAX_WIDE_LANES]
    cdef Doubles below = broadcast_double(-INFINITY), above = broadcast_double(INFINITY), values
    cdef Doubles limit = broadcast_double(threshold)
    cdef Longs passes
    cdef uint8_t missing_left = cut.missing_left
    cdef Py_ssize_t count = node.count, lane = cut.source, i
    for i in range(count):
        value, values = gathered[i * WIDE_LANES + lane], load_doubles(gathered + i * WIDE_LANES)
        side[i] = (value > threshold) if missing_left else not value <= threshold
        passes = less_equal(values, limit)
        below = max_skip_nan(mask_as_nan(values, ~passes), below)
        above = min_skip_nan(mask_as_nan(values, passes), above)
    store_doubles(nearest_values[0], below)
    store_doubles(nearest_values[1], above)
    cut.placed = place_between(
        &node.problem.sources[cut.column],
        nearest_values[0][lane],
        nearest_values[1][lane] if threshold < INFINITY else NAN,
        threshold,
    )
    cut.kind, cut.neighbours[0] = MARKED, NO_ROW


cdef int search_values(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Try one random cut of each column, and write each row's side of the best.

    The node must have no best cut yet. `columns` must rise, and be readable to a whole vector.
    """
    cdef int64_t* sums = <int64_t*>allocate(
        &thread.pool, 2 * WIDE_LANES * node.problem.layout.n_bytes
    )
    cdef int32_t first = 0
    while first < n_columns:
        search_lanes(
            thread, node, passed, columns + first, min(n_columns - first, WIDE_LANES), sums
        )
        count_work(
            thread, 16 * (<int64_t>node.count * node.problem.rows.n_outputs + node.classes.count)
        )
        first += WIDE_LANES
    release(&thread.pool, sums)
    if node.best.rounded_gain != NO_SPLIT:
        if node.best.cut.column < columns[first - WIDE_LANES]:
            gather_values(
                node.problem.sampled.values, node, &node.best.cut.column, 1,
                <double*>thread.gathered,
            )
            node.best.cut.source = 0
        mark_by_values(node, <const double*>thread.gathered)
    return 0

# One random cut of each column, from gathered values and with no sort.
#
# Columns go side by side, so that compilers make each loop over them one vector operation.
# A row then costs the same for any number of classes.

cdef enum:
    VALUE_LANES = 8
    MAX_CELL_WORDS = 5


cdef inline void gather_values(
    const Node* node, const int32_t* columns, int32_t n_columns, double* gathered
) noexcept nogil:
    """Lanes past the last column repeat it."""
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef Values values = node.problem.values[0]
    cdef Py_ssize_t places[VALUE_LANES]
    cdef Py_ssize_t count = node.count, first = columns[0], row, lane, i
    if n_columns == VALUE_LANES and columns[VALUE_LANES - 1] - first == VALUE_LANES - 1:
        for i in range(count):
            row = index[i]
            for lane in range(VALUE_LANES):
                gathered[i * VALUE_LANES + lane] = cell_at(&values, row, first + lane)
        return
    for lane in range(VALUE_LANES):
        places[lane] = columns[min(lane, n_columns - 1)]
    for i in range(count):
        row = index[i]
        for lane in range(VALUE_LANES):
            gathered[i * VALUE_LANES + lane] = cell_at(&values, row, places[lane])


cdef struct Ranges:
    double lowest[VALUE_LANES]
    double highest[VALUE_LANES]
    int64_t n_missing[VALUE_LANES]


cdef inline Ranges find_ranges(const double* gathered, Py_ssize_t count) noexcept nogil:
    cdef Ranges found
    cdef Py_ssize_t lane, i
    cdef double value
    for lane in range(VALUE_LANES):
        found.lowest[lane], found.highest[lane], found.n_missing[lane] = INFINITY, -INFINITY, 0
    for i in range(count):
        for lane in range(VALUE_LANES):
            value = gathered[i * VALUE_LANES + lane]
            found.lowest[lane] = value if value < found.lowest[lane] else found.lowest[lane]
            found.highest[lane] = value if value > found.highest[lane] else found.highest[lane]
            found.n_missing[lane] += value != value
    return found


cdef inline void tally_lanes(
    const Node* node, const Cell* _kind, const double* gathered, const double* thresholds, int64_t* sums
) noexcept nogil:
    """Tally the rows up to each lane's threshold. Each word of a tally has a sum for each lane."""
    cdef Rows rows = node.problem.rows
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), size = n_words * VALUE_LANES
    cdef Py_ssize_t start = node.start, count = node.count, output, word, lane, i
    cdef double limits[VALUE_LANES]
    cdef int64_t running[MAX_CELL_WORDS * VALUE_LANES]  # in registers, where one cell takes all
    cdef int64_t* target
    cdef Scale scale
    cdef Cell cell
    memcpy(limits, thresholds, sizeof(limits))
    for i in range(node.classes.count):
        memset(sums + nth_cell(_kind, node.classes, i) * size, 0, size * sizeof(int64_t))
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        memset(running, 0, size * sizeof(int64_t))
        for i in range(count):
            target = sums + row_cell(&cell, &rows, start + i, output, &scale) * size
            if Cell is Sum or Cell is WeightedSum:
                target = running
            for word in range(n_words):
                for lane in range(VALUE_LANES):
                    target[word * VALUE_LANES + lane] += (
                        (<int64_t*>&cell)[word] if gathered[i * VALUE_LANES + lane] <= limits[lane] else 0
                    )
        if Cell is Sum or Cell is WeightedSum:
            memcpy(sums + output * size, running, size * sizeof(int64_t))


cdef inline int32_t take_lane(
    const Node* node, const int64_t* sums, Py_ssize_t lane, Cell* tally
) noexcept nogil:
    """Copy out one lane's tally, and return its rows."""
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), which, word, n
    for n in range(node.classes.count):
        which = nth_cell(tally, node.classes, n)
        for word in range(n_words):
            (<int64_t*>&tally[which])[word] = sums[(which * n_words + word) * VALUE_LANES + lane]
    n = rows_in(tally, node.classes)
    return n if node.problem.rows.n_outputs == 1 else n // node.problem.rows.n_outputs


cdef inline void search_lanes(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns, int64_t* sums
) noexcept nogil:
    cdef double* gathered = <double*>worker.gathered
    cdef int64_t* known_sums = sums + node.problem.tally_size // sizeof(int64_t) * VALUE_LANES
    cdef Cell* missing = <Cell*>worker.tallies[1]
    cdef Cell* known = <Cell*>worker.tallies[2]
    cdef double thresholds[VALUE_LANES]
    cdef int64_t any_missing = 0
    cdef Py_ssize_t lane
    cdef Cut cut
    gather_values(node, columns, n_columns, gathered)
    cdef Ranges ranges = find_ranges(gathered, node.count)
    for lane in range(VALUE_LANES):
        any_missing |= ranges.n_missing[lane]
        thresholds[lane] = draw_threshold(
            node, columns[lane], ranges.lowest[lane], ranges.highest[lane]
        )
    tally_lanes(node, passed, gathered, thresholds, sums)
    if any_missing:
        tally_lanes(node, passed, gathered, ranges.highest, known_sums)

    cut.kind = VALUED
    cut.tally_is_right = False
    for lane in range(n_columns):
        cut.column, cut.threshold = columns[lane], thresholds[lane]
        cut.n_missing = ranges.n_missing[lane]
        if cut.threshold == INFINITY and cut.n_missing in (0, node.count):
            flip_column(node.spent, cut.column)
            continue
        if cut.n_missing:
            take_lane(node, known_sums, lane, known)
            complement(missing, node.tally, known, node.classes)
        try_cut(node, passed, take_lane(node, sums, lane, passed), missing, &cut)


cdef int search_values(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """`columns` rise, and may be read to the end of their last group of lanes."""
    cdef int64_t* sums = <int64_t*>borrow(&worker.pool, 2 * VALUE_LANES * node.problem.tally_size)
    while n_columns > 0:
        search_lanes(worker, node, passed, columns, min(n_columns, VALUE_LANES), sums)
        columns += VALUE_LANES
        n_columns -= VALUE_LANES
        spend(worker, 16 * (<int64_t>node.count * node.problem.rows.n_outputs + node.classes.count))
    give_back(&worker.pool, sums)
    return 0

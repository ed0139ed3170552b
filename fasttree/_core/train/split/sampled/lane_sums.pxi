# Summing the stats of the rows that pass the random cuts of a batch of columns.
#
# Each 64-bit word of the stats becomes MAX_WIDE_LANES words, with a lane for each column. Values
# that are gathered by row are summed for all columns at once, so the work for a row does not depend
# on the number of classes.
#
# Provides: write_row_totals, sum_lanes, suits_columns, write_second_class, sum_by_column,
#     read_cell, read_lane
# Uses: simd/operations, util/switches, data/rows, criteria/scales, criteria/stats, state/state,
#     state/node_stats, split/sampled/values

cdef inline int64_t* row_totals(const Node* node, Py_ssize_t output) noexcept nogil:
    return <int64_t*>(node.problem.rows.spare + output * node.problem.rows.stride + node.start)


cdef inline void write_row_totals(const Node* node) noexcept nogil:
    """Write the total of each row's cell, so that each batch of columns need not compute it."""
    cdef Rows rows = node.problem.rows
    cdef Py_ssize_t start = node.start, count = node.count, output, i
    cdef int64_t* totals
    cdef Scale scale
    cdef Sum cell
    rows.cells = NULL  # as it is outside boosting; now the compiler knows
    for output in range(rows.n_outputs):
        scale, totals = output_scale(node, output), row_totals(node, output)
        for i in range(count):
            row_cell(&cell, &rows, start + i, output, &scale)
            totals[i] = cell.total


cdef inline void sum_in_registers(
    const Node* node, const Cell* kind, const Rows* rows, int32_t output, const double* gathered,
    const double* limits, int64_t* sums, int n_lanes,
) noexcept nogil:
    """Do what `sum_lanes` does, for one output of a regression or of two classes."""
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), size = n_words * MAX_WIDE_LANES
    cdef Py_ssize_t start = node.start, count = node.count, part, word, i
    cdef const int64_t* totals = row_totals(node, output)
    cdef const int32_t* labels = node.classes.labels
    cdef int32_t which = 0
    cdef Scale scale = output_scale(node, output)
    cdef Longs passes, term
    cdef Longs whole[2][MAX_CELL_WORDS]  # of all the rows that pass
    cdef Longs second[2][MAX_CELL_WORDS]  # of those that have the second class
    cdef int64_t* target
    cdef Cell cell
    for part in range(n_lanes // WIDE_LANES):
        for word in range(n_words):
            whole[part][word] = second[part][word] = broadcast_long(0)
    for i in range(count):
        if Cell is Sum:
            cell.rows, cell.total = 1 + (repeats_of(rows, start + i) << 32), totals[i]
        else:
            which = row_cell(&cell, rows, start + i, output, &scale)
        for part in range(n_lanes // WIDE_LANES):
            passes = less_equal(
                load_doubles(gathered + i * n_lanes + part * WIDE_LANES),
                load_doubles(limits + part * WIDE_LANES),
            )
            for word in range(n_words):
                term = passes & broadcast_long((<int64_t*>&cell)[word])
                whole[part][word] += term
                if Cell is Count or Cell is WeightedCount:
                    second[part][word] += term & broadcast_long(-(which == labels[1]))
    for part in range(n_lanes // WIDE_LANES):
        for word in range(n_words):
            target = sums + word * MAX_WIDE_LANES + part * WIDE_LANES
            store_longs(
                target + nth_cell(kind, node.classes, output) * size,
                whole[part][word] - second[part][word],
            )
            if Cell is Count or Cell is WeightedCount:
                store_longs(target + labels[1] * size, second[part][word])


cdef inline void sum_by_class(
    const Node* node, const Cell* _kind, const Rows* rows, const double* gathered,
    const double* limits, int64_t* sums, int n_lanes,
) noexcept nogil:
    """Do what `sum_lanes` does, for any number of classes and outputs."""
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), size = n_words * MAX_WIDE_LANES
    cdef Py_ssize_t start = node.start, count = node.count, output, part, word, i
    cdef Scale scale = node.scale
    cdef Doubles thresholds[2]
    cdef Longs passes
    cdef int64_t* own
    cdef int64_t* target
    cdef Cell cell
    for part in range(n_lanes // WIDE_LANES):
        thresholds[part] = load_doubles(limits + part * WIDE_LANES)
    for i in range(node.classes.count):
        memset(sums + node.classes.labels[i] * size, 0, size * sizeof(int64_t))
    for output in range(rows.n_outputs):
        for i in range(count):
            own = sums + row_cell(&cell, rows, start + i, output, &scale) * size
            for part in range(n_lanes // WIDE_LANES):
                passes = less_equal(
                    load_doubles(gathered + i * n_lanes + part * WIDE_LANES), thresholds[part]
                )
                for word in range(n_words):
                    target = own + word * MAX_WIDE_LANES + part * WIDE_LANES
                    store_longs(
                        target,
                        load_longs(target) + (passes & broadcast_long((<int64_t*>&cell)[word])),
                    )


cdef void sum_lanes(
    const Node* node, const Cell* kind, const double* gathered, const double* limits, int64_t* sums,
    Switch _is_wide,
) noexcept nogil:
    """In each lane, sum the stats of the rows whose value is at most that lane's limit."""
    cdef Rows rows = node.problem.rows
    cdef int n_lanes = count_batch_lanes(Switch is On)
    cdef int32_t output
    if Cell is Count or Cell is WeightedCount:
        if node.classes.count > 2 or rows.n_outputs > 1:
            sum_by_class(node, kind, &rows, gathered, limits, sums, n_lanes)
            return
    for output in range(rows.n_outputs):
        sum_in_registers(node, kind, &rows, output, gathered, limits, sums, n_lanes)


cdef inline bint suits_columns(const Node* node, int32_t n_columns) noexcept nogil:
    """Return whether to gather by column, which leaves no lane idle if the columns are few."""
    cdef const Rows* rows = &node.problem.rows
    return (
        node.count >= 8 * WIDE_LANES  # so the columns and their padding fit in `thread.gathered`
        and n_columns < count_batch_lanes(True)
        and rows.weight == NULL
        and rows.n_outputs == 1
        and node.classes.count <= 2
    )


cdef inline void write_second_class(const Node* node) noexcept nogil:
    """Write as each row's total whether it has the second of the node's two classes."""
    cdef const uint32_t* label = node.problem.rows.label + node.start
    cdef uint32_t second = node.classes.labels[1]
    cdef int64_t* totals = row_totals(node, 0)
    cdef Py_ssize_t count = node.count, i
    for i in range(count):
        totals[i] = label[i] == second


cdef void sum_by_column(
    const Node* node, const Cell* _kind, const double* gathered, int32_t n_columns,
    const double* limits, int64_t* sums,
) noexcept nogil:
    """Do what `sum_lanes` does, for a node that `suits_columns`."""
    cdef const int64_t* totals = row_totals(node, 0)
    cdef const int32_t* labels = node.classes.labels
    cdef Py_ssize_t n_vectors = (node.count + WIDE_LANES - 1) // WIDE_LANES, n, i
    cdef int64_t one_row = 1 + (1LL << 32), n_rows, total
    cdef int64_t lanes[2][MAX_WIDE_LANES]
    cdef Longs passes, passed_rows, passed_totals
    cdef Doubles limit
    for n in range(MAX_WIDE_LANES):
        passed_rows = passed_totals = broadcast_long(0)
        if n < n_columns:
            limit = broadcast_double(limits[n])
            for i in range(n_vectors):
                passes = less_equal(load_doubles(gathered + i * WIDE_LANES), limit)
                passed_rows -= passes
                passed_totals += passes & load_longs(totals + i * WIDE_LANES)
            gathered += column_stride(node)
        store_longs(lanes[0], passed_rows)
        store_longs(lanes[1], passed_totals)
        n_rows = total = 0
        for i in range(WIDE_LANES):
            n_rows, total = n_rows + lanes[0][i], total + lanes[1][i]
        if Cell is Sum:
            sums[n], sums[MAX_WIDE_LANES + n] = n_rows * one_row, total
        else:
            sums[labels[0] * MAX_WIDE_LANES + n] = (n_rows - total) * one_row
            sums[labels[1] * MAX_WIDE_LANES + n] = total * one_row


cdef inline void read_cell(
    const int64_t* sums, Py_ssize_t which, Py_ssize_t lane, Cell* cell
) noexcept nogil:
    cdef Py_ssize_t n_words = sizeof(Cell) // sizeof(int64_t), word
    for word in range(n_words):
        (<int64_t*>cell)[word] = sums[(which * n_words + word) * MAX_WIDE_LANES + lane]


cdef inline int32_t read_lane(
    const Node* node, const int64_t* sums, Py_ssize_t lane, Cell* stats
) noexcept nogil:
    """Copy one lane's sums to `stats`, and return its number of rows."""
    cdef int32_t n_rows = 0, which, n
    for n in range(node.classes.count):
        which = nth_cell(stats, node.classes, n)
        read_cell(sums, which, lane, &stats[which])
        n_rows += <int32_t>stats[which].rows
    return per_output(node, n_rows)

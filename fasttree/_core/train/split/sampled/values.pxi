# Gathering a node's values from the row-major copy of the table, for random cuts and oblique
# splits. They are laid out by row, with a column in each lane of a vector, or else by column.
#
# Provides: Ranges, count_batch_lanes, gather_values, column_stride, gather_by_column
# Uses: simd/operations, util/switches, data/table, data/row_major, state/state

cdef struct Ranges:
    # For each of the gathered columns.
    double lowest[MAX_WIDE_LANES]
    double highest[MAX_WIDE_LANES]
    double sums[MAX_WIDE_LANES]  # NaN if a value is missing, or if they overflow both ways


cdef inline int count_batch_lanes(bint is_wide) noexcept nogil:
    """Return how many columns are gathered at once: one vector of them, or up to two."""
    return min((1 + is_wide) * WIDE_LANES, <int>MAX_WIDE_LANES)


cdef inline void gather_rows(
    const Real* table, const Node* node, const int32_t* columns, int32_t n_columns,
    double* gathered, Ranges* ranges, int n_lanes, bint are_adjacent,
) noexcept nogil:
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef Py_ssize_t width = node.problem.n_columns, count = node.count, offset, part, lane, i
    cdef const Real* starts[MAX_WIDE_LANES]
    cdef double lanes[MAX_WIDE_LANES]
    cdef Doubles lowest[2]
    cdef Doubles highest[2]
    cdef Doubles sums[2]
    cdef Doubles values
    for lane in range(n_lanes):
        starts[lane] = table + (
            columns[0] + lane if are_adjacent else columns[min(lane, n_columns - 1)]
        )
    for part in range(n_lanes // WIDE_LANES):
        lowest[part], highest[part] = broadcast_double(INFINITY), broadcast_double(-INFINITY)
        sums[part] = broadcast_double(0)
    for i in range(count):
        offset = row_ids[i] * width
        for part in range(n_lanes // WIDE_LANES):
            for lane in range(WIDE_LANES):  # compilers build the vector in registers
                lanes[lane] = (
                    starts[0][offset + part * WIDE_LANES + lane] if are_adjacent
                    else starts[part * WIDE_LANES + lane][offset]
                )
            values = load_doubles(lanes)
            store_doubles(gathered + i * n_lanes + part * WIDE_LANES, values)
            lowest[part] = min_skip_nan(values, lowest[part])
            highest[part] = max_skip_nan(values, highest[part])
            sums[part] += values
    for part in range(n_lanes // WIDE_LANES):
        store_doubles(&ranges.lowest[part * WIDE_LANES], lowest[part])
        store_doubles(&ranges.highest[part * WIDE_LANES], highest[part])
        store_doubles(&ranges.sums[part * WIDE_LANES], sums[part])


cdef void gather_from(
    const Real* table, const Node* node, const int32_t* columns, int32_t n_columns,
    double* gathered, Ranges* ranges, Switch _is_wide,
) noexcept nogil:
    cdef int n_lanes = count_batch_lanes(Switch is On)
    if n_columns == n_lanes == columns[n_columns - 1] + 1 - columns[0]:
        gather_rows(table, node, columns, n_columns, gathered, ranges, n_lanes, True)
    else:  # each call compiles to its own loop
        gather_rows(table, node, columns, n_columns, gathered, ranges, n_lanes, False)


cdef inline void gather_values(
    const RowMajorValues* values, const Node* node, const int32_t* columns, int32_t n_columns,
    double* gathered, Ranges* ranges, Switch is_wide,
) noexcept nogil:
    """Write `count_batch_lanes` values for each of the node's rows, and find their ranges.

    There is a lane for each of the rising `columns`. Lanes past the last column repeat it.
    """
    if values.is_float32:
        gather_from(<const float*>values.data, node, columns, n_columns, gathered, ranges, is_wide)
    else:
        gather_from(<const double*>values.data, node, columns, n_columns, gathered, ranges, is_wide)


cdef inline Py_ssize_t column_stride(const Node* node) noexcept nogil:
    return node.count + WIDE_LANES


cdef void gather_by_column(
    const Real* table, const Node* node, const int32_t* columns, int32_t n_columns,
    double* gathered, Ranges* ranges,
) noexcept nogil:
    """Write each column's values end to end and then a vector of NaN, and find their ranges.

    The node must have a whole vector of rows.
    """
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef Py_ssize_t width = node.problem.n_columns, stride = column_stride(node), first = 0
    cdef Py_ssize_t last = node.count - WIDE_LANES, column, lane, n
    cdef const Real* rows[MAX_WIDE_LANES]
    cdef double row_values[MAX_WIDE_LANES]
    cdef double lanes[3][MAX_WIDE_LANES]
    cdef Doubles lowest[MAX_WIDE_LANES]
    cdef Doubles highest[MAX_WIDE_LANES]
    cdef Doubles sums[MAX_WIDE_LANES]
    cdef Doubles values
    for n in range(MAX_WIDE_LANES):
        lowest[n] = broadcast_double(INFINITY)
        highest[n], sums[n] = broadcast_double(-INFINITY), broadcast_double(0)
        ranges.lowest[n], ranges.highest[n], ranges.sums[n] = INFINITY, -INFINITY, 0
    while first < last + WIDE_LANES:
        first = min(first, last)  # the last vector may overlap the one before
        for lane in range(WIDE_LANES):
            rows[lane] = table + row_ids[first + lane] * width
        for n in range(n_columns):
            column = columns[n]
            for lane in range(WIDE_LANES):
                row_values[lane] = rows[lane][column]
            values = load_doubles(row_values)
            store_doubles(gathered + n * stride + first, values)
            lowest[n] = min_skip_nan(values, lowest[n])
            highest[n] = max_skip_nan(values, highest[n])
            sums[n] += values
        first += WIDE_LANES
    for n in range(n_columns):
        store_doubles(gathered + n * stride + node.count, broadcast_double(NAN))
        store_doubles(lanes[0], lowest[n])
        store_doubles(lanes[1], highest[n])
        store_doubles(lanes[2], sums[n])
        for lane in range(WIDE_LANES):
            ranges.lowest[n] = min(ranges.lowest[n], lanes[0][lane])
            ranges.highest[n] = max(ranges.highest[n], lanes[1][lane])
            ranges.sums[n] += lanes[2][lane]

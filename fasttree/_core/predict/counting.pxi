# Counting leaves and missing values during prediction, for `fasttree.monitor`.
#
# Provides: Census, take_census
# Uses: matrix

cdef enum:
    SUMMED_COLUMNS = 64


cdef struct Census:
    const int32_t* places  # two for each node, among the counts
    int64_t* counts
    int64_t* missing  # by column


cdef inline bint has_holes(const Real* values, Py_ssize_t count) noexcept nogil:
    """A NaN stays in any sum, and sums vectorise. Infinities may raise a false alarm."""
    cdef Real sums[16]
    cdef Real total = 0
    cdef Py_ssize_t start, i
    memset(sums, 0, sizeof(sums))
    for start in range(count // 16):
        for i in range(16):
            sums[i] += values[16 * start + i]
    for i in range(count - count % 16, count):
        total += values[i]
    for i in range(16):
        total += sums[i]
    return total != total


cdef inline void count_holes(
    const Real* _kind, Matrix rows, Py_ssize_t column, int64_t* missing
) noexcept nogil:
    cdef const char* values = rows.data + column * rows.column_stride
    cdef Py_ssize_t n_missing = 0, i
    for i in range(rows.n_rows):
        n_missing += isnan((<const Real*>(values + i * rows.row_stride))[0]) != 0
    missing[column] += n_missing


cdef inline void count_holes_by_row(const Real* kind, Matrix rows, int64_t* missing) noexcept nogil:
    """Sums along the rows tell which columns are worth counting."""
    cdef Real sums[SUMMED_COLUMNS]
    cdef const Real* values
    cdef Py_ssize_t first = 0, count, column, i
    while first < rows.n_columns:
        count = min(SUMMED_COLUMNS, rows.n_columns - first)
        memset(sums, 0, sizeof(sums))
        for i in range(rows.n_rows):
            values = <const Real*>(rows.data + i * rows.row_stride) + first
            for column in range(count):
                sums[column] += values[column]
        for column in range(count):
            if isnan(sums[column]):
                count_holes(kind, rows, first + column, missing)
        first += count


cdef void take_census(
    const Real* kind, Matrix rows, const int32_t* leaves, const Census* census
) noexcept nogil:
    """Count a block while it is in cache."""
    cdef Py_ssize_t size = sizeof(Real), column, i
    for i in range(rows.n_rows):
        census.counts[census.places[2 * <Py_ssize_t>leaves[i]]] += 1
        census.counts[census.places[2 * <Py_ssize_t>leaves[i] + 1]] += 1
    if rows.column_stride == size and rows.row_stride == rows.n_columns * size:
        if has_holes(<const Real*>rows.data, rows.n_rows * rows.n_columns):
            count_holes_by_row(kind, rows, census.missing)
        return
    for column in range(rows.n_columns):
        if rows.row_stride != size or has_holes(
            <const Real*>(rows.data + column * rows.column_stride), rows.n_rows
        ):
            count_holes(kind, rows, column, census.missing)

# Counting leaves and missing values during prediction, for `fasttree.monitor`.
#
# Provides: Counters, count_block
# Uses: matrix

cdef enum:
    SUMMED_COLUMNS = 64


cdef struct Counters:
    const int32_t* count_indices  # for each node, the indices of two items of `counts`
    int64_t* counts
    int64_t* missing  # by column


cdef inline bint may_have_missing(const Real* values, Py_ssize_t count) noexcept nogil:
    """Return False only if no value is NaN.

    The test is whether the sum is NaN, because sums vectorise. Infinities of both signs also make
    the sum NaN.
    """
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


cdef inline void count_missing(
    const Real* _dtype, Matrix rows, Py_ssize_t column, int64_t* missing
) noexcept nogil:
    cdef const char* values = rows.data + column * rows.column_stride
    cdef Py_ssize_t n_missing = 0, i
    for i in range(rows.n_rows):
        n_missing += isnan((<const Real*>(values + i * rows.row_stride))[0]) != 0
    missing[column] += n_missing


cdef inline void count_missing_row_major(
    const Real* dtype, Matrix rows, int64_t* missing
) noexcept nogil:
    """Count missing values, in only those columns whose sum over the rows is NaN."""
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
                count_missing(dtype, rows, first + column, missing)
        first += count


cdef void count_block(
    const Real* dtype, Matrix rows, const int32_t* leaves, const Counters* counters
) noexcept nogil:
    """Count the leaves and missing values of a block of rows, while it is still in cache."""
    cdef Py_ssize_t size = sizeof(Real), column, i
    for i in range(rows.n_rows):
        counters.counts[counters.count_indices[2 * <Py_ssize_t>leaves[i]]] += 1
        counters.counts[counters.count_indices[2 * <Py_ssize_t>leaves[i] + 1]] += 1
    if rows.column_stride == size and rows.row_stride == rows.n_columns * size:
        if may_have_missing(<const Real*>rows.data, rows.n_rows * rows.n_columns):
            count_missing_row_major(dtype, rows, counters.missing)
        return
    for column in range(rows.n_columns):
        if rows.row_stride != size or may_have_missing(
            <const Real*>(rows.data + column * rows.column_stride), rows.n_rows
        ):
            count_missing(dtype, rows, column, counters.missing)

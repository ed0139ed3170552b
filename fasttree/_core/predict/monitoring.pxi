# Prediction that also counts leaves and missing values. Included by traversal.pyx.
#
# Provides: take_census, Surveyor
# Uses: descent

cdef enum:
    SUMMED_COLUMNS = 64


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


@cython.final
cdef class Surveyor:
    """Each leaf adds to two places in an array of counts, and each column's holes to one."""

    cdef Router router
    cdef const int32_t[:, ::1] places  # by node
    cdef Py_ssize_t first_column

    def __cinit__(self, Router router not None, places, Py_ssize_t first_column):
        self.router, self.first_column = router, first_column
        self.places = places = np.array(places, np.int32, order="C")
        if not (
            places.shape == (router.n_nodes, 2) and 0 <= places.min() <= places.max() < first_column
        ):
            raise ValueError("Each node needs two places, before those of the columns.")

    def answer(self, cnp.ndarray rows not None, cnp.ndarray table, int64_t[::1] counts):
        """As `Router.answer`, for a matrix that it takes."""
        if not (
            self.router.reads(rows, len(rows))
            and len(counts) >= self.first_column + self.router.n_columns
        ):
            raise ValueError("The rows or the counts do not fit this tree.")
        cdef Census census = Census(&self.places[0, 0], &counts[0], &counts[self.first_column])
        return self.router.answer_matrix(rows, table, &census)

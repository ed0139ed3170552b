# A strided view of the rows to predict, in float32 or float64.
#
# A kernel's `dtype` argument is a pointer that is never read. Its type selects the specialisation
# for float32 or float64.
#
# Provides: CACHE_LINE, Real, Matrix, matrix_of, value_at
# Uses: nothing

cdef enum:
    CACHE_LINE = 64

ctypedef fused Real:
    float
    double


cdef struct Matrix:
    const char* data
    Py_ssize_t n_rows, n_columns, row_stride, column_stride
    bint is_cached  # the rows are already in cache, so prefetching would gain nothing


cdef inline Matrix matrix_of(cnp.ndarray rows) noexcept:
    return Matrix(rows.data, rows.shape[0], rows.shape[1], rows.strides[0], rows.strides[1], False)


cdef inline double value_at(const Real* row, Py_ssize_t stride, Py_ssize_t column) noexcept nogil:
    return (<const Real*>(<const char*>row + column * stride))[0]

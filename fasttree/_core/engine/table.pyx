# The caller's table, read in place. No other file knows of dtypes or strides.

ctypedef fused Number:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


ctypedef void (*Reader)(const void*, Py_ssize_t, int32_t, double*) noexcept nogil


cdef struct Source:
    const char* data
    Py_ssize_t stride
    Reader read


cdef void read_numbers(
    const Number* first, Py_ssize_t stride, int32_t count, double* values
) noexcept nogil:
    cdef const char* item
    cdef Py_ssize_t i
    if stride == sizeof(Number):
        for i in range(count):
            values[i] = <double>first[i]
    else:
        for i in range(count):
            item = <const char*>first + i * stride
            prefetch(item + count * stride)  # tables are read in blocks of rows
            values[i] = <double>(<const Number*>item)[0]


cdef inline void read_column(
    const Source* source, int32_t start, int32_t count, double* values
) noexcept nogil:
    source.read(source.data + start * source.stride, source.stride, count, values)


cdef Reader reader_for(cnp.ndarray array) except NULL:
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    if cnp.PyArray_ISALIGNED(array) and cnp.PyArray_ISNOTSWAPPED(array):
        if cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE:
            return <Reader>read_numbers[double]
        if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT:
            return <Reader>read_numbers[float]
        if cnp.PyArray_ISSIGNED(array):
            return (
                <Reader>read_numbers[int8_t] if size == 1
                else <Reader>read_numbers[int16_t] if size == 2
                else <Reader>read_numbers[int32_t] if size == 4
                else <Reader>read_numbers[int64_t]
            )
        if cnp.PyArray_ISUNSIGNED(array) or cnp.PyArray_ISBOOL(array):
            return (
                <Reader>read_numbers[uint8_t] if size == 1
                else <Reader>read_numbers[uint16_t] if size == 2
                else <Reader>read_numbers[uint32_t] if size == 4
                else <Reader>read_numbers[uint64_t]
            )
    raise TypeError(f"The engine reads aligned, native numbers, not {array.dtype}.")


cdef class Table:
    """Two-dimensional arrays of equal height, side by side."""

    cdef list blocks
    cdef Arena memory  # the common one of a fit
    cdef Source* sources
    cdef readonly int32_t n_rows, n_columns

    def __cinit__(self, list blocks):
        cdef cnp.ndarray block
        cdef Source* source
        cdef Py_ssize_t column
        self.blocks = blocks = [block.view() for block in blocks]  # their shapes are ours alone
        self.n_rows = len(blocks[0])
        for block in blocks:
            if block.ndim != 2 or block.shape[0] != self.n_rows:
                raise ValueError("The blocks of a table are matrices of equal height.")
            self.n_columns += block.shape[1]
        self.memory = Arena(None, 16384 + <size_t>self.n_rows * (64 + 20 * self.n_columns))
        source = self.sources = <Source*>self.memory.take(self.n_columns, sizeof(Source))
        for block in blocks:
            for column in range(block.shape[1]):
                source.data = <const char*>cnp.PyArray_DATA(block) + column * block.strides[1]
                source.stride = block.strides[0]
                source.read = reader_for(block)
                source += 1

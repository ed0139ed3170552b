# The caller's feature matrix, read in place. A ColumnView reads any numeric dtype and any strides
# as float64, so the rest of the engine need not know of either.
#
# Once a table is binned, a column reads as the highest value in each row's bin.
#
# Provides: BLOCK_ROWS, TILE_ROWS, LINE_COLUMNS, Number, BinMapper, RowMajorValues, ColumnView,
#     read_column, read_rows, read_columns, raw_value_at, value_at, unstored_value, read_stored,
#     lowest_in_bin, bins_of_binning, Table
# Uses: simd/operations, util/memory

cdef enum:
    BLOCK_ROWS = 256  # rows handled at a time, so that a row-major table is crossed once
    TILE_ROWS = 64  # rows whose cache lines do not evict each other, however far apart they are
    LINE_COLUMNS = 8  # float64 values in a cache line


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


# A pointer to `read_numbers`, compiled for one dtype.
ctypedef void (*Reader)(const void*, Py_ssize_t, const uint32_t*, int32_t, double*) noexcept nogil


cdef struct BinMapper:
    # The bins of one column. A missing value has the code `count`, after that of the last bin.
    const uint8_t* codes  # the bin of row i, or of stored value i, is codes[i * stride]
    Py_ssize_t stride
    double* lowest  # by code: the lowest value in the bin
    double* highest  # by code: the highest value in the bin
    int count
    bint has_missing
    int zero_code  # in a sparse column, the bin of the values that are not stored


cdef struct RowMajorValues:
    # A private copy of the table, which the caller cannot change. It is float32 if that loses
    # nothing, and otherwise float64.
    void* data
    Py_ssize_t n_columns
    bint is_float32


cdef struct ColumnView:
    const char* data
    Py_ssize_t stride  # in bytes
    Reader read
    const int32_t* stored_rows  # NULL unless the column is sparse; `data` is then float64
    int32_t n_stored
    const BinMapper* bins  # NULL unless the column is binned


cdef void read_numbers(
    const Number* first, Py_ssize_t stride, const uint32_t* rows, int32_t count, double* values
) noexcept nogil:
    """Read the items of some `rows`, or the first `count` items if that is NULL."""
    cdef const char* data = <const char*>first
    cdef Py_ssize_t i
    if rows != NULL:
        for i in range(count):
            values[i] = <double>(<const Number*>(data + <Py_ssize_t>rows[i] * stride))[0]
    elif stride == sizeof(Number):
        for i in range(count):
            values[i] = <double>first[i]
    else:
        # The columns that share a cache line take turns to prefetch it for the next block of rows.
        i = <size_t>first % CACHE_LINE // sizeof(Number)
        while i < count:
            prefetch(data + (count + i) * stride)
            i += CACHE_LINE // sizeof(Number)
        while count >= 4:  # unrolled, as the loop would be half of the work
            for i in range(4):
                values[i] = <double>(<const Number*>(data + i * stride))[0]
            data, values, count = data + 4 * stride, values + 4, count - 4
        for i in range(count):
            values[i] = <double>(<const Number*>(data + i * stride))[0]


cdef inline void read_column(
    const ColumnView* source, int32_t start, int32_t count, double* values
) noexcept nogil:
    """Read a range of rows of a dense column as float64."""
    cdef const BinMapper* bins = source.bins
    cdef Py_ssize_t i
    if bins == NULL:
        source.read(source.data + start * source.stride, source.stride, NULL, count, values)
        return
    for i in range(count):
        values[i] = bins.highest[bins.codes[(start + i) * bins.stride]]


cdef inline void read_rows(
    const ColumnView* source, const uint32_t* rows, int32_t count, double* values
) noexcept nogil:
    """Read the caller's own values in some rows of a dense column."""
    source.read(source.data, source.stride, rows, count, values)


cdef void read_columns(
    const ColumnView* sources, const int32_t* columns, Py_ssize_t n_columns, const uint32_t* rows,
    Py_ssize_t first, Py_ssize_t count, double* values,
) noexcept nogil:
    """Read `count` values of each column, a few rows at a time, as they may share cache lines.

    The rows are those from `first` on: in the list `rows`, or in the table if that is NULL.
    """
    cdef Py_ssize_t start = 0, size, n
    cdef const ColumnView* source
    while start < count:
        size = min(TILE_ROWS, count - start)
        for n in range(n_columns):
            source = &sources[columns[n]]
            if rows == NULL:
                read_column(source, first + start, size, values + n * count + start)
            else:
                read_rows(source, rows + first + start, size, values + n * count + start)
        start += size


cdef double raw_value_at(const ColumnView* source, int32_t row) noexcept nogil:
    """Return the caller's own value, even if the column is binned."""
    cdef double value
    cdef Py_ssize_t position
    if source.stored_rows == NULL:
        read_rows(source, <const uint32_t*>&row, 1, &value)
        return value
    position = binary_search(source.stored_rows, source.n_stored, row)
    return 0 if position < 0 else (<const double*>source.data)[position]


cdef inline double value_at(const ColumnView* source, int32_t row) noexcept nogil:
    """Return a row's value as the searches see it: the highest of its bin, if it has one."""
    cdef const BinMapper* bins = source.bins
    if bins == NULL:
        return raw_value_at(source, row)
    if source.stored_rows != NULL:
        row = binary_search(source.stored_rows, source.n_stored, row)
    return bins.highest[bins.zero_code if row < 0 else bins.codes[row * bins.stride]]


cdef inline double unstored_value(const ColumnView* source) noexcept nogil:
    """Return `value_at` of the zeros in a sparse column."""
    return 0 if source.bins == NULL else source.bins.highest[source.bins.zero_code]


cdef inline void read_stored(const ColumnView* source, double* values) noexcept nogil:
    """Copy a sparse column's stored values. A NaN, which the caller may have written, becomes 0."""
    cdef int32_t i
    memcpy(values, source.data, source.n_stored * sizeof(double))
    for i in range(source.n_stored):
        values[i] = values[i] if values[i] == values[i] else 0


cdef inline double lowest_in_bin(const ColumnView* source, double value) noexcept nogil:
    """Given the highest value of a bin, return its lowest. With no bins, return the value."""
    cdef Py_ssize_t position = 0, count, half
    if source.bins == NULL or value != value:
        return value
    count = source.bins.count
    while count > 1:
        half = count // 2
        position += half * (source.bins.highest[position + half] <= value)
        count -= half
    return source.bins.lowest[position]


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


cdef BinMapper* bins_of_binning(binning, Arena memory) except NULL:
    """Return the bins of each column of a distributed table, with no codes yet.

    They point into `binning.extremes`, which the caller must keep alive.
    """
    cdef double[:, :, ::1] extremes = binning.extremes
    cdef Py_ssize_t n_columns = len(binning.n_known), column
    if extremes.shape[1] != n_columns:
        raise ValueError("Each column needs the extremes of its bins.")
    cdef BinMapper* bins = <BinMapper*>memory.take(n_columns, sizeof(BinMapper))
    for column, (count, n_categories) in enumerate(zip(binning.n_known, binning.n_categories)):
        bins[column] = BinMapper(
            NULL, 0, &extremes[0, column, 0], &extremes[1, column, 0], 0 if n_categories else count,
            True, 0,
        )
    return bins


cdef class Table:
    """A feature matrix: dense matrices of equal height side by side, or a CSC matrix."""

    cdef list arrays
    cdef readonly Arena memory  # the arena from which the other arenas of a fit take small arrays
    cdef ColumnView* sources
    cdef Arena bin_memory
    cdef uint8_t* codes  # the bin of each value, row-major; NULL until the table is binned
    cdef uint8_t* column_codes  # the same, column-major; NULL unless they were asked for
    cdef const BinMapper* bins  # by column; NULL until the table is binned
    cdef RowMajorValues* oblique_values  # a copy of the values from before binning, or NULL
    cdef readonly int32_t n_rows, n_columns
    cdef readonly int64_t n_values
    cdef readonly bint sparse

    def __cinit__(self, table):
        self.sparse = not isinstance(table, list)
        if self.sparse:
            # Kernels index memory by these arrays, so they need copies that no one else can change.
            self.arrays = [table.data, table.indices.copy(), table.indptr.copy()]
            self.n_rows = table.n_rows
            self.n_columns = len(table.indptr) - 1
            self.n_values = len(table.data)
        else:
            self.arrays = [block.view() for block in table]  # so the caller cannot reshape them
            self.n_rows = len(table[0])
            self.n_columns = sum([block.shape[1] for block in self.arrays])
            self.n_values = <int64_t>self.n_rows * self.n_columns
        self.memory = self.new_arena()
        self.sources = <ColumnView*>self.memory.take(self.n_columns, sizeof(ColumnView))
        if self.sparse:
            self.view_sparse_columns(self.arrays[0], self.arrays[1], self.arrays[2])
        else:
            self.view_dense_blocks()

    def new_arena(self):
        """Return an arena whose chunks suit one tree on this table."""
        return Arena(None, 16384 + 64 * <size_t>self.n_rows + 20 * self.n_values)

    def take_codes(self, const uint8_t[:, ::1] codes, binning):
        """Make this table a part of a larger one that has been binned already.

        From then on, only its categorical columns are read from the caller's arrays.
        """
        cdef Py_ssize_t width = self.n_columns, column
        if (codes.shape[0], codes.shape[1], len(binning.n_known)) != (self.n_rows, width, width):
            raise ValueError("A table needs a code for each value, and bins for each column.")
        self.arrays.append(binning.extremes)
        self.codes = <uint8_t*>self.memory.take(self.n_values, 1)
        memcpy(self.codes, &codes[0, 0], self.n_values)
        cdef BinMapper* bins = bins_of_binning(binning, self.memory)
        for column in range(width):
            bins[column].codes, bins[column].stride = self.codes + column, width
            self.sources[column].bins = NULL if binning.n_categories[column] else &bins[column]
        self.bins = bins

    @property
    def is_binned(self):
        return self.bins != NULL

    cdef view_dense_blocks(self):
        cdef cnp.ndarray block
        cdef ColumnView* source = self.sources
        cdef Py_ssize_t column
        for block in self.arrays:
            if block.ndim != 2 or block.shape[0] != self.n_rows:
                raise ValueError("The blocks of a table are matrices of equal height.")
            for column in range(block.shape[1]):
                source[0] = ColumnView(
                    block.data + column * block.strides[1],
                    block.strides[0],
                    reader_for(block),
                    NULL,
                    0,
                    NULL,
                )
                source += 1

    cdef view_sparse_columns(
        self, const double[::1] data, const int32_t[::1] rows, const int64_t[::1] starts
    ):
        cdef int64_t first, end, i
        cdef int32_t column
        cdef bint is_valid
        for column in range(self.n_columns):
            first, end = starts[column], starts[column + 1]
            is_valid = (column or first == 0) and first <= end <= min(len(data), len(rows))
            for i in range(first, end if is_valid else first):
                is_valid &= (rows[i - 1] if i > first else -1) < rows[i] < self.n_rows
            if not is_valid:
                raise ValueError("A sparse table has sorted, distinct rows in each column.")
            self.sources[column] = ColumnView(
                <const char*>&data[first], sizeof(double), NULL, &rows[first], end - first, NULL
            )

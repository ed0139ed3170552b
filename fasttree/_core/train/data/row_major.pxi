# A row-major copy of a table, for searches that read several columns of each row.
#
# Provides: Real, copy_table, keep_oblique_values
# Uses: util/memory, data/table

ctypedef fused Real:
    float
    double


cdef RowMajorValues copy_table(Table table, Arena memory) except *:
    """Copy a table as float32, and start again as float64 if that changes any value."""
    cdef RowMajorValues values = RowMajorValues(
        memory.take(table.n_values, sizeof(double)), table.n_columns, True
    )
    cdef int32_t start = 0, count
    cdef bint lossless
    while start < table.n_rows:
        PyErr_CheckSignals()
        count = min(BLOCK_ROWS, table.n_rows - start)
        with nogil:
            lossless = copy_block(table.sources, start, count, values)
        start += BLOCK_ROWS
        if not lossless:
            values.is_float32, start = False, 0
    return values


cdef bint copy_block(
    const ColumnView* sources, int32_t start, int32_t count, RowMajorValues values
) noexcept nogil:
    """Copy a range of rows, and return whether every value was copied exactly."""
    cdef double block[BLOCK_ROWS]
    cdef Py_ssize_t width = values.n_columns, column, first, i
    cdef bint lost = False
    for column in range(width):
        read_column(&sources[column], start, count, block)
        first = start * width + column
        for i in range(count):
            if values.is_float32:
                (<float*>values.data)[first + i * width] = <float>block[i]
                lost |= fabs(<float>block[i] - block[i]) > 0
            else:
                (<double*>values.data)[first + i * width] = block[i]
    return not lost


def keep_oblique_values(Table table):
    """Copy a table's values before it is binned, since oblique splits need them exact."""
    table.oblique_values = <RowMajorValues*>table.memory.take(1, sizeof(RowMajorValues))
    table.oblique_values[0] = copy_table(table, table.memory)

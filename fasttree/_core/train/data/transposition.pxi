# Copying byte codes between column-major and row-major order.
#
# Provides: copy_to_rows, copy_to_columns
# Uses: data/table

cdef enum:
    TILE_COLUMNS = 8  # the bytes of a row that are moved as one word


cdef void copy_to_rows(
    uint8_t** columns, Py_ssize_t width, Py_ssize_t start, Py_ssize_t end, uint8_t* rows
) noexcept nogil:
    """Fill a range of the row-major `rows`, whose rows have a byte for each of `width` columns."""
    cdef uint8_t tile[BLOCK_ROWS * TILE_COLUMNS]
    cdef const uint8_t* sources[TILE_COLUMNS]
    cdef Py_ssize_t count, n_whole, first, n, i
    while start < end:
        count, first = min(BLOCK_ROWS, end - start), 0
        # A narrow row is written as a whole word too, if later rows overwrite the excess.
        n_whole = count if width >= TILE_COLUMNS else max(min(count, end - start - TILE_COLUMNS), 0)
        while first < width:
            first = max(min(first, width - TILE_COLUMNS), 0)  # the last tile may overlap another
            for n in range(TILE_COLUMNS):
                sources[n] = columns[min(first + n, width - 1)] + start
            for i in range(count):
                for n in range(TILE_COLUMNS):
                    tile[i * TILE_COLUMNS + n] = sources[n][i]
            for i in range(n_whole):
                memcpy(rows + (start + i) * width + first, tile + i * TILE_COLUMNS, TILE_COLUMNS)
            for i in range(n_whole, count):
                memcpy(rows + (start + i) * width, tile + i * TILE_COLUMNS, width)
            first += TILE_COLUMNS
        start += count


cdef void copy_to_columns(
    const uint8_t* rows, Py_ssize_t width, uint8_t** columns, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t start = 0, n, i
    cdef uint8_t* column
    while start < n_rows:
        for n in range(width):
            column = columns[n]
            for i in range(start, min(start + BLOCK_ROWS, n_rows)):
                column[i] = rows[i * width + n]
        start += BLOCK_ROWS

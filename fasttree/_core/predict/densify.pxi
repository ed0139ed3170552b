# Converting sparse rows to dense blocks, so that every kernel can read them as a matrix.
#
# A block has only the columns that the trees use, and is cleared by zeroing the stored values. The
# cost of a row therefore depends on its stored values and its paths, not on the table's width.
# Blocks are column-major, because most sparse rows share long paths of zeros and so read adjacent
# memory.
#
# Provides: padded_height, densify, Densifier
# Uses: matrix, layout, descent

cdef enum:
    MAX_BLOCK_VALUES = 1 << 16  # a block of this size stays in the second-level cache
    MIN_DENSIFIED_ROWS = 32  # overrides MAX_BLOCK_VALUES, so that enough rows descend together
    MEMSET_SPEEDUP = 8  # memset clears this many values in the time of one scattered write


cdef inline Py_ssize_t padded_height(Py_ssize_t n_rows) noexcept:
    """Return how many doubles to allot to each column of a matrix that is stored by column."""
    # With an even number of cache lines per column, the columns would share cache sets.
    return (n_rows + 7) // 8 * 8 | 8 if n_rows >= BLOCK else n_rows


cdef inline int32_t renumbered(int32_t column, int32_t* new_numbers, int32_t* n_used) noexcept:
    """Return a column's new number. Columns are numbered in order of first appearance.

    `new_numbers` holds each new number plus 1, or 0 for a column that has not appeared.
    """
    if not new_numbers[column]:
        n_used[0] += 1
        new_numbers[column] = n_used[0]
    return new_numbers[column] - 1


cdef int build_compact_layout(Trees trees) except -1:
    """Set `trees.compact`, the layout for a table that has only the columns that the trees use."""
    cdef Layout compact = trees.tree
    cdef int32_t[::1] new_numbers = np.zeros(trees.n_columns, np.int32)
    cdef int32_t n_used = 0
    cdef int32_t* terms
    cdef Test* test
    cdef Py_ssize_t at, i
    compact.nodes = <PackedNode*>trees.allocate(trees.n_nodes * sizeof(PackedNode))
    for at in range(trees.n_nodes):
        compact.nodes[at] = trees.tree.nodes[at]
        compact.nodes[at].column = renumbered(compact.nodes[at].column, &new_numbers[0], &n_used)
    if trees.n_tests:
        compact.tests = <Test*>trees.allocate(trees.n_tests * sizeof(Test))
    for at in range(trees.n_tests):
        test = &compact.tests[at]
        test[0] = trees.tree.tests[at]
        test.column = renumbered(test.column, &new_numbers[0], &n_used)
        if test.n_terms:
            terms = <int32_t*>trees.allocate(test.n_terms * sizeof(int32_t))
            for i in range(test.n_terms):
                terms[i] = renumbered(test.columns[i], &new_numbers[0], &n_used)
            test.columns = terms
    used_columns = np.empty(n_used + 1, np.int32)
    used_columns[new_numbers] = np.arange(trees.n_columns)
    trees.compact, trees.used_columns = compact, used_columns[1:]
    return 0


cdef Densifier densify(Trees trees, rows, Py_ssize_t max_rows):
    """Return a densifier of a CSR matrix's arrays, whose blocks suit `trees.compact`."""
    if trees.compact.nodes == NULL:
        build_compact_layout(trees)
    return Densifier(*rows, trees.used_columns, trees.n_columns, MIN_DENSIFIED_ROWS, max_rows)


@cython.final
cdef class Densifier:
    """Converts a CSR matrix without duplicate entries to dense blocks of chosen columns."""

    cdef cnp.ndarray data, indices  # shared with the caller, so every index is checked on use
    cdef cnp.ndarray starts, buffer
    cdef cnp.ndarray offsets  # where each column of the table starts in `buffer`
    cdef Py_ssize_t n_rows, n_columns, height, stride
    cdef Matrix block
    cdef Py_ssize_t first_row  # the row of the CSR matrix at which `block` starts

    def __cinit__(
        self, data, indices, indptr, const int32_t[::1] used_columns, Py_ssize_t n_columns,
        Py_ssize_t min_rows, Py_ssize_t max_rows,
    ):
        cdef int typenum = cnp.NPY_FLOAT if data.dtype.char == "f" else cnp.NPY_DOUBLE
        self.data = cnp.PyArray_FROMANY(data, typenum, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
        self.indices = cnp.PyArray_FROMANY(indices, cnp.NPY_INT32, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
        self.starts = cnp.PyArray_FROMANY(indptr, cnp.NPY_INT64, 1, 1, cnp.NPY_ARRAY_ENSURECOPY)
        self.n_rows, self.n_columns = len(self.starts) - 1, n_columns
        self.check_starts()

        cdef Py_ssize_t width = len(used_columns), i
        self.height = min(max(MAX_BLOCK_VALUES // max(width, 1), min_rows), max_rows, self.n_rows)
        self.stride = padded_height(self.height)
        if (width + 1) * <int64_t>self.stride >> 32:
            raise MemoryError("These trees use too many features to predict sparse rows.")
        # Values of unused columns go to a spare first column, which saves a branch.
        self.offsets = np.zeros(n_columns, np.uint32)
        for i in range(width):
            (<uint32_t*>self.offsets.data)[used_columns[i]] = (i + 1) * self.stride
        self.buffer = np.zeros((width + 1) * self.stride)
        self.block = Matrix(<char*>self.first_column(), 0, width, 8, 8 * self.stride, True)

    cdef inline double* first_column(self) noexcept nogil:
        return <double*>self.buffer.data + self.stride

    cdef check_starts(self):
        cdef const int64_t* starts = <const int64_t*>self.starts.data
        cdef Py_ssize_t n_stored = min(len(self.data), len(self.indices)), i
        cdef bint is_valid = self.n_rows >= 0 and starts[0] >= 0 and starts[self.n_rows] <= n_stored
        for i in range(self.n_rows):
            is_valid &= starts[i] <= starts[i + 1]
        if not is_valid:
            raise ValueError("The indptr of this sparse matrix points outside its data.")

    cdef inline void scatter(self, const Real* values) noexcept nogil:
        """Write the block's stored values to the buffer. If `values` is NULL, zero them."""
        cdef const int64_t* starts = <const int64_t*>self.starts.data + self.first_row
        cdef const uint32_t* columns = <const uint32_t*>self.indices.data
        cdef const uint32_t* offsets = <const uint32_t*>self.offsets.data
        cdef double* buffer = <double*>self.buffer.data
        cdef uint32_t n_columns = self.n_columns, column
        cdef Py_ssize_t row, i
        for row in range(self.block.n_rows):
            for i in range(starts[row], starts[row + 1]):
                column = columns[i]
                if column < n_columns:
                    buffer[offsets[column]] = values[i] if values else 0
            buffer += 1

    cdef bint advance(self) noexcept nogil:
        """Put the next rows in `block`. Return False if there are none."""
        cdef const int64_t* starts = <const int64_t*>self.starts.data + self.first_row
        cdef Py_ssize_t n_values = self.block.n_columns * self.stride
        if self.first_row + self.block.n_rows == self.n_rows:
            return False
        if n_values < MEMSET_SPEEDUP * (starts[self.block.n_rows] - starts[0]):
            memset(self.first_column(), 0, n_values * sizeof(double))
        else:
            self.scatter(<const double*>NULL)
        self.first_row += self.block.n_rows
        self.block.n_rows = min(self.height, self.n_rows - self.first_row)
        if cnp.PyArray_TYPE(self.data) == cnp.NPY_DOUBLE:
            self.scatter(<const double*>self.data.data)
        else:
            self.scatter(<const float*>self.data.data)
        return True

    cdef double* next_row(self) noexcept nogil:
        """Advance, and return the row as a contiguous vector. The blocks must have one row."""
        self.advance()
        return self.first_column()

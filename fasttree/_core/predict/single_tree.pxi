# Prediction with one tree, for dense and sparse rows.
#
# Provides: TreePredictor
# Uses: matrix, layout, counting, descent, densify

cdef enum:
    MAX_ROWS_WITH_GIL = 2048  # a call for up to this many rows does not release the GIL


cdef inline Py_ssize_t bytes_per_row(cnp.ndarray array) noexcept:
    return cnp.PyArray_ITEMSIZE(array) * (array.shape[1] if array.ndim == 2 else 1)


cdef class TreePredictor(Trees):
    """Predicts with one tree: the id of each row's leaf, or that leaf's row in a table."""

    def __cinit__(self, arrays, Py_ssize_t n_columns):
        self.lay_out([arrays], n_columns, None)

    cdef cnp.ndarray allocate_output(self, Py_ssize_t n_rows, cnp.ndarray table):
        cdef cnp.npy_intp shape[2]
        shape[0] = n_rows
        if table is None:
            return cnp.PyArray_SimpleNew(1, shape, cnp.NPY_INTP)
        if not (
            1 <= table.ndim <= 2
            and table.shape[0] == self.n_nodes
            and cnp.PyArray_TYPE(table) in (cnp.NPY_DOUBLE, cnp.NPY_INT64)
            and cnp.PyArray_ISCARRAY_RO(table)
        ):
            raise ValueError("The table of values must have a row of 64-bit numbers for each node.")
        shape[1] = table.shape[table.ndim - 1]
        return cnp.PyArray_SimpleNew(table.ndim, shape, cnp.PyArray_TYPE(table))

    cdef void fill(
        self, Matrix matrix, bint is_double, const char* table, Py_ssize_t size, char* out,
        const Counters* counters,
    ) noexcept nogil:
        if is_double:
            predict_rows(self.tree, <const double*>NULL, matrix, table, size, out, counters)
        else:
            predict_rows(self.tree, <const float*>NULL, matrix, table, size, out, counters)

    def answer(self, rows, cnp.ndarray table, Py_ssize_t max_rows):
        """Return the row of `table` for each row's leaf. If `table` is None, return leaf ids.

        Return None unless `rows` is a float32 or float64 ndarray of the right width, with 1 to
        `max_rows` rows. Callers try this first, and validate the input only if they get None.
        """
        if not cnp.PyArray_CheckExact(rows) or not self.accepts(<cnp.ndarray>rows, max_rows):
            return None
        return self.predict_matrix(<cnp.ndarray>rows, table, NULL)

    cdef cnp.ndarray predict_matrix(
        self, cnp.ndarray array, cnp.ndarray table, const Counters* counters
    ):
        cdef Matrix matrix = matrix_of(array)
        cdef bint is_double = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        cdef cnp.ndarray out = self.allocate_output(matrix.n_rows, table)
        cdef const char* source = NULL if table is None else table.data
        cdef char* target = out.data
        cdef Py_ssize_t size = bytes_per_row(out)
        if matrix.n_rows <= MAX_ROWS_WITH_GIL:
            self.fill(matrix, is_double, source, size, target, counters)
        else:
            with nogil:
                self.fill(matrix, is_double, source, size, target, counters)
        return out

    def leaf(self, cnp.ndarray row not None):
        """Return the leaf of a float64 matrix of one row."""
        if not (self.accepts(row, 1) and cnp.PyArray_TYPE(row) == cnp.NPY_DOUBLE):
            raise ValueError("The row must be a float64 matrix with one column per feature.")
        return find_leaf(self.tree, <const double*>row.data, row.strides[1])

    def predict_sparse(self, data, indices, indptr, cnp.ndarray table):
        """Predict for the arrays of a CSR matrix. `table` means the same as for dense rows."""
        cdef Densifier rows = densify(self, (data, indices, indptr), BLOCK)
        cdef cnp.ndarray out = self.allocate_output(rows.n_rows, table)
        cdef const char* source = NULL if table is None else table.data
        cdef Py_ssize_t size = bytes_per_row(out)
        cdef char* target
        with nogil:
            while rows.advance():
                target = out.data + rows.first_row * size
                predict_rows(self.compact, <double*>NULL, rows.block, source, size, target, NULL)
        return out

"""Sending rows down a tree."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cimport numpy as cnp

import numpy as np

cnp.import_array()

cdef enum:
    BLOCK = 128  # rows that descend together, so that their cache misses overlap
    STRIDE = 4  # levels between checks for rows that have arrived
    FEW = 4  # rows that go one by one
    MAX_QUICK_ROWS = 2048  # answered without giving up the GIL

cdef uint64_t QUIET_NAN = 0x7FF8000000000000ULL

ctypedef fused Real:
    float
    double


cdef union Threshold:
    double value
    uint64_t bits  # in a leaf: a NaN, which no value exceeds, holding the leaf's id


cdef struct Fork:
    # Siblings are adjacent. A leaf is its own left child, so rows may step on in place.
    Threshold threshold
    uint32_t test  # the column times two, plus one if missing values go right
    uint32_t left


cdef struct Matrix:
    const char* data
    Py_ssize_t row_stride, column_stride


cdef inline uint32_t step(
    const Fork* fork, const Real* row, Py_ssize_t column_stride
) noexcept nogil:
    cdef double value = (<const Real*>(<const char*>row + (fork.test >> 1) * column_stride))[0]
    return fork.left + ((value > fork.threshold.value) | ((value != value) & fork.test))


cdef inline int32_t find_leaf(
    const Fork* forks, const Real* row, Py_ssize_t column_stride
) noexcept nogil:
    cdef uint32_t at = 0
    while forks[at].left != at:
        at = step(&forks[at], row, column_stride)
    return <int32_t>forks[at].threshold.bits


cdef void find_leaves(
    const Fork* forks, int depth, const Real* first_row, Matrix matrix, int count, int32_t* leaves
) noexcept nogil:
    cdef const char* rows = <const char*>first_row
    cdef uint32_t at[BLOCK]
    cdef uint32_t travelling[BLOCK]  # the rows that have yet to arrive
    cdef uint32_t row, place
    cdef int n_kept, i
    if count <= FEW:
        for i in range(count):
            leaves[i] = find_leaf(
                forks, <const Real*>(rows + i * matrix.row_stride), matrix.column_stride
            )
        return

    for i in range(count):
        at[i] = 0
        travelling[i] = i
    while count:
        for _ in range(min(STRIDE, depth)):
            for i in range(count):
                at[i] = step(
                    &forks[at[i]],
                    <const Real*>(rows + travelling[i] * matrix.row_stride),
                    matrix.column_stride,
                )
        depth -= STRIDE
        n_kept = 0
        for i in range(count):
            row, place = travelling[i], at[i]
            leaves[row] = <int32_t>forks[place].threshold.bits
            travelling[n_kept], at[n_kept] = row, place
            n_kept += forks[place].left != place
        count = n_kept


cdef inline void copy_answers(
    const char* table, Py_ssize_t size, const int32_t* leaves, int count, char* answers
) noexcept nogil:
    cdef Py_ssize_t i, word
    if table == NULL:
        for i in range(count):
            (<Py_ssize_t*>answers)[i] = leaves[i]
    elif size == 8:
        for i in range(count):
            memcpy(answers + i * 8, table + leaves[i] * size, 8)
    else:
        for i in range(count):
            for word in range(size // 8):
                memcpy(answers + i * size + 8 * word, table + leaves[i] * size + 8 * word, 8)


cdef class Router:
    """A tree in the layout that prediction reads. It keeps its own copy, checked when made."""

    cdef object memory
    cdef Fork* forks
    cdef readonly Py_ssize_t n_nodes, n_columns, depth

    def __cinit__(
        self,
        const int32_t[::1] right,
        const int32_t[::1] feature,
        const double[::1] threshold,
        const uint8_t[::1] missing_left,
        Py_ssize_t n_columns,
    ):
        cdef Py_ssize_t n_nodes = len(right), n_waiting = 0, node
        if not 0 < n_nodes == len(feature) == len(threshold) == len(missing_left):
            raise ValueError("The arrays of a tree must have one item for each node.")
        self.n_nodes = n_nodes
        self.n_columns = n_columns
        self.memory = np.empty(n_nodes * sizeof(Fork), np.uint8)
        self.forks = <Fork*>cnp.PyArray_DATA(self.memory)

        # Nodes come in preorder. Right children wait with their id, place and depth.
        cdef int32_t[:, ::1] waiting = np.empty((n_nodes // 2 + 1, 3), np.int32)
        cdef int32_t place = 0, n_placed = 1, depth = 0
        cdef Fork* fork
        for node in range(n_nodes):
            fork = &self.forks[place]
            self.depth = max(self.depth, depth)
            if right[node] >= 0:
                if n_placed + 2 > n_nodes or not 0 <= feature[node] < n_columns:
                    break
                fork.threshold.value = threshold[node]
                fork.test = 2 * feature[node] + (not missing_left[node])
                fork.left = place = n_placed
                n_placed += 2
                depth += 1
                waiting[n_waiting, 0] = right[node]
                waiting[n_waiting, 1] = place + 1
                waiting[n_waiting, 2] = depth
                n_waiting += 1
                continue
            fork.threshold.bits = QUIET_NAN | node
            fork.test = 0
            fork.left = place
            if n_waiting == 0 and node + 1 == n_nodes:
                return
            if n_waiting == 0 or waiting[n_waiting - 1, 0] != node + 1:
                break
            n_waiting -= 1
            place, depth = waiting[n_waiting, 1], waiting[n_waiting, 2]
        raise ValueError("These arrays are not a tree in preorder.")

    cdef bint reads(self, cnp.ndarray rows) noexcept:
        return (
            cnp.PyArray_NDIM(rows) == 2
            and cnp.PyArray_DIM(rows, 1) == self.n_columns
            and cnp.PyArray_TYPE(rows) in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)
            and cnp.PyArray_ISBEHAVED_RO(rows)
        )

    cdef cnp.ndarray blank(self, Py_ssize_t n_rows, cnp.ndarray table):
        cdef cnp.npy_intp shape[2]
        shape[0] = n_rows
        if table is None:
            return cnp.PyArray_EMPTY(1, shape, cnp.NPY_INTP, False)
        if not (
            1 <= table.ndim <= 2
            and table.shape[0] == self.n_nodes
            and cnp.PyArray_TYPE(table) in (cnp.NPY_DOUBLE, cnp.NPY_INT64)
            and cnp.PyArray_ISCARRAY_RO(table)
        ):
            raise ValueError("A table of answers has a row of 64-bit numbers for each node.")
        shape[1] = table.shape[table.ndim - 1]
        return cnp.PyArray_EMPTY(table.ndim, shape, cnp.PyArray_TYPE(table), False)

    cdef void fill(
        self, Matrix matrix, bint doubles, Py_ssize_t n_rows, const char* table,
        Py_ssize_t size, char* answers,
    ) noexcept nogil:
        cdef int32_t leaves[BLOCK]
        cdef Py_ssize_t start = 0
        cdef const char* rows
        cdef int count
        while start < n_rows:
            count = min(BLOCK, n_rows - start)
            rows = matrix.data + start * matrix.row_stride
            if doubles:
                find_leaves(self.forks, self.depth, <const double*>rows, matrix, count, leaves)
            else:
                find_leaves(self.forks, self.depth, <const float*>rows, matrix, count, leaves)
            copy_answers(table, size, leaves, count, answers + start * size)
            start += count

    def answer(self, rows, cnp.ndarray table, Py_ssize_t max_rows):
        """Return, for each row, its leaf's row of the table; or with no table, the leaf's id.

        Return None instead unless `rows` is a plain float matrix of the right width, with
        1 to `max_rows` rows. That makes the usual call quick to check.
        """
        if not cnp.PyArray_CheckExact(rows) or not self.reads(rows):
            return None
        cdef cnp.ndarray array = rows
        cdef Py_ssize_t n_rows = array.shape[0]
        if not 0 < n_rows <= max_rows:
            return None
        cdef Matrix matrix = Matrix(array.data, array.strides[0], array.strides[1])
        cdef bint doubles = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        cdef cnp.ndarray answers = self.blank(n_rows, table)
        cdef const char* source = NULL if table is None else table.data
        cdef char* target = answers.data
        cdef Py_ssize_t size = cnp.PyArray_NBYTES(answers) // n_rows
        if n_rows <= MAX_QUICK_ROWS:
            self.fill(matrix, doubles, n_rows, source, size, target)
        else:
            with nogil:
                self.fill(matrix, doubles, n_rows, source, size, target)
        return answers

"""Sending rows down a tree."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cimport numpy as cnp

from fasttree._core.sides cimport (
    LOW_RIGHT,
    OTHERS_LEFT,
    OTHERS_RIGHT,
    SURROGATE,
    UNDECIDED,
    place_of,
    side_by_test,
)

import numpy as np

cnp.import_array()

cdef extern from "prefetch.h" nogil:
    void prefetch(const void* address)

include "descent.pyx"

# The flags of a test, for Python.
FLAGS = {
    "others_left": OTHERS_LEFT,
    "others_right": OTHERS_RIGHT,
    "low_right": LOW_RIGHT,
    "surrogate": SURROGATE,
}

cdef enum:
    MAX_QUICK_ROWS = 2048  # answered without giving up the GIL


cdef int fit_test(Fork* fork, const Test* tests, int32_t place) noexcept:
    """Make a fork ask a test, as a mask if that can hold it. Return the fork's kind."""
    cdef const Test* test = &tests[place]
    cdef bint fits = (
        test.last and isnan(test.threshold) and test.flags & (OTHERS_LEFT | OTHERS_RIGHT)
    )
    cdef uint64_t mask = 0 if test.flags & OTHERS_LEFT else ~<uint64_t>0, bit
    cdef int32_t i
    for i in range(test.n_left + test.n_right):
        fits = fits and 0 <= test.levels[i] < 63
        bit = <uint64_t>1 << (test.levels[i] & 63)
        mask = mask & ~bit if i < test.n_left else mask | bit
    fork.threshold.bits = mask if fits else place
    return MASKED if fits else TESTED


cdef class Router:
    """A tree in the layout that prediction reads. It keeps its own copy, checked when made."""

    cdef list memory
    cdef Layout tree
    cdef Py_ssize_t n_tests
    cdef readonly Py_ssize_t n_nodes, n_columns

    def __cinit__(self, nodes, tests, Py_ssize_t n_columns):
        self.memory = []
        self.n_nodes = len(nodes.right)
        self.n_columns = n_columns
        self.n_tests = len(tests.feature)
        if self.n_tests:
            self.lay_out_tests(
                tests.feature, tests.threshold, tests.flags, tests.level_starts, tests.levels.copy()
            )
        self.lay_out_nodes(
            nodes.right, nodes.feature, nodes.threshold, nodes.missing_left, nodes.test
        )

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        cdef cnp.ndarray array = np.empty(size, np.uint8)
        self.memory.append(array)
        return array.data

    cdef lay_out_tests(
        self,
        const int32_t[::1] feature,
        const double[::1] threshold,
        const uint8_t[::1] flags,
        const int64_t[::1] starts,
        const int32_t[::1] levels,
    ):
        cdef Py_ssize_t count = self.n_tests, i
        cdef int64_t first, middle, end
        if not (count == len(threshold) == len(flags) and len(starts) == 2 * count + 1):
            raise ValueError("The arrays of a tree's tests must have one item for each.")
        self.memory.append(levels)
        self.tree.tests = <Test*>self.allocate(count * sizeof(Test))
        for i in range(count):
            first, middle, end = starts[2 * i], starts[2 * i + 1], starts[2 * i + 2]
            if not (
                0 <= first <= middle <= end <= len(levels) and 0 <= feature[i] < self.n_columns
            ):
                raise ValueError("A test of this tree lies outside its columns or levels.")
            self.tree.tests[i] = Test(
                &levels[first], threshold[i], middle - first, end - middle, feature[i], flags[i],
                i + 1 == count or not flags[i + 1] & SURROGATE,
            )

    cdef lay_out_nodes(
        self,
        const int32_t[::1] right,
        const int32_t[::1] feature,
        const double[::1] threshold,
        const uint8_t[::1] missing_left,
        const int32_t[::1] test,
    ):
        cdef Py_ssize_t n_nodes = self.n_nodes, n_waiting = 0, node
        if not 0 < n_nodes == len(feature) == len(threshold) == len(missing_left) == len(test):
            raise ValueError("The arrays of a tree must have one item for each node.")
        self.tree.forks = <Fork*>self.allocate(n_nodes * sizeof(Fork))
        self.tree.kinds = <uint8_t*>self.allocate(n_nodes)

        # Nodes come in preorder. Right children wait with their id, place and depth.
        cdef int32_t[:, ::1] waiting = np.empty((n_nodes // 2 + 1, 3), np.int32)
        cdef int32_t place = 0, n_placed = 1, depth = 0
        cdef Fork* fork
        for node in range(n_nodes):
            fork = &self.tree.forks[place]
            self.tree.depth = max(self.tree.depth, depth)
            if right[node] >= 0:
                if (
                    n_placed > n_nodes - 2
                    or not 0 <= feature[node] < self.n_columns
                    or test[node] >= self.n_tests
                ):
                    break
                fork.threshold.value = threshold[node]
                fork.column = feature[node]
                self.tree.kinds[place] = 0 if missing_left[node] else MISSING_RIGHT
                if test[node] >= 0:
                    self.tree.kinds[place] |= fit_test(fork, self.tree.tests, test[node])
                fork.left = place = n_placed
                n_placed += 2
                depth += 1
                waiting[n_waiting, 0] = right[node]
                waiting[n_waiting, 1] = place + 1
                waiting[n_waiting, 2] = depth
                n_waiting += 1
                continue
            fork.threshold.bits = QUIET_NAN | node
            fork.column = self.tree.kinds[place] = 0
            fork.left = place
            if n_waiting == 0 and node + 1 == n_nodes:
                return
            if n_waiting == 0 or waiting[n_waiting - 1, 0] != node + 1:
                break
            n_waiting -= 1
            place, depth = waiting[n_waiting, 1], waiting[n_waiting, 2]
        raise ValueError("These arrays are not a tree in preorder.")

    @property
    def depth(self):
        return self.tree.depth

    cdef bint reads(self, cnp.ndarray rows, Py_ssize_t max_rows) noexcept:
        return (
            rows.ndim == 2
            and 0 < rows.shape[0] <= max_rows
            and rows.shape[1] == self.n_columns
            and cnp.PyArray_TYPE(rows) in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)
            and cnp.PyArray_ISBEHAVED_RO(rows)
        )

    cdef cnp.ndarray blank_answers(self, Py_ssize_t n_rows, cnp.ndarray table):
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
            raise ValueError("A table of answers has a row of 64-bit numbers for each node.")
        shape[1] = table.shape[table.ndim - 1]
        return cnp.PyArray_SimpleNew(table.ndim, shape, cnp.PyArray_TYPE(table))

    cdef void fill(
        self, Matrix matrix, bint doubles, const char* table, Py_ssize_t size, char* answers
    ) noexcept nogil:
        if doubles:
            answer_rows(self.tree, <const double*>NULL, matrix, table, size, answers)
        else:
            answer_rows(self.tree, <const float*>NULL, matrix, table, size, answers)

    def answer(self, rows, cnp.ndarray table, Py_ssize_t max_rows):
        """Return, for each row, its leaf's row of the table; or with no table, the leaf's id.

        Return None instead unless `rows` is a plain float matrix of the right width, with
        1 to `max_rows` rows. That makes the usual call quick to check.
        """
        if not cnp.PyArray_CheckExact(rows) or not self.reads(<cnp.ndarray>rows, max_rows):
            return None
        cdef cnp.ndarray array = <cnp.ndarray>rows
        cdef Matrix matrix = Matrix(
            array.data, array.shape[0], array.shape[1], array.strides[0], array.strides[1]
        )
        cdef bint doubles = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        cdef cnp.ndarray answers = self.blank_answers(matrix.n_rows, table)
        cdef const char* source = NULL if table is None else table.data
        cdef char* target = answers.data
        cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(answers)
        if answers.ndim == 2:
            size *= answers.shape[1]
        if matrix.n_rows <= MAX_QUICK_ROWS:
            self.fill(matrix, doubles, source, size, target)
        else:
            with nogil:
                self.fill(matrix, doubles, source, size, target)
        return answers

    def leaf(self, cnp.ndarray row not None):
        """Return the leaf of a float64 matrix of one row."""
        if not (self.reads(row, 1) and cnp.PyArray_TYPE(row) == cnp.NPY_DOUBLE):
            raise ValueError("A row is a float64 matrix, as wide as the tree's table.")
        return find_leaf(self.tree, <const double*>row.data, row.strides[1])

    def answer_sparse(self, const double[::1] data, const int32_t[::1] indices, indptr, table):
        """As `answer`, for the arrays of a CSR matrix with sorted, distinct indices."""
        cdef const int64_t[::1] starts = indptr
        leaves = np.empty(len(starts) - 1, np.intp)
        cdef Py_ssize_t[::1] found = leaves
        cdef int64_t size = min(len(data), len(indices)), first, end
        cdef Py_ssize_t i
        cdef SparseRow row
        with nogil:
            for i in range(len(found)):
                first, end = starts[i], starts[i + 1]
                if not 0 <= first <= end <= size:
                    with gil:
                        raise ValueError("The rows of this sparse matrix lie outside its data.")
                row = SparseRow(&data[first], &indices[first], end - first)
                found[i] = find_leaf(self.tree, &row, 0)
        return leaves if table is None else table[leaves]

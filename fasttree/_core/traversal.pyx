"""Sending rows down a tree."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cimport numpy as cnp

import numpy as np

cnp.import_array()

cdef extern from "prefetch.h" nogil:
    void prefetch(const void* address)

cdef enum:
    BLOCK = 128  # rows that descend together, so that their cache misses overlap
    STRIDE = 4  # levels between checks for rows that have arrived
    FEW = 4  # so few rows go one by one
    MAX_QUICK_ROWS = 2048  # answered without giving up the GIL
    CACHE_LINE = 64

cdef uint64_t QUIET_NAN = 0x7FF8000000000000ULL

ctypedef fused Real:
    float
    double


cdef union Threshold:
    double value
    uint64_t bits  # in a leaf: a NaN, which no value exceeds, holding the leaf's id


cdef struct Fork:
    # Siblings are adjacent. A leaf is its own left child, so a row there steps on the spot.
    Threshold threshold
    uint32_t column
    uint32_t left


cdef struct Layout:
    Fork* forks
    uint8_t* missing_right  # by fork
    int32_t depth


cdef struct Matrix:
    const char* data
    Py_ssize_t n_rows, n_columns, row_stride, column_stride


cdef struct Block:
    # The rows that have yet to arrive.
    size_t at[BLOCK]
    const char* rows[BLOCK]
    int32_t numbers[BLOCK]
    Py_ssize_t count


cdef struct Lookahead:
    # The memory of the next block, as equal strips, to fetch while this block descends.
    const char* strip
    Py_ssize_t n_strips, strip_stride, strip_bytes, strips_per_level


cdef inline double value_at(const Fork* fork, const Real* row, Py_ssize_t stride) noexcept nogil:
    return (<const Real*>(<const char*>row + fork.column * stride))[0]


cdef inline size_t step(Layout tree, size_t at, double value, bint holes) noexcept nogil:
    cdef size_t child = <size_t>tree.forks[at].left + (value > tree.forks[at].threshold.value)
    return child + ((value != value) & tree.missing_right[at]) if holes else child


cdef inline int32_t find_leaf(Layout tree, const Real* row, Py_ssize_t stride) noexcept nogil:
    cdef size_t at = 0
    while tree.forks[at].left != at:
        at = step(tree, at, value_at(&tree.forks[at], row, stride), True)
    return <int32_t>tree.forks[at].threshold.bits


cdef inline bint descend(
    Layout tree, Block* block, const Real* _kind, Py_ssize_t stride, bint holes
) noexcept nogil:
    """Move each row down a level. Without `holes`, give up and return False at a NaN."""
    cdef double value
    cdef Py_ssize_t i
    for i in range(block.count):
        value = value_at(&tree.forks[block.at[i]], <const Real*>block.rows[i], stride)
        if not holes and isnan(value):
            return False
        block.at[i] = step(tree, block.at[i], value, holes)
    return True


cdef inline void set_down_arrivals(Layout tree, Block* block, int32_t* leaves) noexcept nogil:
    cdef Py_ssize_t n_kept = 0, i
    cdef size_t at
    for i in range(block.count):
        at = block.at[i]
        leaves[block.numbers[i]] = <int32_t>tree.forks[at].threshold.bits
        block.at[n_kept] = at
        block.rows[n_kept] = block.rows[i]
        block.numbers[n_kept] = block.numbers[i]
        n_kept += tree.forks[at].left != at
    block.count = n_kept


cdef inline Lookahead plan_lookahead(Matrix rows, Py_ssize_t size, int32_t depth) noexcept nogil:
    """Fetch nothing unless the block is compact, and the tree will read much of it."""
    cdef Lookahead ahead = Lookahead(rows.data + rows.n_rows * rows.row_stride, 0, 0, 0, 0)
    cdef Py_ssize_t n_levels = min(depth, 2 * STRIDE)
    if rows.row_stride == size and rows.n_columns <= 4 * depth:
        ahead.n_strips = rows.n_columns
        ahead.strip_stride = rows.column_stride
        ahead.strip_bytes = rows.n_rows * size
    elif size < rows.row_stride <= min(depth, 16) * CACHE_LINE:
        ahead.n_strips = n_levels
        ahead.strip_stride = ahead.strip_bytes = rows.n_rows * rows.row_stride // n_levels
    if ahead.n_strips:
        ahead.strips_per_level = (ahead.n_strips + n_levels - 1) // n_levels
    return ahead


cdef inline void fetch_some(Lookahead* ahead) noexcept nogil:
    cdef Py_ssize_t line
    for _ in range(min(ahead.strips_per_level, ahead.n_strips)):
        for line in range(ahead.strip_bytes // CACHE_LINE):
            prefetch(ahead.strip + line * CACHE_LINE)
        ahead.strip += ahead.strip_stride
        ahead.n_strips -= 1


cdef bint find_leaves(
    Layout tree, const Real* kind, Matrix rows, bint holes, int32_t* leaves
) noexcept nogil:
    """Find the leaves of at most a block of rows. Return whether any so far had holes."""
    cdef Py_ssize_t stride = rows.column_stride, i
    cdef int32_t levels_left = tree.depth
    cdef Block block
    if rows.n_rows <= FEW:
        for i in range(rows.n_rows):
            leaves[i] = find_leaf(tree, <const Real*>(rows.data + i * rows.row_stride), stride)
        return holes

    cdef Lookahead ahead = plan_lookahead(rows, sizeof(Real), tree.depth)
    block.count = rows.n_rows
    for i in range(block.count):
        block.at[i] = 0
        block.rows[i] = rows.data + i * rows.row_stride
        block.numbers[i] = i
    while block.count:
        for _ in range(min(STRIDE, levels_left)):
            fetch_some(&ahead)
            # Each call compiles to its own loop, with the constants folded in.
            if holes:
                descend(tree, &block, kind, stride, True)
            elif not (
                descend(tree, &block, kind, sizeof(Real), False) if stride == sizeof(Real)
                else descend(tree, &block, kind, stride, False)
            ):
                return find_leaves(tree, kind, rows, True, leaves)
        levels_left -= STRIDE
        if levels_left <= 0:
            for i in range(block.count):
                leaves[block.numbers[i]] = <int32_t>tree.forks[block.at[i]].threshold.bits
            break
        if block.count < rows.n_rows or tree.depth > 2 * STRIDE:
            set_down_arrivals(tree, &block, leaves)
    return holes


cdef void answer_rows(
    Layout tree, const Real* kind, Matrix matrix, const char* table, Py_ssize_t size, char* answers
) noexcept nogil:
    """Copy each row's `size` bytes from a table by node; with no table, write its leaf's id."""
    cdef int32_t leaves[BLOCK]
    cdef Matrix rows = matrix
    cdef bint holes = False
    cdef Py_ssize_t block_rows = BLOCK, i, word
    if matrix.n_columns * sizeof(Real) > 2 * CACHE_LINE:
        block_rows //= 2  # so that this block and the next stay in the first-level cache
    while matrix.n_rows:
        rows.n_rows = min(block_rows, matrix.n_rows)
        holes = find_leaves(tree, kind, rows, holes, leaves)
        if table == NULL:
            for i in range(rows.n_rows):
                (<Py_ssize_t*>answers)[i] = leaves[i]
        else:
            for word in range(size // 8):
                for i in range(rows.n_rows):
                    memcpy(answers + i * size + 8 * word, table + leaves[i] * size + 8 * word, 8)
        answers += rows.n_rows * size
        rows.data += rows.n_rows * rows.row_stride
        matrix.n_rows -= rows.n_rows


cdef class Router:
    """A tree in the layout that prediction reads. It keeps its own copy, checked when made."""

    cdef object memory
    cdef Layout tree
    cdef readonly Py_ssize_t n_nodes, n_columns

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
        self.memory = np.empty(n_nodes * (sizeof(Fork) + 1), np.uint8)
        self.tree.forks = <Fork*>cnp.PyArray_DATA(self.memory)
        self.tree.missing_right = <uint8_t*>(self.tree.forks + n_nodes)

        # Nodes come in preorder. Right children wait with their id, place and depth.
        cdef int32_t[:, ::1] waiting = np.empty((n_nodes // 2 + 1, 3), np.int32)
        cdef int32_t place = 0, n_placed = 1, depth = 0
        cdef Fork* fork
        for node in range(n_nodes):
            fork = &self.tree.forks[place]
            self.tree.missing_right[place] = right[node] >= 0 and not missing_left[node]
            self.tree.depth = max(self.tree.depth, depth)
            if right[node] >= 0:
                if n_placed > n_nodes - 2 or not 0 <= feature[node] < n_columns:
                    break
                fork.threshold.value = threshold[node]
                fork.column = feature[node]
                fork.left = place = n_placed
                n_placed += 2
                depth += 1
                waiting[n_waiting, 0] = right[node]
                waiting[n_waiting, 1] = place + 1
                waiting[n_waiting, 2] = depth
                n_waiting += 1
                continue
            fork.threshold.bits = QUIET_NAN | node
            fork.column = 0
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

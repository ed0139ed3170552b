# A coarse copy of plain trees and of rows, for many rows on many trees. Included by traversal.pyx.
#
# Values and thresholds become 31-bit integers in the same order, which halves the memory that a
# step reads and spares it floating point. Where two are equal, the exact fork takes the step.
#
# Provides: Sketch, Sketched, sketch_tree, sketch_rows, find_sketched_leaves
# Uses: hints, matrix, layout, descent

cdef enum:
    MISSING_KEY = 0
    FIRST_STRIDE = 8  # levels before the first check for rows that have arrived

cdef uint32_t LEAF_KEY = 0x80000000  # which no value reaches; the leaf's label is below it


cdef struct Sketch:
    # Of the fork at the same place.
    uint32_t key
    uint32_t links  # its left child's place in the tree, a bit for MISSING_RIGHT, and its column


cdef struct Sketched:
    # One tree, and some rows.
    Layout tree
    const Sketch* sketches
    int column_bits
    Matrix rows
    bint doubles
    const uint32_t* keys  # row-major


cdef inline uint32_t key_of(double value) noexcept nogil:
    cdef float single = <float>value + <float>0  # which makes -0 into 0
    cdef int32_t bits
    memcpy(&bits, &single, sizeof(bits))
    return (<uint32_t>(bits ^ (bits >> 31)) ^ (<uint32_t>~bits & LEAF_KEY)) >> 1


cdef void sketch_tree(
    Layout tree, Py_ssize_t n_nodes, int column_bits, Sketch* sketches
) noexcept nogil:
    cdef uint32_t root = tree.roots[0], links
    cdef Py_ssize_t at
    cdef Fork fork
    for at in range(root, root + n_nodes):
        fork = tree.forks[at]
        links = (fork.left - root) << 1 | (tree.kinds[at] & MISSING_RIGHT)
        sketches[at].links = links << column_bits | fork.column
        sketches[at].key = key_of(fork.threshold.value)
        if fork.left == at:
            sketches[at].key = LEAF_KEY | <uint32_t>fork.threshold.bits


cdef bint sketch_rows(const Real* _kind, Matrix rows, uint32_t* keys) noexcept nogil:
    """Return whether they have holes."""
    cdef Py_ssize_t width = rows.n_columns, row, column
    cdef const Real* values
    cdef double value
    cdef int holes = False
    for row in range(rows.n_rows):
        values = <const Real*>(rows.data + row * rows.row_stride)
        for column in range(width):
            value = value_at(values, rows.column_stride, column)
            keys[row * width + column] = key_of(value) if value == value else MISSING_KEY
            holes |= value != value
    return holes


cdef uint32_t step_exactly(const Sketched* work, size_t row, uint32_t at) noexcept nogil:
    cdef const char* values = work.rows.data + <Py_ssize_t>row * work.rows.row_stride
    cdef Py_ssize_t stride = work.rows.column_stride
    cdef uint32_t root = work.tree.roots[0]
    if work.doubles:
        return step(work.tree, root + at, <const double*>values, stride, False) - root
    return step(work.tree, root + at, <const float*>values, stride, False) - root


cdef inline void descend_sketches(
    const Sketched* work, uint32_t* at, const uint32_t* starts, Py_ssize_t count, bint holes
) noexcept nogil:
    """Move each row down a level. `starts` are the places of the rows' keys."""
    cdef const Sketch* sketches = work.sketches
    cdef const uint32_t* keys = work.keys
    cdef uint32_t shift = work.column_bits, mask = (1u << shift) - 1, links, key, limit
    cdef Py_ssize_t i
    for i in range(count):
        links, limit = sketches[at[i]].links, sketches[at[i]].key
        key = keys[starts[i] + (links & mask)]
        if unlikely(key == limit):
            at[i] = step_exactly(work, starts[i] // work.rows.n_columns, at[i])
        elif holes:
            at[i] = (links >> (shift + 1)) + (key > limit) + (links >> shift & (key == MISSING_KEY))
        else:
            at[i] = (links >> (shift + 1)) + (key > limit)


cdef void find_sketched_leaves(
    const Sketched* work, Py_ssize_t first, Py_ssize_t n_rows, bint holes, int32_t* labels
) noexcept nogil:
    """Find the labels of at most a block of rows."""
    cdef uint32_t at[BLOCK]
    cdef uint32_t starts[BLOCK]
    cdef uint8_t numbers[BLOCK]
    cdef Py_ssize_t count = n_rows, n_kept, i
    cdef int32_t levels_left = work.tree.depth, stride = FIRST_STRIDE
    cdef uint32_t key
    for i in range(count):
        at[i], starts[i], numbers[i] = 0, (first + i) * work.rows.n_columns, i
    while count:
        for _ in range(min(stride, levels_left)):
            # Each call compiles to its own loop.
            if holes:
                descend_sketches(work, at, starts, count, True)
            else:
                descend_sketches(work, at, starts, count, False)
        levels_left, stride, n_kept = levels_left - stride, STRIDE, 0
        for i in range(count):
            key = work.sketches[at[i]].key
            labels[numbers[i]] = key & ~LEAF_KEY
            at[n_kept], starts[n_kept], numbers[n_kept] = at[i], starts[i], numbers[i]
            n_kept += key < LEAF_KEY
        count = n_kept

# The kernels that send rows down a tree. Included by traversal.pyx.
#
# Provides: BLOCK, STRIDE, step, find_leaf, find_leaves, answer_rows
# Uses: hints, matrix, layout, counting

cdef enum:
    BLOCK = 128  # rows that descend together, so that their cache misses overlap
    STRIDE = 4  # levels between checks for rows that have arrived
    FEW = 4  # so few rows go one by one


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


cdef inline double value_for(const Test* test, const Real* row, Py_ssize_t stride) noexcept nogil:
    cdef double total = 0
    cdef int32_t i
    if test.n_terms == 0:
        return value_at(row, stride, test.column)
    for i in range(test.n_terms):
        total += test.weights[i] * value_at(row, stride, test.columns[i])
    return total


cdef int side_by_tests(const Test* test, const Real* row, Py_ssize_t stride) noexcept nogil:
    cdef int side
    while True:
        side = side_by_test(
            test.levels,
            test.n_left,
            test.n_right,
            test.flags,
            test.threshold,
            value_for(test, row, stride),
        )
        if side != UNDECIDED or test.last:
            return side
        test += 1


cdef inline size_t step(
    Layout tree, size_t at, const Real* row, Py_ssize_t stride, bint tested
) noexcept nogil:
    """Take one step from a fork of any kind; with `tested` false, from a plain one."""
    cdef const Fork* fork = &tree.forks[at]
    cdef double value = value_at(row, stride, fork.column)
    cdef size_t kind = tree.kinds[at], side = value > fork.threshold.value, masked
    if tested:
        if kind & TESTED:
            side = side_by_tests(&tree.tests[fork.threshold.bits], row, stride)
            return fork.left + (kind & MISSING_RIGHT if side == UNDECIDED else side)
        masked = fork.threshold.bits >> <int>(value if 0 <= value < 63 else 63) & (value == value)
        side ^= (side ^ masked) & (kind // MASKED)
    return fork.left + side + ((value != value) & kind)


cdef inline int32_t find_leaf(Layout tree, const Real* row, Py_ssize_t stride) noexcept nogil:
    cdef size_t at = tree.roots[0]
    while tree.forks[at].left != at:
        at = step(tree, at, row, stride, tree.tests != NULL)
    return <int32_t>tree.forks[at].threshold.bits


cdef inline void descend(
    Layout tree, Block* block, const Real* _kind, Py_ssize_t stride, bint tested
) noexcept nogil:
    """Move each row down a level."""
    cdef Py_ssize_t i
    for i in range(block.count):
        block.at[i] = step(tree, block.at[i], <const Real*>block.rows[i], stride, tested)


cdef inline bint descend_plainly(
    Layout tree, Block* block, const Real* _kind, Py_ssize_t stride
) noexcept nogil:
    """Likewise by thresholds alone, which is quicker. Give up and return False at a NaN."""
    cdef const Fork* fork
    cdef double value
    cdef Py_ssize_t i
    for i in range(block.count):
        fork = &tree.forks[block.at[i]]
        value = value_at(<const Real*>block.rows[i], stride, fork.column)
        if isnan(value):
            return False
        block.at[i] = <size_t>fork.left + (value > fork.threshold.value)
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
            tree.roots += tree.root_step
        return holes

    cdef Lookahead ahead = plan_lookahead(rows, sizeof(Real), 0 if rows.is_cached else tree.depth)
    block.count = rows.n_rows
    for i in range(block.count):
        block.at[i] = tree.roots[i * tree.root_step]
        block.rows[i] = rows.data + i * rows.row_stride
        block.numbers[i] = i
    while block.count:
        for _ in range(min(STRIDE, levels_left)):
            fetch_some(&ahead)
            # Each call compiles to its own loop, with the constants folded in.
            if tree.tests != NULL:
                descend(tree, &block, kind, stride, True)
            elif holes:
                descend(tree, &block, kind, stride, False)
            elif not (
                descend_plainly(tree, &block, kind, sizeof(Real)) if stride == sizeof(Real)
                else descend_plainly(tree, &block, kind, stride)
            ):
                return find_leaves(tree, kind, rows, True, leaves)
        levels_left -= STRIDE
        if levels_left <= 0:
            for i in range(block.count):
                leaves[block.numbers[i]] = <int32_t>tree.forks[block.at[i]].threshold.bits
            break
        if tree.depth > 2 * STRIDE:
            set_down_arrivals(tree, &block, leaves)
    return holes


cdef void answer_rows(
    Layout tree, const Real* kind, Matrix matrix, const char* table, Py_ssize_t size, char* answers,
    const Census* census,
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
        if census != NULL:
            take_census(kind, rows, leaves, census)
        if table == NULL:
            for i in range(rows.n_rows):
                (<Py_ssize_t*>answers)[i] = leaves[i]
        elif size > CACHE_LINE:
            for i in range(rows.n_rows):
                memcpy(answers + i * size, table + leaves[i] * size, size)
        else:
            for word in range(size // 8):
                for i in range(rows.n_rows):
                    memcpy(answers + i * size + 8 * word, table + leaves[i] * size + 8 * word, 8)
        answers += rows.n_rows * size
        rows.data += rows.n_rows * rows.row_stride
        matrix.n_rows -= rows.n_rows

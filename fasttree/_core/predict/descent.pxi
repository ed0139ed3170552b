# Descent: finding the leaf of each row. The rows of a block take each step together.
#
# Provides: BLOCK, step, find_leaf, find_leaves, predict_rows
# Uses: simd/operations, matrix, layout, counting

cdef enum:
    BLOCK = 128  # rows that descend together, so that their cache misses overlap
    STEPS_PER_CHECK = 4  # steps between removals of the rows that have reached a leaf
    MAX_UNBLOCKED_ROWS = 4  # up to this many rows descend one at a time


cdef struct Block:
    # The rows that are still descending. `at` is the index of each row's current node.
    size_t at[BLOCK]
    const char* rows[BLOCK]
    int32_t row_indices[BLOCK]
    Py_ssize_t count


cdef struct Prefetcher:
    # The memory of the next block, in equal chunks that are prefetched while this block descends.
    const char* chunk
    Py_ssize_t n_chunks, chunk_stride, chunk_bytes, chunks_per_step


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
            test.categories,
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
    Layout tree, size_t at, const Real* row, Py_ssize_t stride, bint has_tests
) noexcept nogil:
    """Return the child of node `at` that a row goes to.

    `has_tests` may be false only if every split is a plain threshold.
    """
    cdef const PackedNode* node = &tree.nodes[at]
    cdef double value = value_at(row, stride, node.column)
    cdef size_t kind = tree.kinds[at], side = value > node.threshold.value, masked
    if has_tests:
        if kind & TESTED:
            side = side_by_tests(&tree.tests[node.threshold.bits], row, stride)
            return node.left + (kind & MISSING_RIGHT if side == UNDECIDED else side)
        masked = node.threshold.bits >> <int>(value if 0 <= value < 63 else 63) & (value == value)
        side ^= (side ^ masked) & (kind // MASKED)
    return node.left + side + ((value != value) & kind)


cdef inline int32_t find_leaf(Layout tree, const Real* row, Py_ssize_t stride) noexcept nogil:
    cdef size_t at = tree.roots[0]
    while tree.nodes[at].left != at:
        at = step(tree, at, row, stride, tree.tests != NULL)
    return <int32_t>tree.nodes[at].threshold.bits


cdef inline void descend(
    Layout tree, Block* block, const Real* _dtype, Py_ssize_t stride, bint has_tests
) noexcept nogil:
    """Move each row of the block one step down."""
    cdef Py_ssize_t i
    for i in range(block.count):
        block.at[i] = step(tree, block.at[i], <const Real*>block.rows[i], stride, has_tests)


cdef inline bint descend_by_thresholds(
    Layout tree, Block* block, const Real* _dtype, Py_ssize_t stride
) noexcept nogil:
    """Move each row one step down by thresholds alone, which is faster than `descend`.

    Return False at the first missing value. The block is then only partly moved.
    """
    cdef const PackedNode* node
    cdef double value
    cdef Py_ssize_t i
    for i in range(block.count):
        node = &tree.nodes[block.at[i]]
        value = value_at(<const Real*>block.rows[i], stride, node.column)
        if isnan(value):
            return False
        block.at[i] = <size_t>node.left + (value > node.threshold.value)
    return True


cdef inline void remove_finished_rows(Layout tree, Block* block, int32_t* leaves) noexcept nogil:
    """Write the leaves of the rows that have reached one, and remove those rows from the block."""
    cdef Py_ssize_t n_kept = 0, i
    cdef size_t at
    for i in range(block.count):
        at = block.at[i]
        leaves[block.row_indices[i]] = <int32_t>tree.nodes[at].threshold.bits
        block.at[n_kept] = at
        block.rows[n_kept] = block.rows[i]
        block.row_indices[n_kept] = block.row_indices[i]
        n_kept += tree.nodes[at].left != at
    block.count = n_kept


cdef inline Prefetcher plan_prefetch(Matrix rows, Py_ssize_t size, int32_t depth) noexcept nogil:
    """Plan to prefetch the next block if it is dense in memory and a descent reads much of it."""
    cdef Prefetcher prefetcher = Prefetcher(rows.data + rows.n_rows * rows.row_stride, 0, 0, 0, 0)
    cdef Py_ssize_t n_steps = min(depth, 2 * STEPS_PER_CHECK)
    if rows.row_stride == size and rows.n_columns <= 4 * depth:
        prefetcher.n_chunks = rows.n_columns
        prefetcher.chunk_stride = rows.column_stride
        prefetcher.chunk_bytes = rows.n_rows * size
    elif size < rows.row_stride <= min(depth, 16) * CACHE_LINE:
        prefetcher.n_chunks = n_steps
        prefetcher.chunk_stride = prefetcher.chunk_bytes = rows.n_rows * rows.row_stride // n_steps
    if prefetcher.n_chunks:
        prefetcher.chunks_per_step = (prefetcher.n_chunks + n_steps - 1) // n_steps
    return prefetcher


cdef inline void prefetch_chunks(Prefetcher* prefetcher) noexcept nogil:
    cdef Py_ssize_t line
    for _ in range(min(prefetcher.chunks_per_step, prefetcher.n_chunks)):
        for line in range(prefetcher.chunk_bytes // CACHE_LINE):
            prefetch(prefetcher.chunk + line * CACHE_LINE)
        prefetcher.chunk += prefetcher.chunk_stride
        prefetcher.n_chunks -= 1


cdef bint find_leaves(
    Layout tree, const Real* dtype, Matrix rows, bint has_missing, int32_t* leaves
) noexcept nogil:
    """Write the leaf labels of up to BLOCK rows.

    Return whether a missing value has been met, here or earlier. The caller passes that back as
    `has_missing`, so that later blocks do not try the loop for complete rows.
    """
    cdef Py_ssize_t stride = rows.column_stride, i
    cdef int32_t steps_left = tree.depth
    cdef Block block
    if rows.n_rows <= MAX_UNBLOCKED_ROWS:
        for i in range(rows.n_rows):
            leaves[i] = find_leaf(tree, <const Real*>(rows.data + i * rows.row_stride), stride)
            tree.roots += tree.root_step
        return has_missing

    cdef int32_t prefetch_depth = 0 if rows.is_cached else tree.depth
    cdef Prefetcher prefetcher = plan_prefetch(rows, sizeof(Real), prefetch_depth)
    block.count = rows.n_rows
    for i in range(block.count):
        block.at[i] = tree.roots[i * tree.root_step]
        block.rows[i] = rows.data + i * rows.row_stride
        block.row_indices[i] = i
    while block.count:
        for _ in range(min(STEPS_PER_CHECK, steps_left)):
            prefetch_chunks(&prefetcher)
            # Each call compiles to its own loop, with the constants folded in.
            if tree.tests != NULL:
                descend(tree, &block, dtype, stride, True)
            elif has_missing:
                descend(tree, &block, dtype, stride, False)
            elif not (
                descend_by_thresholds(tree, &block, dtype, sizeof(Real)) if stride == sizeof(Real)
                else descend_by_thresholds(tree, &block, dtype, stride)
            ):
                return find_leaves(tree, dtype, rows, True, leaves)
        steps_left -= STEPS_PER_CHECK
        if steps_left <= 0:
            for i in range(block.count):
                leaves[block.row_indices[i]] = <int32_t>tree.nodes[block.at[i]].threshold.bits
            break
        if tree.depth > 2 * STEPS_PER_CHECK:
            remove_finished_rows(tree, &block, leaves)
    return has_missing


cdef void predict_rows(
    Layout tree, const Real* dtype, Matrix matrix, const char* table, Py_ssize_t size, char* out,
    const Counters* counters,
) noexcept nogil:
    """Write each row's prediction to `out`: `size` bytes from a table by node, or its leaf id."""
    cdef int32_t leaves[BLOCK]
    cdef Matrix rows = matrix
    cdef bint has_missing = False
    cdef Py_ssize_t block_rows = BLOCK, i, word
    if matrix.n_columns * sizeof(Real) > 2 * CACHE_LINE:
        block_rows //= 2  # so that this block and the next stay in the first-level cache
    while matrix.n_rows:
        rows.n_rows = min(block_rows, matrix.n_rows)
        has_missing = find_leaves(tree, dtype, rows, has_missing, leaves)
        if counters != NULL:
            count_block(dtype, rows, leaves, counters)
        if table == NULL:
            for i in range(rows.n_rows):
                (<Py_ssize_t*>out)[i] = leaves[i]
        elif size > CACHE_LINE:
            for i in range(rows.n_rows):
                memcpy(out + i * size, table + leaves[i] * size, size)
        else:
            for word in range(size // 8):
                for i in range(rows.n_rows):
                    memcpy(out + i * size + 8 * word, table + leaves[i] * size + 8 * word, 8)
        out += rows.n_rows * size
        rows.data += rows.n_rows * rows.row_stride
        matrix.n_rows -= rows.n_rows

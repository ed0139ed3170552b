# Descent through 8-byte nodes, for large batches on ensembles whose splits are all thresholds.
#
# Values and thresholds are quantized to 31-bit integer keys in the same order. That halves the
# memory that a step reads, and avoids floating point. If a value's key equals the threshold's, the
# step is taken with the exact node, so the result never changes.
#
# Provides: QuantizedNode, QuantizedBatch, quantize_tree, quantize_rows, find_quantized_leaves
# Uses: hints, matrix, layout, descent

cdef enum:
    MISSING_KEY = 0
    STEPS_TO_FIRST_CHECK = 8  # steps before finished rows are first removed from a block

# A leaf's key is this bit plus its label. The keys of all values are lower.
cdef uint32_t LEAF_KEY = 0x80000000


cdef struct QuantizedNode:
    # The quantized form of the `PackedNode` at the same index.
    uint32_t key
    # From the high bits to the low: the left child's index within the tree, MISSING_RIGHT, and the
    # column in `column_bits` bits.
    uint32_t links


cdef struct QuantizedBatch:
    # One tree and a batch of rows, each in exact and in quantized form.
    Layout tree
    const QuantizedNode* quantized
    int column_bits
    Matrix rows
    bint is_double
    const uint32_t* keys  # row-major


cdef inline uint32_t key_of(double value) noexcept nogil:
    cdef float single = <float>value + <float>0  # turns -0 into 0
    cdef int32_t bits
    memcpy(&bits, &single, sizeof(bits))
    return (<uint32_t>(bits ^ (bits >> 31)) ^ (<uint32_t>~bits & LEAF_KEY)) >> 1


cdef void quantize_tree(
    Layout tree, Py_ssize_t n_nodes, int column_bits, QuantizedNode* quantized
) noexcept nogil:
    cdef uint32_t root = tree.roots[0], links
    cdef Py_ssize_t at
    cdef PackedNode node
    for at in range(root, root + n_nodes):
        node = tree.nodes[at]
        links = (node.left - root) << 1 | (tree.kinds[at] & MISSING_RIGHT)
        quantized[at].links = links << column_bits | node.column
        quantized[at].key = key_of(node.threshold.value)
        if node.left == at:
            quantized[at].key = LEAF_KEY | <uint32_t>node.threshold.bits


cdef bint quantize_rows(const Real* _dtype, Matrix rows, uint32_t* keys) noexcept nogil:
    """Write the key of every value, and return whether any value is missing."""
    cdef Py_ssize_t width = rows.n_columns, row, column
    cdef const Real* values
    cdef double value
    cdef int has_missing = False
    for row in range(rows.n_rows):
        values = <const Real*>(rows.data + row * rows.row_stride)
        for column in range(width):
            value = value_at(values, rows.column_stride, column)
            keys[row * width + column] = key_of(value) if value == value else MISSING_KEY
            has_missing |= value != value
    return has_missing


cdef uint32_t exact_step(const QuantizedBatch* batch, size_t row, uint32_t at) noexcept nogil:
    cdef const char* values = batch.rows.data + <Py_ssize_t>row * batch.rows.row_stride
    cdef Py_ssize_t stride = batch.rows.column_stride
    cdef uint32_t root = batch.tree.roots[0]
    if batch.is_double:
        return step(batch.tree, root + at, <const double*>values, stride, False) - root
    return step(batch.tree, root + at, <const float*>values, stride, False) - root


cdef inline void descend_quantized(
    const QuantizedBatch* batch, uint32_t* at, const uint32_t* starts, Py_ssize_t count,
    bint has_missing,
) noexcept nogil:
    """Move each row one step down. `starts` has the offset of each row in `batch.keys`."""
    cdef const QuantizedNode* quantized = batch.quantized
    cdef const uint32_t* keys = batch.keys
    cdef uint32_t shift = batch.column_bits, mask = (1u << shift) - 1, links, key, limit
    cdef Py_ssize_t i
    for i in range(count):
        links, limit = quantized[at[i]].links, quantized[at[i]].key
        key = keys[starts[i] + (links & mask)]
        if unlikely(key == limit):
            at[i] = exact_step(batch, starts[i] // batch.rows.n_columns, at[i])
        elif has_missing:
            at[i] = (links >> (shift + 1)) + (key > limit) + (links >> shift & (key == MISSING_KEY))
        else:
            at[i] = (links >> (shift + 1)) + (key > limit)


cdef void find_quantized_leaves(
    const QuantizedBatch* batch, Py_ssize_t first, Py_ssize_t n_rows, bint has_missing,
    int32_t* labels,
) noexcept nogil:
    """Write the leaf labels of up to BLOCK rows, starting at row `first`."""
    cdef uint32_t at[BLOCK]
    cdef uint32_t starts[BLOCK]
    cdef uint8_t row_indices[BLOCK]
    cdef Py_ssize_t count = n_rows, n_kept, i
    cdef int32_t steps_left = batch.tree.depth, n_steps = STEPS_TO_FIRST_CHECK
    cdef uint32_t key
    for i in range(count):
        at[i], starts[i], row_indices[i] = 0, (first + i) * batch.rows.n_columns, i
    while count:
        for _ in range(min(n_steps, steps_left)):
            # Each call compiles to its own loop.
            if has_missing:
                descend_quantized(batch, at, starts, count, True)
            else:
                descend_quantized(batch, at, starts, count, False)
        steps_left, n_steps, n_kept = steps_left - n_steps, STEPS_PER_CHECK, 0
        for i in range(count):
            key = batch.quantized[at[i]].key
            labels[row_indices[i]] = key & ~LEAF_KEY
            at[n_kept], starts[n_kept], row_indices[n_kept] = at[i], starts[i], row_indices[i]
            n_kept += key < LEAF_KEY
        count = n_kept

# Descent through 8-byte nodes, for large batches on ensembles whose splits are all thresholds.
#
# Values and thresholds are quantized to 31-bit integer keys in the same order. That halves the
# memory that a step reads, and avoids floating point. If a value's key equals the threshold's, the
# step is taken with the exact node, so the result never changes.
#
# Provides: TILE_ROWS, MIN_COLUMN_BITS, QuantizedNode, QuantizedBatch, quantize_tree, quantize_rows,
#     find_quantized_leaves
# Uses: simd/operations, matrix, layout, descent

cdef enum:
    MISSING_KEY = 0
    TILE_ROWS = 8  # rows that descend side by side, each with its node in a register
    MIN_COLUMN_BITS = 8  # a byte is the quickest to extract
    MAX_PREFETCHED_COLUMNS = 64  # of a wider tile, a tree reads too little

# A leaf's key is this bit plus its label. The keys of all values are lower.
cdef uint32_t LEAF_KEY = 0x80000000


cdef struct QuantizedNode:
    # The quantized form of the `PackedNode` at the same index.
    uint32_t key
    # From the high bits to the low: the left child's index within the tree, MISSING_RIGHT, and the
    # column in `column_bits` bits.
    uint32_t links


cdef struct TileKeys:
    uint32_t by_row[TILE_ROWS]


cdef struct QuantizedBatch:
    # One tree and a batch of rows, each in exact and in quantized form.
    Layout tree
    const QuantizedNode* quantized
    int column_bits
    Matrix rows
    bint is_double
    const uint32_t* keys  # by tile of rows, then by column, then by row


cdef inline uint32_t key_of(double value) noexcept nogil:
    """Return four times a value's position on a grid of floats, plus 2 if it is between two.

    The grid has every eighth float32, so it holds whole numbers of up to 21 bits.
    """
    cdef float near = <float>value
    cdef int32_t bits
    memcpy(&bits, &near, sizeof(bits))
    bits &= ~7
    memcpy(&near, &bits, sizeof(bits))
    bits = (bits & 0x7FFFFFFF) >> 1
    return 0x40000000 + (-bits if near < 0 else bits) + 2 * ((value > near) - (value < near))


cdef void quantize_tree(
    Layout tree, Py_ssize_t n_nodes, int column_bits, QuantizedNode* quantized
) noexcept nogil:
    cdef uint32_t root = tree.roots[0], links, key
    cdef Py_ssize_t at
    cdef PackedNode node
    for at in range(root, root + n_nodes):
        node = tree.nodes[at]
        links = (node.left - root) << 1 | (tree.kinds[at] & MISSING_RIGHT)
        quantized[at].links = links << column_bits | node.column
        key = key_of(node.threshold.value)
        quantized[at].key = key + (key % 4 == 0)  # so that no value on the grid has the same key
        if node.left == at:
            quantized[at].key = LEAF_KEY | <uint32_t>node.threshold.bits


cdef bint quantize_rows(const Real* _dtype, Matrix rows, uint32_t* keys) noexcept nogil:
    """Write the key of every value, and return whether any value is missing.

    The last tile is filled up with copies of the last row.
    """
    cdef const Real* tile[TILE_ROWS]
    cdef Py_ssize_t first = 0, column, i
    cdef double value
    cdef int has_missing = False
    while first < rows.n_rows:
        for i in range(TILE_ROWS):
            tile[i] = <const Real*>(rows.data + min(first + i, rows.n_rows - 1) * rows.row_stride)
        for column in range(rows.n_columns):
            for i in range(TILE_ROWS):
                value = value_at(tile[i], rows.column_stride, column)
                keys[i] = key_of(value) if value == value else MISSING_KEY
                has_missing |= value != value
            keys += TILE_ROWS
        first += TILE_ROWS
    return has_missing


cdef uint32_t exact_step(const QuantizedBatch* batch, size_t row, uint32_t at) noexcept nogil:
    cdef const char* values = batch.rows.data + <Py_ssize_t>row * batch.rows.row_stride
    cdef Py_ssize_t stride = batch.rows.column_stride
    cdef uint32_t root = batch.tree.roots[0]
    if batch.is_double:
        return step(batch.tree, root + at, <const double*>values, stride, False) - root
    return step(batch.tree, root + at, <const float*>values, stride, False) - root


cdef inline bint step_tile(
    const QuantizedNode* quantized, const uint32_t* keys, size_t shift, bint has_missing, size_t* at
) noexcept nogil:
    """Move each row of a tile one step down. Stop and return False at a key that cannot decide."""
    cdef size_t links, mask = (<size_t>1 << shift) - 1
    cdef uint32_t key
    cdef Py_ssize_t i
    for i in range(TILE_ROWS):
        links = quantized[at[i]].links
        key = (<const TileKeys*>keys)[links & mask].by_row[i]
        links >>= shift
        if unlikely(key == quantized[at[i]].key):
            return False
        at[i] = (links >> 1) + (key > quantized[at[i]].key)
        if has_missing:
            at[i] += links & (key == MISSING_KEY)
    return True


cdef inline void descend_tile(
    const QuantizedBatch* batch, Py_ssize_t first, const uint32_t* keys, size_t shift,
    bint has_missing, int32_t* labels,
) noexcept nogil:
    """Write the leaf labels of the tile from row `first`. A row at its leaf waits for the rest."""
    cdef const QuantizedNode* quantized = batch.quantized
    cdef size_t at[TILE_ROWS]
    cdef uint32_t in_leaves = 0
    cdef Py_ssize_t i
    for i in range(TILE_ROWS):
        at[i] = 0
    while not in_leaves:
        if not (
            step_tile(quantized, keys, shift, has_missing, at)
            and step_tile(quantized, keys, shift, has_missing, at)
        ):
            for i in range(TILE_ROWS):
                at[i] = exact_step(batch, min(first + i, batch.rows.n_rows - 1), at[i])
        in_leaves = LEAF_KEY
        for i in range(TILE_ROWS):
            in_leaves &= quantized[at[i]].key
    for i in range(TILE_ROWS):
        labels[i] = quantized[at[i]].key & ~LEAF_KEY


cdef void find_quantized_leaves(
    const QuantizedBatch* batch, Py_ssize_t first, Py_ssize_t n_rows, bint has_missing,
    int32_t* labels,
) noexcept nogil:
    """Write the leaf labels of the rows from `first`, which starts a tile, to the end of a tile."""
    cdef Py_ssize_t n_columns = batch.rows.n_columns, end = first + n_rows, line
    cdef Py_ssize_t n_lines = n_columns * TILE_ROWS * sizeof(uint32_t) // CACHE_LINE
    cdef const uint32_t* keys = batch.keys + first * n_columns
    while first < end:
        for line in range(n_lines if n_columns <= MAX_PREFETCHED_COLUMNS else 0):
            prefetch(<const char*>(keys + TILE_ROWS * n_columns) + line * CACHE_LINE)
        # Each call compiles to its own loop.
        if batch.column_bits > MIN_COLUMN_BITS:
            descend_tile(batch, first, keys, batch.column_bits, True, labels)
        elif has_missing:
            descend_tile(batch, first, keys, MIN_COLUMN_BITS, True, labels)
        else:
            descend_tile(batch, first, keys, MIN_COLUMN_BITS, False, labels)
        first, keys, labels = first + TILE_ROWS, keys + TILE_ROWS * n_columns, labels + TILE_ROWS

# Finding leaves by partitioning the rows, for ensembles with oblique splits.
#
# Sums differ in length, so rows at different nodes cannot take a step side by side. Here each node
# takes all of its rows instead. It sums a tile of them at a time, adding the terms in the order
# that training did, and divides the tile between its children. The nodes are visited level by
# level, so that their cache misses overlap, and kind by kind, so that their branches agree.
#
# Provides: Partitioner
# Uses: simd/operations, matrix, layout, descent, densify, oblique_nodes

cdef enum:
    SUM_ROWS = 8  # the rows of a tile; a multiple of LANES
    MIN_LEVEL_ROWS = 256  # a smaller batch goes down several trees at once
    # A level has a list for each kind of node. A node with just one row needs no tile, so it goes
    # to a second list, at ONE_ROW plus its kind.
    ONE_ROW = N_NODE_KINDS
    N_LISTS = 2 * N_NODE_KINDS


cdef struct NodeRows:
    # The rows that have reached a node.
    const uint32_t* rows
    uint32_t count
    Link link
    int32_t* labels  # by row, for the node's tree


cdef struct Level:
    NodeRows* nodes[N_LISTS]
    Py_ssize_t sizes[N_LISTS]
    uint32_t* row_ends[2]  # where to append the rows that are sent left, and right


cdef inline void append_node(Level* level, const uint64_t* words, NodeRows node) noexcept nogil:
    """Append a node if it has rows, and prefetch its split with the first terms."""
    cdef size_t kind = node.link % N_NODE_KINDS, index = kind + ONE_ROW * (node.count == 1)
    cdef Link wanted = node.link * ((node.count > 0) & (kind != LEAF_NODE))
    prefetch(node_at(words, wanted))
    prefetch(<const char*>node_at(words, wanted) + CACHE_LINE - 1)
    level.nodes[index][level.sizes[index]] = node
    level.sizes[index] += node.count > 0


cdef inline void load_tile(const uint32_t* rows, Mask mask, uint32_t* tile) noexcept nogil:
    """Copy the masked rows. The others become row 0, whose values are likely to be in cache."""
    cdef Ints some
    cdef int i
    for i in range(SUM_ROWS // LANES):
        some = load(rows + i * LANES, ALL_LANES)
        store(tile + i * LANES, blend(mask >> i * LANES & ALL_LANES, some, broadcast(0)), ALL_LANES)


cdef inline uint32_t* append_rows(uint32_t* end, const uint32_t* tile, Mask mask) noexcept nogil:
    """Append the masked rows of a tile, and return the new end."""
    cdef int i
    for i in range(SUM_ROWS // LANES):
        store(end, compress(load(tile + i * LANES, ALL_LANES), mask & ALL_LANES), ALL_LANES)
        end += count_lanes(mask & ALL_LANES)
        mask >>= LANES
    return end


cdef inline void gather_tile(
    Matrix columns, size_t column, const uint32_t* tile, double* values
) noexcept nogil:
    cdef int i
    for i in range(SUM_ROWS):
        values[i] = (<const double*>(columns.data + column * columns.column_stride))[tile[i]]


cdef inline void sum_terms(
    const ObliqueNode* node, Matrix columns, const uint32_t* tile, double* sums
) noexcept nogil:
    cdef const Term* term = <const Term*>(node + 1)
    cdef double values[SUM_ROWS]
    cdef Doubles products
    cdef int i
    for i in range(SUM_ROWS):
        sums[i] = 0
    for _ in range(node.operand):
        gather_tile(columns, term.column, tile, values)
        for i in range(SUM_ROWS // WIDE_LANES):
            products = broadcast_double(term.weight) * load_doubles(values + i * WIDE_LANES)
            store_doubles(sums + i * WIDE_LANES, load_doubles(sums + i * WIDE_LANES) + products)
        term += 1


cdef inline size_t side_of_row(
    const Layout* tree, const ObliqueNode* node, int kind, Matrix columns, size_t row_index
) noexcept nogil:
    cdef const double* row = <const double*>columns.data + row_index
    cdef const Term* terms = <const Term*>(node + 1)
    cdef Py_ssize_t stride = columns.column_stride, i
    cdef double value = 0
    if kind == OTHER_NODE:
        return step(tree[0], node.operand, row, stride, True) - tree.nodes[node.operand].left
    if kind == SUM_NODE:
        for i in range(node.operand):
            value += terms[i].weight * value_at(row, stride, terms[i].column)
    else:
        value = value_at(row, stride, node.operand)
    return (value > node.threshold) | ((value != value) & node.missing_right)


cdef inline Mask sent_left(
    const Layout* tree, const ObliqueNode* node, int kind, Matrix columns, const uint32_t* tile,
    int count,
) noexcept nogil:
    """Return a bit for each of a tile's first `count` rows, which is set if the row goes left."""
    cdef double values[SUM_ROWS]
    cdef Longs missing_left = broadcast_long(<int64_t>node.missing_right - 1), goes_left
    cdef Doubles some
    cdef Mask mask = 0
    cdef int i
    if kind == OTHER_NODE:
        for i in range(count):
            mask |= (1 - side_of_row(tree, node, kind, columns, tile[i])) << i
        return mask
    if kind == SUM_NODE:
        sum_terms(node, columns, tile, values)
    else:
        gather_tile(columns, node.operand, tile, values)
    for i in range(SUM_ROWS // WIDE_LANES):
        some = load_doubles(values + i * WIDE_LANES)
        goes_left = less_equal(some, broadcast_double(node.threshold))
        mask |= true_lanes(goes_left | (missing_left & ~less_equal(some, some))) << i * WIDE_LANES
    return mask & ((1 << count) - 1)


cdef inline void split_nodes(
    const Layout* tree, const uint64_t* words, Matrix columns, const Level* level, int kind,
    Level* children,
) noexcept nogil:
    """Divide the rows of a level's nodes of one kind, and append their children."""
    cdef NodeRows reached
    cdef const ObliqueNode* node
    cdef uint32_t* left = children.row_ends[0]
    cdef uint32_t* right = children.row_ends[1]
    cdef uint32_t tile[SUM_ROWS]
    cdef uint32_t count
    cdef Mask in_tile, goes_left
    cdef size_t side
    for reached in level.nodes[kind][: level.sizes[kind]]:
        node = node_at(words, reached.link)
        while reached.count:
            count = min(reached.count, SUM_ROWS)
            in_tile = (1 << count) - 1
            load_tile(reached.rows, in_tile, tile)
            goes_left = sent_left(tree, node, kind, columns, tile, count)
            left = append_rows(left, tile, goes_left)
            right = append_rows(right, tile, goes_left ^ in_tile)
            reached.rows += SUM_ROWS
            reached.count -= count
        for side in range(2):
            reached.rows, reached.link = children.row_ends[side], node.children[side]
            children.row_ends[side] = right if side else left
            reached.count = children.row_ends[side] - reached.rows
            append_node(children, words, reached)
    for reached in level.nodes[ONE_ROW + kind][: level.sizes[ONE_ROW + kind]]:
        node = node_at(words, reached.link)
        side = side_of_row(tree, node, kind, columns, reached.rows[0])
        left[0] = reached.rows[0]
        append_node(children, words, NodeRows(left, 1, node.children[side], reached.labels))
        left += 1
    children.row_ends[0] = left


cdef inline void label_rows(const Level* level) noexcept nogil:
    """Write the labels of the rows in a level's leaves."""
    cdef NodeRows leaf
    cdef uint32_t first, i
    for leaf in level.nodes[LEAF_NODE][: level.sizes[LEAF_NODE]]:
        for first in range(0, leaf.count, 4):  # so that all small leaves branch alike
            for i in range(4):
                leaf.labels[leaf.rows[min(first + i, leaf.count - 1)]] = leaf.link // N_NODE_KINDS
    for leaf in level.nodes[ONE_ROW + LEAF_NODE][: level.sizes[ONE_ROW + LEAF_NODE]]:
        leaf.labels[leaf.rows[0]] = leaf.link // N_NODE_KINDS


cdef inline bint has_no_nodes(const Level* level) noexcept nogil:
    cdef Py_ssize_t n_nodes = 0, i
    for i in range(N_LISTS):
        n_nodes += level.sizes[i]
    return n_nodes == 0


@cython.final
cdef class Partitioner:
    """Holds a batch of rows by column, and finds their leaves in `max_trees` trees at a time."""

    cdef list memory
    cdef Matrix columns
    cdef Py_ssize_t max_trees
    cdef int32_t* labels  # by tree and row
    cdef uint32_t* all_rows
    cdef Level levels[2]  # empty levels, for even and odd depths

    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t n_columns, Py_ssize_t n_trees):
        self.max_trees = min(max(MIN_LEVEL_ROWS // n_rows, 1), n_trees)
        cdef Py_ssize_t size = self.max_trees * n_rows + SUM_ROWS, i
        cdef Py_ssize_t stride = padded_height(n_rows) * sizeof(double)
        self.memory = []
        self.columns = Matrix(
            <char*>allocate(self.memory, n_columns * stride), n_rows, n_columns, sizeof(double),
            stride, True,
        )
        cdef uint32_t* rows = <uint32_t*>allocate(self.memory, 6 * size * sizeof(uint32_t))
        cdef NodeRows* nodes = <NodeRows*>allocate(
            self.memory, 2 * N_LISTS * size * sizeof(NodeRows)
        )
        for i in range(2 * N_LISTS):
            self.levels[i % 2].nodes[i // 2] = nodes + i * size
        for i in range(4):
            self.levels[i % 2].row_ends[i // 2] = rows + i * size
        self.all_rows, self.labels = rows + 4 * size, <int32_t*>rows + 5 * size
        for i in range(n_rows):
            self.all_rows[i] = i

    cdef void copy_rows(self, const Real* _dtype, Matrix rows) noexcept nogil:
        cdef Py_ssize_t first = 0, column, i
        cdef double* target
        while first < rows.n_rows:
            for column in range(rows.n_columns):
                target = <double*>(self.columns.data + column * self.columns.column_stride)
                for i in range(first, min(first + SUM_ROWS, rows.n_rows)):
                    target[i] = value_at(
                        <const Real*>(rows.data + i * rows.row_stride), rows.column_stride, column
                    )
            first += SUM_ROWS

    cdef void find_leaves(
        self, const Layout* tree, const uint64_t* words, const Link* roots, Py_ssize_t n_trees
    ) noexcept nogil:
        """Write `labels` for the trees with these roots."""
        cdef Py_ssize_t n_rows = self.columns.n_rows, parity = 0, i
        cdef Level level = self.levels[0], children
        cdef NodeRows root
        for i in range(n_trees):
            root = NodeRows(self.all_rows, n_rows, roots[i], self.labels + i * n_rows)
            append_node(&level, words, root)
        while not has_no_nodes(&level):
            parity = 1 - parity
            children = self.levels[parity]
            # Each call compiles to its own loop.
            split_nodes(tree, words, self.columns, &level, THRESHOLD_NODE, &children)
            split_nodes(tree, words, self.columns, &level, SUM_NODE, &children)
            split_nodes(tree, words, self.columns, &level, OTHER_NODE, &children)
            label_rows(&level)
            level = children

# Prediction with many trees, by summing their leaf values.
#
# Every row adds its trees in the same order, so the result does not depend on how rows are batched.
#
# Provides: EnsemblePredictor
# Uses: simd/operations, matrix, layout, descent, densify, quantized_nodes, oblique_nodes, partition

cdef enum:
    MIN_ROWS_BY_TREE = 24  # with fewer rows, each row descends many trees at once
    MIN_QUANTIZED_ROWS = 256  # fewer rows do not justify the memory of quantized nodes
    MAX_COLUMNS_PER_TREE = 16  # with more columns, quantizing the rows costs more than it saves
    MAX_COPIED_COLUMNS_PER_TREE = 128  # the same for the copy of the rows that is partitioned
    MAX_DENSIFIED_ROWS = 2048  # the size of a block of sparse rows, if the trees use few columns
    MAX_SHORT_WIDTH = 4  # adding this many values is faster than testing for a pure leaf


cdef struct LeafValues:
    const double* table  # by label
    Py_ssize_t width
    int32_t n_pure  # a label below this is a pure leaf, with a 1 in the column of that number
    # NULL if `table` is dense. Otherwise `table`, `columns` and `starts` are the data, indices and
    # indptr of a CSR matrix.
    const int64_t* starts
    const int32_t* columns


cdef inline void add_leaf_values(
    LeafValues leaf_values, const int32_t* labels, Py_ssize_t count, double* sums, Py_ssize_t step
) noexcept nogil:
    """Add the values of `count` leaves to rows of `sums` that are `step` items apart."""
    cdef Py_ssize_t width = leaf_values.width, i, column, entry
    cdef const double* leaf_row
    if width == 1:
        for i in range(count):
            sums[i * step] += leaf_values.table[labels[i]]
        return
    if leaf_values.starts != NULL:
        for i in range(count):
            for entry in range(leaf_values.starts[labels[i]], leaf_values.starts[labels[i] + 1]):
                sums[i * step + leaf_values.columns[entry]] += leaf_values.table[entry]
        return
    for i in range(count):
        leaf_row = leaf_values.table + labels[i] * width
        if width == 2:
            sums[0], sums[1] = sums[0] + leaf_row[0], sums[1] + leaf_row[1]
        elif width > MAX_SHORT_WIDTH and labels[i] < leaf_values.n_pure:
            sums[labels[i]] += 1
        else:
            for column in range(width):
                sums[column] += leaf_row[column]
        sums += step


cdef class EnsemblePredictor(Trees):
    """Predicts with many trees, whose leaf labels are rows of one table, `leaf_values`.

    A row's sums begin at `start`, and are divided by `divisor` at the end. If a leaf has one value
    and there are several sums, as in multiclass boosting, tree i adds to sum i modulo their number.

    `leaf_values` is a matrix, or the data, indices and indptr of a CSR matrix. The sparse form is
    for the probabilities of many classes.
    """

    cdef LeafValues leaf_values
    cdef const double[::1] start
    cdef double divisor
    cdef Py_ssize_t width, trees_per_round
    cdef QuantizedNode* quantized  # NULL until the first large batch
    cdef int column_bits
    cdef bint can_quantize
    cdef ObliqueTrees oblique  # NULL unless dense rows are partitioned

    def __cinit__(
        self, list trees, Py_ssize_t n_columns, list labels, leaf_values, int32_t n_pure, start,
        double divisor,
    ):
        if len(labels) != len(trees):
            raise ValueError("Each tree needs labels for its leaves.")
        self.lay_out(trees, n_columns, labels)
        start = np.array(start, np.float64)
        if isinstance(leaf_values, tuple):
            n_labels = self.set_sparse_values(leaf_values, len(start))
        else:
            n_labels = self.set_dense_values(leaf_values, n_pure, start, &divisor)
        if not all([0 <= each.min() <= each.max() < n_labels for each in labels]):
            raise ValueError("The label of each leaf must be a row of the leaf values.")
        self.column_bits = max(int(n_columns - 1).bit_length(), MIN_COLUMN_BITS)
        largest = max([len(arrays.kinds) for arrays in trees])
        self.can_quantize = (
            self.tree.tests == NULL
            and largest.bit_length() + 1 + self.column_bits <= 32
            and n_columns <= MAX_COLUMNS_PER_TREE * self.n_trees
        )
        if self.max_terms and n_columns <= MAX_COPIED_COLUMNS_PER_TREE * self.n_trees:
            self.oblique = lay_out_oblique_trees(self)
        self.start, self.divisor, self.width = start, divisor, len(start)
        self.trees_per_round = self.width // self.leaf_values.width

    cdef set_dense_values(self, leaf_values, int32_t n_pure, start, double* divisor):
        """Store a dense table, and return its number of rows.

        If a sum could overflow, the table, `start` and `divisor` are all scaled down.
        """
        cdef cnp.ndarray table = np.array(leaf_values, np.float64, order="C", ndmin=2)
        if n_pure > table.shape[1]:
            raise ValueError("There are more pure labels than columns of leaf values.")
        if len(start) != table.shape[1] and (table.shape[1] > 1 or not len(start)):
            raise ValueError("Leaves must have one value, or one value for each sum.")
        if max(table.max(), -table.min()) > 1e298:  # so that no sum overflows
            table *= 2.0**-32
            start *= 2.0**-32
            divisor[0] *= 2.0**-32
        self.memory.append(table)
        self.leaf_values = LeafValues(<const double*>table.data, table.shape[1], n_pure, NULL, NULL)
        return len(table)

    cdef set_sparse_values(self, tuple leaf_values, Py_ssize_t width):
        """Store a CSR table, and return its number of rows."""
        cdef cnp.ndarray values = np.array(leaf_values[0], np.float64)
        cdef cnp.ndarray columns = np.array(leaf_values[1], np.int32)
        cdef cnp.ndarray starts = np.array(leaf_values[2], np.int64)
        if not (
            (np.diff(starts, prepend=0, append=min(len(values), len(columns))) >= 0).all()
            and 0 <= columns.min() <= columns.max() < width
            and width > 1
        ):
            raise ValueError("The leaf values are not a valid CSR matrix.")
        self.memory += [values, columns, starts]
        self.leaf_values = LeafValues(
            <const double*>values.data, width, 0, <const int64_t*>starts.data,
            <const int32_t*>columns.data,
        )
        return len(starts) - 1

    cdef void add_row(
        self, Layout trees, const Real* row, Py_ssize_t stride, double* sums
    ) noexcept nogil:
        """Add all trees for one row. A block holds that row once for each of its trees."""
        cdef int32_t labels[BLOCK]
        cdef Matrix copies = Matrix(<const char*>row, 0, self.n_columns, 0, stride, True)
        cdef Py_ssize_t n_left = self.n_trees, output = 0, i
        cdef bint has_missing = False
        trees.root_step = 1
        while n_left:
            copies.n_rows = min(BLOCK, n_left)
            has_missing = find_leaves(trees, row, copies, has_missing, labels)
            if self.trees_per_round == 1:
                add_leaf_values(self.leaf_values, labels, copies.n_rows, sums, 0)
            for i in range(0 if self.trees_per_round == 1 else copies.n_rows):
                sums[output] += self.leaf_values.table[labels[i]]
                output = 0 if output + 1 == self.trees_per_round else output + 1
            trees.roots += copies.n_rows
            n_left -= copies.n_rows

    cdef void add_rows(
        self, Layout trees, const Real* dtype, Matrix matrix, uint32_t* keys, double* sums
    ) noexcept nogil:
        """Add all trees for all rows. Each tree takes every row while it is in cache.

        If `keys` is not NULL, it is scratch space for the quantized rows, and the descent uses
        quantized nodes.
        """
        cdef int32_t labels[BLOCK]
        cdef Py_ssize_t width = self.width, tree_index, output, start, count
        cdef QuantizedBatch batch = QuantizedBatch(
            trees, NULL, self.column_bits, matrix, Real is double, keys
        )
        cdef Matrix rows = matrix
        cdef bint has_missing = keys != NULL and quantize_rows(dtype, matrix, keys)
        if matrix.n_rows < MIN_ROWS_BY_TREE:
            for start in range(matrix.n_rows):
                rows.data = matrix.data + start * matrix.row_stride
                self.add_row(trees, <Real*>rows.data, rows.column_stride, sums + start * width)
            return
        for tree_index in range(self.n_trees):
            batch.tree.roots = self.tree.roots + tree_index
            batch.tree.depth = self.depths[tree_index]
            output = tree_index % self.trees_per_round
            start = 0
            if keys != NULL:
                batch.quantized = self.quantized + self.tree.roots[tree_index]
                self.prefetch_quantized(tree_index, matrix.n_rows)
            while start < matrix.n_rows:
                count = min(BLOCK, matrix.n_rows - start)
                if keys != NULL:
                    find_quantized_leaves(&batch, start, count, has_missing, labels)
                else:
                    rows.data, rows.n_rows = matrix.data + start * matrix.row_stride, count
                    has_missing = find_leaves(batch.tree, dtype, rows, has_missing, labels)
                add_leaf_values(
                    self.leaf_values, labels, count, sums + start * width + output, width
                )
                start += BLOCK

    cdef add_by_partitioning(self, Matrix rows, bint is_double, double* sums):
        cdef Partitioner partitioner = Partitioner(rows.n_rows, rows.n_columns, self.n_trees)
        cdef Py_ssize_t first = 0, count, i
        with nogil:
            if is_double:
                partitioner.copy_rows(<const double*>NULL, rows)
            else:
                partitioner.copy_rows(<const float*>NULL, rows)
            while first < self.n_trees:
                count = min(partitioner.max_trees, self.n_trees - first)
                partitioner.find_leaves(
                    &self.tree, self.oblique.words, self.oblique.roots + first, count
                )
                for i in range(count):
                    add_leaf_values(
                        self.leaf_values, partitioner.labels + i * rows.n_rows, rows.n_rows,
                        sums + (first + i) % self.trees_per_round, self.width,
                    )
                first += count

    cdef inline Py_ssize_t node_count_of(self, Py_ssize_t tree_index) noexcept nogil:
        cdef const uint32_t* root = self.tree.roots + tree_index
        return (self.n_nodes if tree_index + 1 == self.n_trees else root[1]) - root[0]

    cdef void prefetch_quantized(self, Py_ssize_t tree_index, Py_ssize_t n_rows) noexcept nogil:
        """Prefetch a whole tree, if there are enough rows to visit most of its nodes."""
        cdef const char* start = <const char*>(self.quantized + self.tree.roots[tree_index])
        cdef Py_ssize_t n_bytes = self.node_count_of(tree_index) * sizeof(QuantizedNode)
        cdef Py_ssize_t n_lines = n_bytes // CACHE_LINE, line
        for line in range(n_lines if n_lines < 2 * n_rows else 0):
            prefetch(start + line * CACHE_LINE)

    cdef bint prepare_quantized(self, Py_ssize_t n_rows) except -1:
        """Return whether to use quantized nodes for a batch, and build them on first use."""
        cdef Py_ssize_t tree_index
        cdef Layout tree = self.tree
        cdef QuantizedNode* quantized
        if not (
            self.can_quantize
            and n_rows >= MIN_QUANTIZED_ROWS
            and n_rows * self.n_columns < 2.0**31
        ):
            return False
        with cython.critical_section(self):
            if self.quantized == NULL:
                quantized = <QuantizedNode*>self.allocate(self.n_nodes * sizeof(QuantizedNode))
                for tree_index in range(self.n_trees):
                    tree.roots = self.tree.roots + tree_index
                    quantize_tree(tree, self.node_count_of(tree_index), self.column_bits, quantized)
                self.quantized = quantized
        return True

    cdef cnp.ndarray initial_sums(self, Py_ssize_t n_rows):
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = n_rows, self.width
        cdef cnp.ndarray sums = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        cdef Py_ssize_t row, i
        for row in range(n_rows):
            for i in range(self.width):
                (<double*>sums.data)[row * self.width + i] = self.start[i]
        return sums

    cdef cnp.ndarray divided(self, cnp.ndarray sums):
        cdef Py_ssize_t i
        for i in range(cnp.PyArray_SIZE(sums)):
            (<double*>sums.data)[i] /= self.divisor
        return sums

    def total(self, rows, Py_ssize_t max_rows):
        """Return the sums of each row, or None if `accepts` refuses the rows."""
        if not cnp.PyArray_CheckExact(rows) or not self.accepts(<cnp.ndarray>rows, max_rows):
            return None
        cdef Matrix matrix = matrix_of(<cnp.ndarray>rows)
        cdef bint is_double = cnp.PyArray_TYPE(<cnp.ndarray>rows) == cnp.NPY_DOUBLE
        cdef cnp.ndarray sums = self.initial_sums(matrix.n_rows)
        cdef double* target = <double*>sums.data
        cdef uint32_t[::1] key_buffer
        cdef uint32_t* keys = NULL
        if self.oblique.words != NULL:
            self.add_by_partitioning(matrix, is_double, target)
            return self.divided(sums)
        if self.prepare_quantized(matrix.n_rows):
            key_buffer = np.empty((matrix.n_rows + TILE_ROWS) * matrix.n_columns, np.uint32)
            keys = &key_buffer[0]
        with nogil:
            if is_double:
                self.add_rows(self.tree, <const double*>NULL, matrix, keys, target)
            else:
                self.add_rows(self.tree, <const float*>NULL, matrix, keys, target)
        return self.divided(sums)

    def total_sparse(self, data, indices, indptr):
        """Return the sums of each row of a CSR matrix. A row is densified once for all trees."""
        cdef Densifier rows = densify(self, (data, indices, indptr), MAX_DENSIFIED_ROWS)
        cdef cnp.ndarray sums = self.initial_sums(rows.n_rows)
        cdef double* target
        with nogil:
            while rows.advance():
                target = <double*>sums.data + rows.first_row * self.width
                self.add_rows(self.compact, <const double*>NULL, rows.block, NULL, target)
        return self.divided(sums)

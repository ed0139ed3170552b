# Prediction as in C4.5, where fractions of a row may reach several leaves.
#
# A row whose value is missing at a split goes down both sides, in proportion to their training
# weights. A row whose category has no branch at a node stops there, and gets that node's value.
#
# Provides: SplitInfo, has_branch, FractionalPredictor
# Uses: simd/operations, matrix, layout, descent, densify

cdef struct SplitInfo:
    # The facts about a split that `PackedNode` does not hold. A split's index in an array of these
    # is `node.left // 2`.
    double left_share  # the fraction of the training weight that went left
    uint64_t categories  # if the split is MASKED, a bit for each category that has a branch
    int32_t node_id


cdef struct RowFraction:
    # A fraction of a row that has descended to the node at index `at`.
    size_t at
    double share


cdef struct ReachedNodes:
    int32_t* node_ids
    double* shares
    Py_ssize_t count


cdef inline bint has_branch(
    Layout tree, size_t at, const SplitInfo* info, double value
) noexcept nogil:
    cdef int32_t category = <int32_t>value if 0 <= value < 2147483647 else -1
    cdef const Test* test
    if tree.kinds[at] & MASKED:
        return 0 <= category < 63 and info.categories >> category & 1
    test = &tree.tests[tree.nodes[at].threshold.bits]
    return (
        binary_search(test.categories, test.n_left, category) >= 0
        or binary_search(test.categories + test.n_left, test.n_right, category) >= 0
    )


cdef inline void route_fractions(
    Layout tree, const SplitInfo* split_infos, const Real* row, Py_ssize_t stride,
    RowFraction* stack, ReachedNodes* reached,
) noexcept nogil:
    """Fill `reached` with the nodes where a row's fractions stop, from left to right."""
    cdef RowFraction fraction = RowFraction(0, 1)
    cdef Py_ssize_t stack_size = 0
    cdef const SplitInfo* info
    cdef const PackedNode* node
    cdef double value
    cdef int32_t node_id
    reached.count = 0
    while True:
        node = &tree.nodes[fraction.at]
        node_id = <int32_t>node.threshold.bits
        if node.left != fraction.at:
            value, info = value_at(row, stride, node.column), &split_infos[node.left // 2]
            if unlikely(value != value):
                stack[stack_size] = RowFraction(
                    node.left + 1, fraction.share * (1 - info.left_share)
                )
                fraction = RowFraction(node.left, fraction.share * info.left_share)
                stack_size += 1
                continue
            if not tree.kinds[fraction.at] & (MASKED | TESTED):
                fraction.at = node.left + (value > node.threshold.value)
                continue
            if has_branch(tree, fraction.at, info, value):
                fraction.at = step(tree, fraction.at, row, stride, True)
                continue
            node_id = info.node_id
        reached.node_ids[reached.count], reached.shares[reached.count] = node_id, fraction.share
        reached.count += 1
        if stack_size == 0:
            return
        stack_size -= 1
        fraction = stack[stack_size]


@cython.final
cdef class FractionalPredictor(Trees):
    """Predicts with one tree, as the weighted mean of `node_values` over the nodes a row reaches.

    `left_shares` is the fraction of the training weight that each split sent left. The Shapley
    kernel also reads its trees from this class.
    """

    cdef SplitInfo* split_infos
    cdef const double[:, ::1] node_values
    cdef bint spreads_missing  # false for a CART tree, which is here only for Shapley values

    def __cinit__(self, arrays, Py_ssize_t n_columns, const double[::1] left_shares, node_values):
        self.lay_out([arrays], n_columns, None)
        self.node_values = np.array(node_values, np.float64, order="C")
        cdef const int64_t[::1] node_ids = np.flatnonzero(arrays.kinds & IS_SPLIT).astype(np.int64)
        cdef const uint8_t[::1] kinds = arrays.kinds.copy()
        cdef const Test* test = self.tree.tests
        cdef Py_ssize_t split, i
        if len(left_shares) != len(node_ids) or len(self.node_values) != self.n_nodes:
            raise ValueError("A tree needs a share for each split, and values for each node.")
        self.spreads_missing = kinds[0] & SPREADS_MISSING
        self.split_infos = <SplitInfo*>self.allocate(len(node_ids) * sizeof(SplitInfo))
        for split in range(len(node_ids)):
            self.split_infos[split] = SplitInfo(left_shares[split], 0, node_ids[split])
            if self.spreads_missing and kinds[node_ids[split]] & HAS_TESTS:
                for i in range(min(test.n_left + test.n_right, 63)):
                    self.split_infos[split].categories |= <uint64_t>1 << (test.categories[i] & 63)
                test += 1

    cdef RowFraction* allocate_scratch(self, ReachedNodes* reached) except NULL:
        """Allocate the stack and the arrays of `reached` in one block, which the caller frees."""
        cdef Py_ssize_t stack_size = self.tree.depth + 1, n_leaves = self.n_nodes // 2 + 1
        cdef RowFraction* stack = <RowFraction*>malloc(
            stack_size * sizeof(RowFraction) + 12 * n_leaves
        )
        if stack == NULL:
            raise MemoryError()
        reached.shares = <double*>(stack + stack_size)
        reached.node_ids = <int32_t*>(reached.shares + n_leaves)
        return stack

    cdef void add_rows(
        self, Layout tree, const Real* _dtype, Matrix rows, RowFraction* stack,
        ReachedNodes* reached, double* sums,
    ) noexcept nogil:
        cdef const Real* values
        cdef Py_ssize_t width = self.node_values.shape[1], row, n, i
        for row in range(rows.n_rows):
            values = <const Real*>(rows.data + row * rows.row_stride)
            route_fractions(tree, self.split_infos, values, rows.column_stride, stack, reached)
            for n in range(reached.count):
                for i in range(width):
                    sums[i] += reached.shares[n] * self.node_values[reached.node_ids[n], i]
            sums += width

    cdef cnp.ndarray initial_sums(self, Py_ssize_t n_rows):
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = n_rows, self.node_values.shape[1]
        return cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, False)

    def total(self, rows, Py_ssize_t max_rows):
        """Return each row's weighted mean of node values, or None if `accepts` refuses the rows."""
        if not cnp.PyArray_CheckExact(rows) or not self.accepts(<cnp.ndarray>rows, max_rows):
            return None
        cdef Matrix matrix = matrix_of(<cnp.ndarray>rows)
        cdef bint is_double = cnp.PyArray_TYPE(<cnp.ndarray>rows) == cnp.NPY_DOUBLE
        cdef cnp.ndarray sums = self.initial_sums(matrix.n_rows)
        cdef double* target = <double*>sums.data
        cdef ReachedNodes reached
        cdef RowFraction* stack = self.allocate_scratch(&reached)
        with nogil:
            if is_double:
                self.add_rows(self.tree, <const double*>NULL, matrix, stack, &reached, target)
            else:
                self.add_rows(self.tree, <const float*>NULL, matrix, stack, &reached, target)
        free(stack)
        return sums

    def total_sparse(self, data, indices, indptr):
        """Return the weighted mean of node values for each row of a CSR matrix."""
        cdef Densifier rows = densify(self, (data, indices, indptr), BLOCK)
        cdef cnp.ndarray sums = self.initial_sums(rows.n_rows)
        cdef double* target
        cdef ReachedNodes reached
        cdef RowFraction* stack = self.allocate_scratch(&reached)
        with nogil:
            while rows.advance():
                target = <double*>sums.data + rows.first_row * self.node_values.shape[1]
                self.add_rows(self.compact, <double*>NULL, rows.block, stack, &reached, target)
        free(stack)
        return sums

    def reach(self, const double[::1] row):
        """Return a pair of node id and fraction for each node where part of one row stops."""
        if len(row) != self.n_columns:
            raise ValueError("The row must have one value per feature.")
        cdef ReachedNodes reached
        cdef RowFraction* stack = self.allocate_scratch(&reached)
        try:
            route_fractions(self.tree, self.split_infos, &row[0], sizeof(double), stack, &reached)
            return [(reached.node_ids[n], reached.shares[n]) for n in range(reached.count)]
        finally:
            free(stack)

# Prediction as in C4.5, where a row may reach several leaves. Included by traversal.pyx.
#
# A row that lacks a split's value goes down both sides, each with its share of the training
# weight. A row with a level that the node has no branch for gets the node's own answer.
#
# Provides: Junction, has_branch, Spreader
# Uses: hints, matrix, layout, descent, densify

cdef struct Junction:
    # What a fork does not say of a split.
    double left_share
    uint64_t levels  # that it has branches for, if it is MASKED
    int32_t node


cdef struct Wisp:
    # A part of a row, on its way down.
    size_t at
    double share


cdef struct Arrivals:
    int32_t* nodes
    double* shares
    Py_ssize_t count


cdef inline bint has_branch(
    Layout tree, size_t at, const Junction* junction, double value
) noexcept nogil:
    cdef int32_t level = <int32_t>value if 0 <= value < 2147483647 else -1
    cdef const Test* test
    if tree.kinds[at] & MASKED:
        return 0 <= level < 63 and junction.levels >> level & 1
    test = &tree.tests[tree.forks[at].threshold.bits]
    return (
        binary_search(test.levels, test.n_left, level) >= 0
        or binary_search(test.levels + test.n_left, test.n_right, level) >= 0
    )


cdef inline void spread_row(
    Layout tree, const Junction* junctions, const Real* row, Py_ssize_t stride, Wisp* waiting,
    Arrivals* arrivals,
) noexcept nogil:
    """List the nodes where a row ends, from left to right."""
    cdef Wisp wisp = Wisp(0, 1)
    cdef Py_ssize_t n_waiting = 0
    cdef const Junction* junction
    cdef const Fork* fork
    cdef double value
    cdef int32_t node
    arrivals.count = 0
    while True:
        fork = &tree.forks[wisp.at]
        node = <int32_t>fork.threshold.bits
        if fork.left != wisp.at:
            value, junction = value_at(row, stride, fork.column), &junctions[fork.left // 2]
            if unlikely(value != value):
                waiting[n_waiting] = Wisp(fork.left + 1, wisp.share * (1 - junction.left_share))
                wisp = Wisp(fork.left, wisp.share * junction.left_share)
                n_waiting += 1
                continue
            if not tree.kinds[wisp.at] & (MASKED | TESTED):
                wisp.at = fork.left + (value > fork.threshold.value)
                continue
            if has_branch(tree, wisp.at, junction, value):
                wisp.at = step(tree, wisp.at, row, stride, True)
                continue
            node = junction.node
        arrivals.nodes[arrivals.count], arrivals.shares[arrivals.count] = node, wisp.share
        arrivals.count += 1
        if n_waiting == 0:
            return
        n_waiting -= 1
        wisp = waiting[n_waiting]


@cython.final
cdef class Spreader(Trees):
    """One tree, with the share of the weight that each split sends left, and answers by node."""

    cdef Junction* junctions
    cdef const double[:, ::1] answers
    cdef bint spreads  # else only its shares are of use, for Shapley values

    def __cinit__(self, arrays, Py_ssize_t n_columns, const double[::1] left_shares, answers):
        self.lay_out([arrays], n_columns, None)
        self.answers = np.array(answers, np.float64, order="C")
        cdef const int64_t[::1] nodes = np.flatnonzero(arrays.kinds & IS_SPLIT).astype(np.int64)
        cdef const uint8_t[::1] kinds = arrays.kinds.copy()
        cdef const Test* test = self.tree.tests
        cdef Py_ssize_t split, i
        if len(left_shares) != len(nodes) or len(self.answers) != self.n_nodes:
            raise ValueError("A tree needs a share for each split, and an answer for each node.")
        self.spreads = kinds[0] & SPREADS_MISSING
        self.junctions = <Junction*>self.allocate(len(nodes) * sizeof(Junction))
        for split in range(len(nodes)):
            self.junctions[split] = Junction(left_shares[split], 0, nodes[split])
            if self.spreads and kinds[nodes[split]] & HAS_TESTS:
                for i in range(min(test.n_left + test.n_right, 63)):
                    self.junctions[split].levels |= <uint64_t>1 << (test.levels[i] & 63)
                test += 1

    cdef Wisp* make_room(self, Arrivals* arrivals) except NULL:
        """The caller frees what is returned."""
        cdef Py_ssize_t n_waiting = self.tree.depth + 1, n_leaves = self.n_nodes // 2 + 1
        cdef Wisp* waiting = <Wisp*>malloc(n_waiting * sizeof(Wisp) + 12 * n_leaves)
        if waiting == NULL:
            raise MemoryError()
        arrivals.shares = <double*>(waiting + n_waiting)
        arrivals.nodes = <int32_t*>(arrivals.shares + n_leaves)
        return waiting

    cdef void add_rows(
        self, Layout tree, const Real* _kind, Matrix rows, Wisp* waiting, Arrivals* arrivals,
        double* sums,
    ) noexcept nogil:
        cdef const Real* values
        cdef Py_ssize_t width = self.answers.shape[1], row, n, i
        for row in range(rows.n_rows):
            values = <const Real*>(rows.data + row * rows.row_stride)
            spread_row(tree, self.junctions, values, rows.column_stride, waiting, arrivals)
            for n in range(arrivals.count):
                for i in range(width):
                    sums[i] += arrivals.shares[n] * self.answers[arrivals.nodes[n], i]
            sums += width

    cdef cnp.ndarray blank_sums(self, Py_ssize_t n_rows):
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = n_rows, self.answers.shape[1]
        return cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, False)

    def total(self, rows, Py_ssize_t max_rows):
        """Return each row's mean answer, or None for what `Router.answer` does not take."""
        if not cnp.PyArray_CheckExact(rows) or not self.reads(<cnp.ndarray>rows, max_rows):
            return None
        cdef Matrix matrix = matrix_of(<cnp.ndarray>rows)
        cdef bint doubles = cnp.PyArray_TYPE(<cnp.ndarray>rows) == cnp.NPY_DOUBLE
        cdef cnp.ndarray sums = self.blank_sums(matrix.n_rows)
        cdef double* target = <double*>sums.data
        cdef Arrivals arrivals
        cdef Wisp* waiting = self.make_room(&arrivals)
        with nogil:
            if doubles:
                self.add_rows(self.tree, <const double*>NULL, matrix, waiting, &arrivals, target)
            else:
                self.add_rows(self.tree, <const float*>NULL, matrix, waiting, &arrivals, target)
        free(waiting)
        return sums

    def total_sparse(self, data, indices, indptr):
        """As `total`, for the arrays of a CSR matrix."""
        cdef Speller rows = spell(self, (data, indices, indptr), BLOCK)
        cdef cnp.ndarray sums = self.blank_sums(rows.n_rows)
        cdef double* target
        cdef Arrivals arrivals
        cdef Wisp* waiting = self.make_room(&arrivals)
        with nogil:
            while rows.advance():
                target = <double*>sums.data + rows.first * self.answers.shape[1]
                self.add_rows(self.narrow, <double*>NULL, rows.block, waiting, &arrivals, target)
        free(waiting)
        return sums

    def reach(self, const double[::1] row):
        """Return the nodes where one row ends, and its share at each."""
        if len(row) != self.n_columns:
            raise ValueError("A row must be as wide as the tree's table.")
        cdef Arrivals arrivals
        cdef Wisp* waiting = self.make_room(&arrivals)
        try:
            spread_row(self.tree, self.junctions, &row[0], sizeof(double), waiting, &arrivals)
            return [(arrivals.nodes[n], arrivals.shares[n]) for n in range(arrivals.count)]
        finally:
            free(waiting)

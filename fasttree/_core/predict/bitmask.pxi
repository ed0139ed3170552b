# Prediction with many small trees on many rows, by byte masks instead of descent.
#
# Each value is replaced by its rank among its column's thresholds. The rank is looked up in a few
# tables of bytes, called planes, so that a split is one comparison of a byte. Every row starts at
# the tree's first leaf. The splits are then applied in preorder: a row that is at a split's first
# leaf and goes right moves past the leaves of the left subtree. A split thus costs a few vector
# operations for many rows.
#
# Provides: BitmaskPredictor
# Uses: simd/operations, matrix, densify

HAS_BYTE_VECTORS = BYTE_LANES > 1  # without vectors, descent is faster than this kernel

cdef enum:
    BITMASK_ROWS = 256  # rows in a block
    BITMASK_VECTORS = 8  # vectors of leaf indices that stay in registers while a tree is applied


cdef struct Ranker:
    # Converts the values of one column to ranks, and the ranks to bytes.
    Py_ssize_t column
    # The thresholds as `ordered_bits`, padded to a power of two. NULL for a categorical column.
    const int64_t* keys
    int32_t n_steps  # the steps of a binary search in `keys`
    # The last rank. The rank before it is for unlisted categories, or for values above every
    # threshold.
    int32_t missing_rank
    const int8_t* planes  # by plane and rank
    int32_t n_planes


cdef struct ByteSplit:
    # A row at leaf `first` advances by `jump` leaves if its byte in `plane`, masked, is above
    # `limit`.
    int32_t plane
    int8_t mask, limit, first, jump


cdef inline int64_t ordered_bits(double value) noexcept nogil:
    """Return an integer that sorts as the value does."""
    cdef int64_t bits
    value += 0.0  # turns -0 into 0
    memcpy(&bits, &value, sizeof(bits))
    return bits ^ <int64_t>(<uint64_t>(bits >> 63) >> 1)


cdef inline void rank_rows(
    const Ranker* ranker, const Real* _dtype, Matrix rows, Py_ssize_t column, int32_t* ranks
) noexcept nogil:
    cdef double values[BITMASK_ROWS]
    cdef int64_t keys[4]
    cdef Py_ssize_t positions[4]
    cdef Py_ssize_t top = ranker.missing_rank - 1, start = 0, half, lane, i
    for i in range(BITMASK_ROWS):
        values[i] = value_at(
            <const Real*>(rows.data + min(i, rows.n_rows - 1) * rows.row_stride),
            rows.column_stride,
            column,
        )
    # four binary searches at once, so that they overlap
    while ranker.keys != NULL and start < rows.n_rows:
        for lane in range(4):
            keys[lane], positions[lane] = ordered_bits(values[start + lane]), 0
        half = 1 << ranker.n_steps
        while half > 1:
            half >>= 1
            for lane in range(4):
                positions[lane] += half & -<Py_ssize_t>(
                    ranker.keys[positions[lane] + half - 1] < keys[lane]
                )
        for lane in range(4):
            ranks[start + lane] = positions[lane]
        start += 4
    for i in range(rows.n_rows):
        if ranker.keys == NULL:
            ranks[i] = <int32_t>(values[i] if 0 <= values[i] < top else top)
        ranks[i] = ranks[i] if values[i] == values[i] else ranker.missing_rank


cdef inline void apply_splits(
    const ByteSplit* splits, Py_ssize_t n_splits, const int8_t* planes, int8_t* found
) noexcept nogil:
    cdef Bytes leaves[BITMASK_VECTORS]
    cdef Bytes mask, limit, first, jump, moves
    cdef const int8_t* codes
    cdef Py_ssize_t n, i
    for n in range(BITMASK_VECTORS):
        leaves[n] = broadcast_byte(0)
    for i in range(n_splits):
        codes = planes + <Py_ssize_t>splits[i].plane * BITMASK_ROWS
        mask, limit = broadcast_byte(splits[i].mask), broadcast_byte(splits[i].limit)
        first, jump = broadcast_byte(splits[i].first), broadcast_byte(splits[i].jump)
        for n in range(BITMASK_VECTORS):
            moves = bytes_greater(load_byte_lanes(codes + n * BYTE_LANES) & mask, limit)
            leaves[n] += moves & bytes_equal(leaves[n], first) & jump
    memcpy(found, leaves, sizeof(leaves))


cdef class BitmaskPredictor:
    """Predicts with boosted trees of at most 128 leaves. Tree i adds to sum i % len(start).

    Each item of `columns` has a column's index, its sorted thresholds, whether it is categorical,
    and its planes. `splits` has the five fields of `ByteSplit` for each split, and `values` has the
    value of each leaf. `fasttree._model.bitmask` builds these arguments.
    """

    cdef list memory
    cdef Ranker* rankers
    cdef ByteSplit* splits
    cdef const Py_ssize_t[::1] n_splits  # by tree
    cdef const double[::1] values, start
    cdef Py_ssize_t n_rankers, n_planes, n_columns

    def __cinit__(self, list columns, const int32_t[:, ::1] splits, n_splits, values, start):
        cdef Py_ssize_t i
        self.memory = []
        self.n_splits, self.values, self.start = n_splits.copy(), values.copy(), start.copy()
        self.rankers = <Ranker*>self.keep(np.empty((len(columns) + 1) * sizeof(Ranker), np.uint8))
        for column in columns:
            self.add_ranker(column[0], column[1], column[2], column[3])
        self.splits = <ByteSplit*>self.keep(
            np.empty((len(splits) + 1) * sizeof(ByteSplit), np.uint8)
        )
        for i in range(len(splits)):
            self.splits[i] = ByteSplit(
                splits[i, 0], splits[i, 1], splits[i, 2], splits[i, 3], splits[i, 4]
            )

    cdef void* keep(self, cnp.ndarray array) except NULL:
        self.memory.append(array)
        return array.data

    cdef add_ranker(
        self, Py_ssize_t column, const double[::1] thresholds, bint is_categorical, planes
    ):
        cdef Ranker* ranker = &self.rankers[self.n_rankers]
        cdef int64_t* keys = NULL
        cdef int32_t n_steps = int(len(thresholds)).bit_length(), i
        if column < 0:
            raise ValueError("A split of these trees has a negative feature index.")
        if not is_categorical:
            keys = <int64_t*>self.keep(np.full(1 << n_steps, np.iinfo(np.int64).max))
            for i in range(len(thresholds)):
                keys[i] = ordered_bits(thresholds[i])
        cdef int8_t* kept = <int8_t*>self.keep(np.array(planes, np.int8, order="C"))
        ranker[0] = Ranker(column, keys, n_steps, planes.shape[1] - 1, kept, len(planes))
        self.n_rankers += 1
        self.n_planes += len(planes)
        self.n_columns = max(self.n_columns, column + 1)

    cdef void make_planes(
        self, const Real* dtype, Matrix rows, bint is_compact, int8_t* planes
    ) noexcept nogil:
        """Write the rows' bytes for every plane. Compact rows have only the rankers' columns."""
        cdef int32_t ranks[BITMASK_ROWS]
        cdef const Ranker* ranker
        cdef const int8_t* by_rank
        cdef Py_ssize_t n, plane, i
        for n in range(self.n_rankers):
            ranker = &self.rankers[n]
            rank_rows(ranker, dtype, rows, n if is_compact else ranker.column, ranks)
            for plane in range(ranker.n_planes):
                by_rank = ranker.planes + plane * (ranker.missing_rank + 1)
                for i in range(rows.n_rows):
                    planes[i] = by_rank[ranks[i]]
                planes += BITMASK_ROWS

    cdef void add_trees(self, const int8_t* planes, Py_ssize_t n_rows, double* sums) noexcept nogil:
        """Add every tree to `sums`, which has BITMASK_ROWS items for each tree of a round."""
        cdef int8_t leaves[BITMASK_ROWS]
        cdef const ByteSplit* splits = self.splits
        cdef const double* values = &self.values[0]
        cdef double* output_sums
        cdef Py_ssize_t tree, n_splits, first, i
        for tree in range(len(self.n_splits)):
            n_splits, first = self.n_splits[tree], 0
            while first < n_rows:
                apply_splits(splits, n_splits, planes + first, leaves + first)
                first += BITMASK_VECTORS * BYTE_LANES
            output_sums = sums + tree % len(self.start) * BITMASK_ROWS
            for i in range(n_rows):
                output_sums[i] += values[leaves[i]]
            splits += n_splits
            values += n_splits + 1

    cdef void add_block(
        self, const Real* dtype, Matrix rows, bint is_compact, int8_t* planes, double[:, ::1] sums,
        double* totals,
    ) noexcept nogil:
        """Write the totals of each row of a block. `planes` and `sums` are scratch space."""
        cdef Py_ssize_t width = len(self.start), output, i
        self.make_planes(dtype, rows, is_compact, planes)
        for output in range(width):
            sums[output, :] = self.start[output]
        self.add_trees(planes, rows.n_rows, &sums[0, 0])
        for i in range(rows.n_rows):
            for output in range(width):
                totals[i * width + output] = sums[output, i]

    def total(self, cnp.ndarray rows not None):
        """Return the sums of each row of a float matrix."""
        if not (
            rows.ndim == 2
            and rows.shape[1] >= self.n_columns
            and cnp.PyArray_TYPE(rows) in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)
            and cnp.PyArray_ISBEHAVED_RO(rows)
        ):
            raise ValueError("The rows must be a float matrix with one column per feature.")
        cdef Matrix block = matrix_of(rows)
        cdef Py_ssize_t n_rows = block.n_rows, width = len(self.start), first = 0
        cdef bint is_double = cnp.PyArray_TYPE(rows) == cnp.NPY_DOUBLE
        totals = np.empty((n_rows, width))
        cdef double[:, ::1] by_row = totals, sums = np.empty((width, BITMASK_ROWS))
        cdef int8_t[::1] planes = np.zeros((self.n_planes + 1) * BITMASK_ROWS, np.int8)
        cdef double* target
        with nogil:
            while first < n_rows:
                block.n_rows = min(BITMASK_ROWS, n_rows - first)
                target = &by_row[first, 0]
                if is_double:
                    self.add_block(<const double*>NULL, block, False, &planes[0], sums, target)
                else:
                    self.add_block(<const float*>NULL, block, False, &planes[0], sums, target)
                first += BITMASK_ROWS
                block.data += BITMASK_ROWS * block.row_stride
        return totals

    def total_sparse(self, data, indices, indptr):
        """Return the sums of each row of a CSR matrix, given its arrays."""
        used_columns = np.array([self.rankers[n].column for n in range(self.n_rankers)], np.int32)
        cdef Densifier rows = Densifier(
            data, indices, indptr, used_columns, self.n_columns, BITMASK_ROWS, BITMASK_ROWS
        )
        totals = np.empty((rows.n_rows, len(self.start)))
        cdef double[:, ::1] by_row = totals, sums = np.empty((len(self.start), BITMASK_ROWS))
        cdef int8_t[::1] planes = np.zeros((self.n_planes + 1) * BITMASK_ROWS, np.int8)
        cdef double* target
        with nogil:
            while rows.advance():
                target = &by_row[rows.first_row, 0]
                self.add_block(<const double*>NULL, rows.block, True, &planes[0], sums, target)
        return totals

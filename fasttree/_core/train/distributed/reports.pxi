# The shard's side of distributed training: what a shard computes from its own rows of one node, and
# how it partitions them. Histograms and stats are integers, so the driver can add up the results of
# the shards in any order.
#
# Provides: ShardNode, partition_row_ids, take_rows
# Uses: simd/operations, util/memory, data/table, data/byte_codes, data/rows, criteria/scales,
#     criteria/stats, state/state, state/node_stats, split/histogram/build, split/histogram/helpers,
#     split/categorical/search, grow/kernels


cdef class ShardNode:
    """The rows of one node that are on one shard, for one output.

    `row_ids` selects the rows from the shard's `codes`. `targets` are class labels below
    `n_classes`, or values if that is 0. `targets` and `weights` are in the order of `row_ids`. In
    boosting, `targets` are instead the rounded cells, for all rows of the shard.
    """

    cdef Problem problem
    cdef Node node
    cdef object arrays

    def __cinit__(
        self, const uint8_t[:, ::1] codes, const uint32_t[::1] row_ids, cnp.ndarray targets,
        const double[::1] weights, int32_t n_classes, Scale scale,
    ):
        cdef Rows* rows = &self.problem.rows
        cdef bint has_cells = targets.ndim == 2
        dtype = np.int64 if has_cells else np.uint32 if n_classes else np.float64
        if (
            targets.dtype != dtype
            or not targets.flags.c_contiguous
            or len(targets) != (len(codes) if has_cells else len(row_ids))
            or (not scale.whole if weights is None else len(weights) != len(row_ids))
        ):
            raise ValueError("A shard needs a target for each row, and a weight if any has one.")
        self.arrays = codes, row_ids, targets, weights
        rows.row_ids = <uint32_t*>&row_ids[0]
        if has_cells:
            rows.cells = targets.data
        elif n_classes:
            rows.label = <uint32_t*>targets.data
        else:
            rows.target = <double*>targets.data
        if weights is not None:
            rows.weight = <double*>&weights[0]
        self.problem.histogram.codes = &codes[0, 0]
        self.problem.histogram.row_bytes = codes.shape[1]
        set_layout(&self.problem, 1, n_classes, scale.whole)
        self.node.problem, self.node.count, self.node.scale = &self.problem, len(row_ids), scale

    cdef cnp.ndarray new_stats(self, Py_ssize_t count):
        return np.zeros((count, self.problem.layout.n_bytes // sizeof(int64_t)), np.int64)

    def build_histogram(self, const int32_t[::1] n_bins):
        """Return the stats of each bin of each column.

        The bins of a column that has too many for a byte are left empty.
        """
        cdef Arena memory = Arena()
        cdef Py_ssize_t width = self.problem.histogram.row_bytes, column
        cdef HistogramColumn* hist_columns = <HistogramColumn*>memory.take(
            width, sizeof(HistogramColumn)
        )
        cdef int32_t first_bin = 0, n_hist_columns = 0
        cdef ThreadScratch thread
        if len(n_bins) != width:
            raise ValueError("A shard needs the number of bins of each column.")
        self.node.histogram.columns = <int32_t*>memory.take(width, sizeof(int32_t))
        for column in range(width):
            hist_columns[column] = binned_column(column, first_bin, n_bins[column] - 1, True, False)
            first_bin += n_bins[column]
            self.node.histogram.columns[n_hist_columns] = column
            n_hist_columns += n_bins[column] <= N_BYTE_CODES
        cdef cnp.ndarray histogram = self.new_stats(first_bin)
        self.problem.histogram.columns, self.node.histogram.bins = hist_columns, histogram.data
        memset(&thread, 0, sizeof(thread))
        thread.targets = <HistogramTarget*>memory.take(width, sizeof(HistogramTarget))
        try:
            with nogil:
                add_to_histogram(
                    &thread, &self.node, ColumnRange(0, n_hist_columns), 0, self.node.count, 1
                )
        finally:
            free_pool(&thread.pool)
        return histogram

    def sum_by_group(self, const int32_t[::1] groups, int32_t n_groups):
        """Return the stats of each group, given each row's group. None puts all rows in group 0."""
        cdef cnp.ndarray group_stats = self.new_stats(n_groups)
        cdef const int32_t* row_groups = <int32_t*>NULL if groups is None else <int32_t*>&groups[0]
        if groups is not None and len(groups) != self.node.count:
            raise ValueError("A shard needs a group for each row.")
        with nogil:
            self.problem.kernels.sum_groups(&self.node, group_stats.data, row_groups)
        return group_stats

    def deviations(self, double mean):
        """Return the fields of the rows' `SquaredDeviations` from a mean.

        In boosting, the first is the sum of the squared gradients.
        """
        cdef const Rows* rows = &self.problem.rows
        cdef const Scale* scale = &self.node.scale
        cdef SquaredDeviations found = SquaredDeviations(0, 0, 0)
        with nogil:
            if rows.cells != NULL:
                found.squares = squared_gradients(&self.node, 0, self.node.count)
            elif rows.target != NULL and scale.whole:
                found = deviations_of(rows, <Sum*>NULL, scale, 0, 0, self.node.count, mean)
            elif rows.target != NULL:
                found = deviations_of(rows, <WeightedSum*>NULL, scale, 0, 0, self.node.count, mean)
        return found.squares, found.largest, found.reach


ROW_ID_PADDING = PADDING

cdef enum:
    PARTITION_BLOCK_ROWS = 4096  # so that their sides and ids stay in cache


ctypedef fused Code:
    uint8_t
    int32_t


def partition_row_ids(
    const Code[:] column, const uint8_t[::1] sides, const uint32_t[::1] row_ids,
    uint32_t[::1] left, uint32_t[::1] right,
):
    """Copy each row id to `left` or `right` by the side of its code. Return how many go left.

    `left` may be `row_ids` itself. `right` needs `ROW_ID_PADDING` spare items.
    """
    cdef Py_ssize_t count = len(row_ids), last = count - 1, start = 0, n_right = 0, size, i
    cdef uint8_t side[PARTITION_BLOCK_ROWS + PADDING]
    if len(left) < count or len(right) < count + PADDING:
        raise ValueError("Each side needs room for all the rows.")
    with nogil:
        while start < count:
            size = min(PARTITION_BLOCK_ROWS, count - start)
            for i in range(size):
                prefetch(&column[row_ids[min(start + i + CODES_AHEAD, last)]])
                side[i] = sides[column[row_ids[start + i]]]
            n_right += split_by_side(
                &row_ids[start], side, size, &left[start - n_right], &right[n_right]
            )
            start += size
    return count - n_right


def take_rows(const Number[::1] by_row, const uint32_t[::1] row_ids):
    """Return `by_row[row_ids]`, with prefetching and without the GIL."""
    cdef Py_ssize_t last = len(row_ids) - 1, i
    array = np.empty(len(row_ids), np.asarray(by_row).dtype)
    cdef Number[::1] taken = array
    with nogil:
        for i in range(last + 1):
            prefetch(&by_row[row_ids[min(i + CODES_AHEAD, last)]])
            taken[i] = by_row[row_ids[i]]
    return array

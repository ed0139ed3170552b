# The histogram search for a sparse table, in boosting.
#
# A node lists only the columns that it can still cut, and of those only the bins that have rows.
# The bin of zero is what the others leave of the node's stats, so only stored values are ever
# added. The smaller child's rows are added up in scratch space. That gives its own histogram, and
# is subtracted from the parent's, which the larger child then takes over.
#
# A split of a sparse table usually takes off a few rows, and leaves most columns unchanged. So each
# column keeps a bound on its gains that still holds in the larger child; see `may_win`.
#
# Provides: divide_sparse_histogram, search_sparse_histogram, mark_by_stored_codes
# Uses: simd/operations, util/memory, data/table, data/byte_codes, data/columns, criteria/stats,
#     criteria/criteria, state/splits, state/state, state/node_stats, split/histogram/filter,
#     split/histogram/search

cdef enum:
    STORED_AHEAD = 16  # how many stored values ahead to prefetch a bin


cdef inline void add_stored_values(
    ThreadScratch* thread, const Problem* problem, int32_t start, int32_t count
) noexcept nogil:
    """Add a range of rows to `thread.sparse_bins`, and count them in `thread.stored_counts`."""
    cdef SparseCodes table = problem.histogram.sparse[0]
    cdef Sum* bins = <Sum*>thread.sparse_bins
    cdef int32_t* counts = thread.stored_counts
    cdef Sum cell
    cdef int64_t last = table.row_starts[problem.rows.stride] - 1, row, row_id, ahead, i
    for row in range(start, start + count):
        row_cell(&cell, &problem.rows, row, 0, &problem.root.scale)
        row_id = problem.rows.row_ids[row]
        for i in range(table.row_starts[row_id], table.row_starts[row_id + 1]):
            ahead = min(i + STORED_AHEAD, last)
            prefetch(&bins[table.first_bins[table.columns[ahead]] + table.codes[ahead]])
            add_pair(&bins[table.first_bins[table.columns[i]] + table.codes[i]], &cell)
            counts[table.columns[i]] += 1


cdef int list_added_bins(ThreadScratch* thread, Node* node) except -1 nogil:
    """Make a node's histogram from the scratch space, to which its rows have been added."""
    cdef const Problem* problem = node.problem
    cdef const int32_t* counts = thread.stored_counts
    cdef const BinMapper* mapper
    cdef const Sum* added
    cdef Py_ssize_t n_columns = 0, n_bins = 0, n_listed, column, code
    # A side that has no zeros needs `min_leaf` stored values.
    for column in range(problem.n_columns):
        if counts[column] >= problem.limits.min_leaf:
            n_columns += 1
            n_bins += min(counts[column] + 1, problem.sources[column].bins.count)
    cdef SparseColumn* listed = <SparseColumn*>allocate(
        &thread.pool, n_columns * sizeof(SparseColumn) + (n_bins + 1) * (sizeof(Sum) + 1)
    )
    cdef Sum* bins = <Sum*>(listed + n_columns)
    cdef uint8_t* codes = <uint8_t*>(bins + n_bins + 1)
    node.sparse = NodeSparseHistogram(listed, n_columns)
    for column in range(problem.n_columns):
        if counts[column] >= problem.limits.min_leaf:
            mapper, n_listed = problem.sources[column].bins, 0
            added = <const Sum*>thread.sparse_bins + problem.histogram.sparse.first_bins[column]
            for code in range(mapper.count):
                bins[n_listed], codes[n_listed] = added[code], code
                n_listed += (added[code].rows != 0) | (code == mapper.zero_code)
            listed[0] = SparseColumn(column, n_listed, bins, codes, 0, 0, INFINITY)
            listed, bins, codes = listed + 1, bins + n_listed, codes + n_listed
    return 0


cdef inline void subtract_added_bins(const ThreadScratch* thread, Node* node) noexcept nogil:
    """Subtract the scratch space from a node's histogram, and drop the bins that end up empty."""
    cdef SparseColumn* listed
    cdef const Sum* added
    cdef int32_t n_kept, zero_code, n, i
    for n in range(node.sparse.n_columns):
        listed, n_kept = &node.sparse.columns[n], 0
        if thread.stored_counts[listed.column] == 0:
            continue
        added = <const Sum*>thread.sparse_bins
        added += node.problem.histogram.sparse.first_bins[listed.column]
        zero_code = node.problem.sources[listed.column].bins.zero_code
        for i in range(listed.n_bins):
            listed.bins[n_kept], listed.codes[n_kept] = listed.bins[i], listed.codes[i]
            add_cell(&listed.bins[n_kept], &added[listed.codes[i]], -1)
            n_kept += (listed.bins[n_kept].rows != 0) | (listed.codes[i] == zero_code)
        listed.n_bins, listed.deviation = n_kept, INFINITY


cdef int divide_sparse_histogram(
    ThreadScratch* thread, Node* parent, Node* small, Node* large, int32_t start, int32_t count
) except -1 nogil:
    """Give each child that is not NULL a histogram. The range of rows is that of `small`."""
    cdef const Problem* problem = parent.problem
    cdef const int64_t* first_bins = problem.histogram.sparse.first_bins
    cdef int64_t n_added = 0, column
    add_stored_values(thread, problem, start, count)
    if small != NULL:
        list_added_bins(thread, small)
    if large != NULL:
        large.sparse, parent.sparse = parent.sparse, NodeSparseHistogram(NULL, 0)
        subtract_added_bins(thread, large)
    for column in range(problem.n_columns):
        if thread.stored_counts[column]:
            n_added += thread.stored_counts[column]
            thread.stored_counts[column] = 0
            memset(
                <Sum*>thread.sparse_bins + first_bins[column], 0,
                (first_bins[column + 1] - first_bins[column]) * sizeof(Sum),
            )
    return count_work(thread, 8 * n_added + problem.n_columns)


cdef inline bint measure_column(const Node* node, SparseColumn* listed, double step) noexcept nogil:
    """Fill in a column's bin of zero and its bound. Return False if it has too few stored rows."""
    cdef int32_t zero_code = node.problem.sources[listed.column].bins.zero_code, direction, i
    cdef Sum zeros = (<const Sum*>node.stats)[0], side
    cdef double largest = 0, weight, excess
    for direction in range(-1, 2, 2):  # from each end of the column towards zero
        side, i = Sum(0, 0), 0 if direction > 0 else listed.n_bins - 1
        while listed.codes[i] != zero_code:
            add_cell(&side, &listed.bins[i], 1)
            weight = side.rows >> 32
            excess = side.total - step * weight
            if excess * excess > largest * weight and not is_too_small(node, side.rows):
                largest = excess * excess / weight
            i += direction
        add_cell(&zeros, &side, -1)
    listed.bins[i] = zeros
    listed.step, listed.deviation = step, sqrt(largest)
    listed.weight = node.weight - (zeros.rows >> 32)
    return node.count - <int32_t>zeros.rows >= node.problem.limits.min_leaf


cdef inline bint may_win(const Node* node, const SparseColumn* listed, double step) noexcept nogil:
    """Return False if no cut of a column can reach the floor. `step` is the node's Newton step.

    Let g and h be the sums of the side of a cut that has no zeros, and d = g - step * h. The node's
    objective is concave, and peaks at `step` with the curvature H = weight + l2. So the other side
    gains at most d^2 / (H - h) by moving from `step`, and this side at most d^2 / h. The cut's gain
    is thus at most d^2 / h * H / (H - h). Since the column was measured, no d / sqrt(h) can have
    changed by more than the change in the step times sqrt(h).
    """
    cdef double curvature = node.weight + node.problem.criterion.l2
    cdef double deviation = listed.deviation + fabs(step - listed.step) * sqrt(listed.weight)
    cdef double floor = node.best.floor * (1 - 1e-6) - 1e-13 * node.loss  # less any rounding
    return deviation * deviation >= floor * (1 - listed.weight / curvature)


cdef int search_sparse_histogram(ThreadScratch* thread, Node* node, Sum* passed) except -1 nogil:
    cdef double step = newton_step(&node.problem.criterion, node.weight, (<Sum*>node.stats).total)
    cdef SparseColumn* listed
    cdef SplitCandidate cut
    cdef int32_t n_kept = 0, n
    memset(&cut, 0, sizeof(cut))
    cut.kind = STORED_CODES
    for n in range(node.sparse.n_columns):
        listed = &node.sparse.columns[n]
        if is_drawn(node, listed.column) and may_win(node, listed, step):
            count_work(thread, 4 * listed.n_bins)
            if not measure_column(node, listed, step):
                continue
            if may_win(node, listed, step):
                cut.column, cut.position = listed.column, 0
                try_bins(thread, node, passed, listed.bins, listed.n_bins, node.count, passed, &cut)
                if node.best.rounded_gain != NO_SPLIT and node.best.cut.column == listed.column:
                    node.best.cut.position = listed.codes[node.best.cut.position]
        if n_kept < n:
            node.sparse.columns[n_kept] = listed[0]
        n_kept += 1
    node.sparse.n_columns = n_kept
    return 0


cdef void mark_by_stored_codes(Node* node) noexcept nogil:
    """Write each row's side of the best cut, and find the rows next to the cut.

    A node's rows and a column's stored values are both in the table's order, so a merge pairs them.
    """
    cdef SplitCandidate* cut = &node.best.cut
    cdef const ColumnView* source = &node.problem.sources[cut.column]
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef int32_t below = cut.position, above = N_BYTE_CODES, position = 0, row_id, code, i
    for i in range(node.count):
        row_id, code = row_ids[i], source.bins.zero_code
        while position < source.n_stored and source.stored_rows[position] < row_id:
            position += 1
        if position < source.n_stored and source.stored_rows[position] == row_id:
            code = source.bins.codes[position]
        side[i] = code > below
        if code == below:
            cut.neighbours[0] = row_id
        elif below < code < above:
            above, cut.neighbours[1] = code, row_id
    cut.kind = MARKED

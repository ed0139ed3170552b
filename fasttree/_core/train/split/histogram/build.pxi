# Building a node's histogram, which holds the stats of each bin of each histogram column.
# Histograms are used only with one output.
#
# Rows are added a block at a time, and each block to a few targets at a time. A target is one byte
# of the row-major codes, with the bins that its values select. The byte holds one column, or a
# bundle of columns whose sums are separated afterwards.
#
# Provides: CODES_AHEAD, add_claimed_blocks, bins_of, clear_histogram, add_histogram
# Uses: simd/operations, util/memory, data/byte_codes, data/rows, criteria/scales, criteria/stats,
#     state/state

cdef enum:
    HISTOGRAM_BLOCK_ROWS = 2048  # so that their codes stay in cache for every group of targets
    TARGET_GROUP = 8  # the targets of one pass over a block, whose bins stay in the L1 cache
    CODES_AHEAD = 64  # how many rows ahead to prefetch


cdef struct RowBlock:
    # A block of rows, ready to be added to a histogram.
    const uint8_t* codes[HISTOGRAM_BLOCK_ROWS + CODES_AHEAD]
    int32_t which[HISTOGRAM_BLOCK_ROWS]  # the cell of a bin's stats that each row adds to
    int64_t cells[HISTOGRAM_BLOCK_ROWS * MAX_CELL_WORDS]
    Py_ssize_t count


cdef void load_row_block(
    const Node* node, const Cell* _kind, Py_ssize_t start, int64_t sign, RowBlock* block
) noexcept nogil:
    """Fill a block with the `block.count` rows from `start`. A negative `sign` negates them."""
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef const uint8_t* codes = node.problem.histogram.codes
    cdef Py_ssize_t width = node.problem.histogram.row_bytes, count = block.count, i
    cdef Cell* cells = <Cell*>block.cells
    for i in range(count):
        block.codes[i] = codes + rows.row_ids[start + i] * width
    for i in range(count, count + CODES_AHEAD):
        block.codes[i] = codes
    for i in range(count):
        if Cell is Sum and rows.cells != NULL:
            prefetch(<const Sum*>rows.cells + rows.row_ids[start + min(i + CODES_AHEAD, count - 1)])
        block.which[i] = row_cell(&cells[i], &rows, start + i, 0, &scale)
    for i in range(count if sign < 0 else 0):
        scale_cell(&cells[i], -1)


cdef inline void add_to_group(
    const RowBlock* block, const Cell* cells, Py_ssize_t n_cells, const HistogramTarget* group,
    int n_targets, bint adjacent,
) noexcept nogil:
    """Add a block's rows to a group of targets, whose bytes are consecutive if `adjacent`."""
    cdef Cell* bins[TARGET_GROUP]
    cdef Py_ssize_t byte_columns[TARGET_GROUP]
    cdef Py_ssize_t first = group[0].byte, count = block.count, row, i
    cdef const uint8_t* codes
    cdef Cell cell
    for i in range(n_targets):
        bins[i], byte_columns[i] = <Cell*>group[i].bins, i if adjacent else group[i].byte - first
    for row in range(count):
        prefetch(block.codes[row + CODES_AHEAD] + first)
        codes, cell = block.codes[row] + first, cells[row]
        for i in range(n_targets):
            if Cell is Sum:
                add_pair(bins[i] + codes[byte_columns[i]], &cell)
            else:
                add_cell(bins[i] + block.which[row] + codes[byte_columns[i]] * n_cells, &cell, 1)


cdef void add_block(
    const RowBlock* block, const Cell* cells, Py_ssize_t n_cells, const HistogramTarget* targets,
    int32_t n_targets,
) noexcept nogil:
    cdef int n
    while n_targets:
        n = min(n_targets, TARGET_GROUP)
        # Constant arguments make each call compile to its own loop.
        if n == TARGET_GROUP and targets[n - 1].byte - targets[0].byte == n - 1:
            add_to_group(block, cells, n_cells, targets, TARGET_GROUP, True)
        elif n == TARGET_GROUP:
            add_to_group(block, cells, n_cells, targets, TARGET_GROUP, False)
        elif n == 4:
            add_to_group(block, cells, n_cells, targets, 4, False)
        else:
            add_to_group(block, cells, n_cells, targets, n, False)
        targets += n
        n_targets -= n


cdef int32_t init_targets(
    ThreadScratch* thread, const Node* node, const int32_t* sources, int32_t n_sources
) noexcept nogil:
    """Fill `thread.targets` for some columns, and return how many targets there are.

    A column with its own byte is added straight to the node's histogram. The columns of a bundle
    share one target, whose bins are cleared scratch space.
    """
    cdef char* shared = <char*>thread.shared_bins
    cdef const HistogramColumn* hist_column
    cdef int32_t n_targets = 0, i
    for i in range(n_sources):
        hist_column = &node.problem.histogram.columns[sources[i]]
        if hist_column.n_shared == 0:
            thread.targets[n_targets] = HistogramTarget(hist_column.byte, bins_of(node, sources[i]))
            n_targets += 1
        elif n_targets == 0 or thread.targets[n_targets - 1].byte != hist_column.byte:
            memset(shared, 0, hist_column.n_shared * node.problem.layout.n_bytes)
            thread.targets[n_targets] = HistogramTarget(hist_column.byte, shared)
            shared += hist_column.n_shared * node.problem.layout.n_bytes
            n_targets += 1
    return n_targets


cdef inline void unbundle_targets(
    ThreadScratch* thread, const Node* node, const Cell* _kind, const int32_t* sources,
    int32_t n_sources,
) noexcept nogil:
    """Add each bundle's bins to the bins of its columns. Bundles have stats of one cell."""
    cdef const HistogramTarget* target = thread.targets
    cdef const HistogramColumn* hist_column
    cdef Cell* bins
    cdef int32_t i, code
    for i in range(n_sources):
        hist_column = &node.problem.histogram.columns[sources[i]]
        bins = <Cell*>bins_of(node, sources[i])
        target += target.byte != hist_column.byte
        for code in range(hist_column.n_shared):
            add_cell(&bins[hist_column.own_codes[code]], <const Cell*>target.bins + code, 1)


cdef int add_claimed_blocks(
    ThreadScratch* thread, const Node* node, Cell* kind, const HistogramJob* job, int64_t* next_row,
    bint polls,
) except -1 nogil:
    """Claim blocks of the job's rows and add them to the histogram, until none is left.

    Threads that share a job share `next_row`. `polls` says whether to poll for interrupts.
    """
    cdef int32_t n_targets = init_targets(thread, node, job.sources, job.n_sources)
    cdef int64_t start = fetch_and_add(next_row, HISTOGRAM_BLOCK_ROWS)
    cdef RowBlock block
    while start < job.end and n_targets:
        block.count = min(HISTOGRAM_BLOCK_ROWS, job.end - start)
        load_row_block(node, kind, start, job.sign, &block)
        add_block(
            &block, <const Cell*>block.cells, node.problem.layout.n_cells, thread.targets, n_targets
        )
        if polls:
            count_work(thread, block.count * n_targets)
        start = fetch_and_add(next_row, HISTOGRAM_BLOCK_ROWS)
    if thread.shared_bins != NULL:
        unbundle_targets(thread, node, kind, job.sources, job.n_sources)
    return 0


cdef inline int64_t* bins_of(const Node* node, int32_t source) noexcept nogil:
    """Return the first bin of one column in the node's histogram."""
    cdef const Problem* problem = node.problem
    cdef size_t offset = problem.histogram.columns[source].first_bin * problem.layout.n_bytes
    return <int64_t*>(<char*>node.histogram.bins + offset)


cdef inline Py_ssize_t histogram_words(const Problem* problem, int32_t source) noexcept nogil:
    """Return the number of 64-bit words in one column's bins."""
    return problem.histogram.columns[source].n_bins * (problem.layout.n_bytes // sizeof(int64_t))


cdef void clear_histogram(const Node* node, const int32_t* sources, int32_t count) noexcept nogil:
    cdef Py_ssize_t n_words
    cdef int32_t i
    for i in range(count):
        n_words = histogram_words(node.problem, sources[i])
        memset(bins_of(node, sources[i]), 0, n_words * sizeof(int64_t))


cdef inline void add_histogram(
    const Node* node, const Node* other, const int32_t* sources, int32_t count, int64_t sign
) noexcept nogil:
    """Add some columns of the other node's histogram to this node's, or subtract them."""
    cdef int64_t* words
    cdef const int64_t* terms
    cdef Py_ssize_t word
    cdef int32_t i
    for i in range(count):
        words, terms = bins_of(node, sources[i]), bins_of(other, sources[i])
        for word in range(histogram_words(node.problem, sources[i])):
            words[word] += terms[word] if sign > 0 else -terms[word]

# The counting search: a histogram holds a tally for each code of each counted column.
# Rows are counted for one output.
#
# Provides: CODES_AHEAD, add_claimed_blocks, bins_of, clear_histogram, add_histogram
# Uses: simd/operations, util/memory, data/byte_codes, data/rows, criteria/scales, criteria/stats,
#     state/state

cdef enum:
    HISTOGRAM_BLOCK_ROWS = 2048  # whose codes stay in cache, while each group of lanes passes over them
    TARGET_GROUP = 8  # whose bins stay in the first-level cache
    CODES_AHEAD = 64  # rows


cdef struct RowBlock:
    # A block of rows, ready to be counted.
    const uint8_t* codes[HISTOGRAM_BLOCK_ROWS + CODES_AHEAD]
    int32_t which[HISTOGRAM_BLOCK_ROWS]  # cell of a tally
    int64_t cells[HISTOGRAM_BLOCK_ROWS * MAX_CELL_WORDS]
    Py_ssize_t count


cdef void load_row_block(
    const Node* node, const Cell* _kind, Py_ssize_t start, int64_t sign, RowBlock* block
) noexcept nogil:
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
    int n_targets,
    bint adjacent,
) noexcept nogil:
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
        # Each call compiles to its own loop.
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
    """Give each column a lane, or each bundle an empty one. Return how many there are."""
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
    """Add each bundle's counts to those of its columns. Its tallies have one cell."""
    cdef const HistogramTarget* target = thread.targets
    cdef const HistogramColumn* hist_column
    cdef Cell* bins
    cdef int32_t i, code
    for i in range(n_sources):
        hist_column, bins = &node.problem.histogram.columns[sources[i]], <Cell*>bins_of(
            node, sources[i]
        )
        target += target.byte != hist_column.byte
        for code in range(hist_column.n_shared):
            add_cell(&bins[hist_column.own_codes[code]], <const Cell*>target.bins + code, 1)


cdef int add_claimed_blocks(
    ThreadScratch* thread, const Node* node, Cell* kind, const HistogramJob* job, int64_t* next_row,
    bint polls,
) except -1 nogil:
    """Count blocks of the job's rows, until no thread has left any."""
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
    cdef size_t offset = node.problem.histogram.columns[source].first_bin * node.problem.layout.n_bytes
    return <int64_t*>(<char*>node.histogram.bins + offset)


cdef inline Py_ssize_t histogram_words(const Problem* problem, int32_t source) noexcept nogil:
    return problem.histogram.columns[source].n_bins * (problem.layout.n_bytes // sizeof(int64_t))


cdef void clear_histogram(const Node* node, const int32_t* sources, int32_t count) noexcept nogil:
    cdef int32_t i
    for i in range(count):
        memset(bins_of(node, sources[i]), 0, histogram_words(node.problem, sources[i]) * sizeof(int64_t))


cdef inline void add_histogram(
    const Node* node, const Node* other, const int32_t* sources, int32_t count, int64_t sign
) noexcept nogil:
    cdef int64_t* words
    cdef const int64_t* terms
    cdef Py_ssize_t word
    cdef int32_t i
    for i in range(count):
        words, terms = bins_of(node, sources[i]), bins_of(other, sources[i])
        for word in range(histogram_words(node.problem, sources[i])):
            words[word] += terms[word] if sign > 0 else -terms[word]

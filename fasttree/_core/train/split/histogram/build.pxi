# The counting search: a histogram holds a tally for each code of each counted column.
# Rows are counted for one output.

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
    cdef const uint8_t* codes = node.problem.codes
    cdef Py_ssize_t width = node.problem.row_bytes, count = block.count, i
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
    const RowBlock* block, const Cell* cells, Py_ssize_t n_cells, const HistogramTarget* group, int n_targets,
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
    const RowBlock* block, const Cell* cells, Py_ssize_t n_cells, const HistogramTarget* targets, int32_t n_targets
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


cdef int32_t open_targets(
    ThreadScratch* thread, const Node* node, const int32_t* sources, int32_t n_sources
) noexcept nogil:
    """Give each column a lane, or each bundle an empty one. Return how many there are."""
    cdef char* shared = <char*>thread.shared_bins
    cdef const HistogramColumn* hist_column
    cdef int32_t n_targets = 0, i
    for i in range(n_sources):
        hist_column = &node.problem.hist_columns[sources[i]]
        if hist_column.n_shared == 0:
            thread.targets[n_targets] = HistogramTarget(hist_column.byte, bins_of(node, sources[i]))
            n_targets += 1
        elif n_targets == 0 or thread.targets[n_targets - 1].byte != hist_column.byte:
            memset(shared, 0, hist_column.n_shared * node.problem.stats_size)
            thread.targets[n_targets] = HistogramTarget(hist_column.byte, shared)
            shared += hist_column.n_shared * node.problem.stats_size
            n_targets += 1
    return n_targets


cdef inline void unbundle_targets(
    ThreadScratch* thread, const Node* node, const Cell* _kind, const int32_t* sources, int32_t n_sources
) noexcept nogil:
    """Add each bundle's counts to those of its columns. Its tallies have one cell."""
    cdef const HistogramTarget* target = thread.targets
    cdef const HistogramColumn* hist_column
    cdef Cell* bins
    cdef int32_t i, code
    for i in range(n_sources):
        hist_column, bins = &node.problem.hist_columns[sources[i]], <Cell*>bins_of(node, sources[i])
        target += target.byte != hist_column.byte
        for code in range(hist_column.n_shared):
            add_cell(&bins[hist_column.own_codes[code]], <const Cell*>target.bins + code, 1)


cdef int add_claimed_blocks(
    ThreadScratch* thread, const Node* node, Cell* kind, const HistogramJob* job, int64_t* next_row,
    bint polls,
) except -1 nogil:
    """Count blocks of the job's rows, until no thread has left any."""
    cdef int32_t n_targets = open_targets(thread, node, job.sources, job.n_sources)
    cdef int64_t start = fetch_and_add(next_row, HISTOGRAM_BLOCK_ROWS)
    cdef RowBlock block
    while start < job.end and n_targets:
        block.count = min(HISTOGRAM_BLOCK_ROWS, job.end - start)
        load_row_block(node, kind, start, job.sign, &block)
        add_block(&block, <const Cell*>block.cells, node.problem.n_cells, thread.targets, n_targets)
        if polls:
            count_work(thread, block.count * n_targets)
        start = fetch_and_add(next_row, HISTOGRAM_BLOCK_ROWS)
    if thread.shared_bins != NULL:
        unbundle_targets(thread, node, kind, job.sources, job.n_sources)
    return 0


cdef int add_to_histogram(
    ThreadScratch* thread, const Node* node, ColumnRange share, int32_t start, int32_t count, int64_t sign
) except -1 nogil:
    """Add a range of rows to a share of a node's histogram, or subtract them."""
    cdef CellKind kind = node.problem.cell_kind
    cdef HistogramJob job = HistogramJob(
        node.hist_columns + share.first, share.end - share.first, start, start + count, sign
    )
    cdef int64_t next_row = start
    if node.problem.helpers != NULL and n_useful(node.problem.helpers, &job):
        return add_with_helpers(thread, node, job)
    if kind == COUNT:
        return add_claimed_blocks(thread, node, <Count*>node.histogram, &job, &next_row, True)
    if kind == WEIGHTED_COUNT:
        return add_claimed_blocks(thread, node, <WeightedCount*>node.histogram, &job, &next_row, True)
    if kind == SUM:
        return add_claimed_blocks(thread, node, <Sum*>node.histogram, &job, &next_row, True)
    return add_claimed_blocks(thread, node, <WeightedSum*>node.histogram, &job, &next_row, True)


cdef inline int64_t* bins_of(const Node* node, int32_t source) noexcept nogil:
    cdef size_t offset = node.problem.hist_columns[source].first_bin * node.problem.stats_size
    return <int64_t*>(<char*>node.histogram + offset)


cdef inline Py_ssize_t n_words(const Problem* problem, int32_t source) noexcept nogil:
    return problem.hist_columns[source].n_bins * (problem.stats_size // sizeof(int64_t))


cdef void clear_histogram(const Node* node, const int32_t* sources, int32_t count) noexcept nogil:
    cdef int32_t i
    for i in range(count):
        memset(bins_of(node, sources[i]), 0, n_words(node.problem, sources[i]) * sizeof(int64_t))


cdef int build_histogram(ThreadScratch* thread, const Node* node, ColumnRange share) except -1 nogil:
    clear_histogram(node, node.hist_columns + share.first, share.end - share.first)
    return add_to_histogram(thread, node, share, node.start, node.count, 1)


cdef inline void add_histogram(
    const Node* node, const Node* other, const int32_t* sources, int32_t count, int64_t sign
) noexcept nogil:
    cdef int64_t* words
    cdef const int64_t* terms
    cdef Py_ssize_t word
    cdef int32_t i
    for i in range(count):
        words, terms = bins_of(node, sources[i]), bins_of(other, sources[i])
        for word in range(n_words(node.problem, sources[i])):
            words[word] += terms[word] if sign > 0 else -terms[word]


cdef bint worth_histogram(const Node* parent, int32_t count) noexcept nogil:
    """Tell whether a child of this many rows is searched sooner by histogram than by lists."""
    cdef Py_ssize_t n_bins = 0
    cdef int32_t i
    for i in range(parent.n_hist_columns):
        n_bins += parent.problem.hist_columns[parent.hist_columns[i]].n_bins
    return n_bins * parent.problem.bin_cost < <double>count * parent.n_hist_columns


cdef inline bint try_bins(
    Node* node, Cell* passed, const Cell* bins, int32_t n_bins, int32_t n_binned,
    const Cell* missing, SplitCandidate* cut,
) noexcept nogil:
    """Try a cut after each bin, until `n_binned` rows have passed. Return if any is allowed.

    The cut comes with the position of the first bin.
    """
    cdef int32_t n_passed = 0, n_in_bin
    cdef bint allowed = False
    if Cell is Sum:
        if filters_bins(node, n_bins):
            return filter_bins(node, bins, n_bins, missing, cut)
    clear_stats(passed, node.classes)
    while n_passed < n_binned:
        n_in_bin = add_stats(passed, bins, node.classes, 1)
        if n_in_bin:
            n_passed += per_output(node, n_in_bin)
            allowed |= try_cut(node, passed, n_passed, missing, cut)
        bins += node.problem.n_cells
        cut.position += 1
    return allowed


cdef inline bint try_random_bin(
    Node* node, Cell* passed, const Cell* bins, int32_t n_bins, const Cell* missing, SplitCandidate* cut
) noexcept nogil:
    """Try a binned column's random cut. Return False if the column has no values here."""
    cdef const double* values = node.problem.sources[cut.column].bins.highest
    cdef Py_ssize_t n_cells = node.problem.n_cells
    cdef int32_t first = 0, last = n_bins - 1, code
    if cut.n_missing == node.count:
        return False
    while rows_in(bins + first * n_cells, node.classes) == 0:
        first += 1
    while rows_in(bins + last * n_cells, node.classes) == 0:
        last -= 1
    cut.placed.threshold = draw_threshold(node, cut.column, values[first], values[last])
    clear_stats(passed, node.classes)
    for code in range(first, last + 1):
        if values[code] <= cut.placed.threshold:
            if add_stats(passed, bins + code * n_cells, node.classes, 1):
                cut.position = code
    try_cut(node, passed, per_output(node, rows_in(passed, node.classes)), missing, cut)
    return True


cdef bint search_histogram(ThreadScratch* thread, Node* node, Cell* passed, int32_t source) noexcept nogil:
    """Try every cut of a counted column. Return whether the limits allow any."""
    cdef const HistogramColumn* hist_column = &node.problem.hist_columns[source]
    cdef const Cell* bins = <const Cell*>bins_of(node, source)
    cdef const Cell* missing = bins + (hist_column.n_bins - 1) * <Py_ssize_t>node.problem.n_cells
    cdef SplitCandidate cut
    cut.column = hist_column.column
    cut.kind = HISTOGRAM
    cut.stats_on_right = False
    cut.source = source
    cut.position = 0
    cut.n_missing = 0
    if hist_column.missing_code != NO_CODE:
        cut.n_missing = per_output(node, rows_in(missing, node.classes))
    cdef int32_t n_bins = hist_column.n_bins - (hist_column.missing_code != NO_CODE)
    if node.problem.random_cuts:
        return try_random_bin(node, passed, bins, n_bins, missing, &cut)
    return try_bins(node, passed, bins, n_bins, node.count - cut.n_missing, missing, &cut)


cdef int next_code(const Node* node, int32_t source, int code) noexcept nogil:
    """Return the next code that has rows in the node. Every cell begins with its rows."""
    cdef const Problem* problem = node.problem
    cdef Py_ssize_t cell_words = cell_size(problem.cell_kind) // sizeof(int64_t), n
    cdef const int64_t* stats
    while True:
        code += 1
        stats = bins_of(node, source) + code * problem.n_cells * cell_words
        for n in range(node.classes.count):
            if stats[node.classes.labels[n] * cell_words]:
                return code


cdef inline void gather_codes(
    const Node* node, int32_t source, uint8_t* codes
) noexcept nogil:
    cdef const HistogramColumn* hist_column = &node.problem.hist_columns[source]
    cdef const uint8_t* column = node.problem.codes + hist_column.byte
    cdef const uint8_t* own_codes = hist_column.own_codes
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef Py_ssize_t width = node.problem.row_bytes, count = node.count, i
    cdef bint is_shared = hist_column.n_shared > 0
    if node.problem.byte_columns != NULL:
        column, width = node.problem.byte_columns[hist_column.byte], 1
    for i in range(count):
        codes[i] = own_codes[column[row_ids[i] * width]] if is_shared else column[row_ids[i] * width]


cdef void sort_hist_column(
    ThreadScratch* thread, const Node* node, int32_t source, SortedIndex* sorted_index
) noexcept nogil:
    """Fill a list with a counted column, for a node that has grown too small to count."""
    cdef const Problem* problem = node.problem
    cdef const HistogramColumn* hist_column = &problem.hist_columns[source]
    if hist_column.is_categorical:
        sorted_index[0] = SortedIndex(sorted_index.entries, 0, hist_column.column, OMITS_HIGHEST, NO_ROW, 0)
        return
    gather_codes(node, source, thread.codes)
    sort_codes(
        sorted_index,
        thread.codes,
        node.count,
        find_extremes(thread.codes, node.count, hist_column.missing_code),
        problem.rows.entry + node.start,
        thread.spill,
    )
    sorted_index.column = hist_column.column
    sorted_index.omitted_row = problem.rows.row_ids[node.start + sorted_index.omitted_row]

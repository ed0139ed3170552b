# The counting search: a histogram holds a tally for each code of each counted column.
# Rows are counted for one output.

cdef enum:
    COUNTED_ROWS = 2048  # whose codes stay in cache, while each group of lanes passes over them
    LANE_GROUP = 8  # whose bins stay in the first-level cache
    CODES_AHEAD = 64  # rows


cdef struct Readied:
    # A block of rows, ready to be counted.
    const uint8_t* codes[COUNTED_ROWS + CODES_AHEAD]
    int32_t which[COUNTED_ROWS]  # cell of a tally
    int64_t cells[COUNTED_ROWS * MAX_CELL_WORDS]
    Py_ssize_t count


cdef void ready_rows(
    const Node* node, const Cell* _kind, Py_ssize_t start, int64_t sign, Readied* block
) noexcept nogil:
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef const uint8_t* codes = node.problem.codes
    cdef Py_ssize_t width = node.problem.n_carriers, count = block.count, i
    cdef Cell* cells = <Cell*>block.cells
    for i in range(count):
        block.codes[i] = codes + rows.index[start + i] * width
    for i in range(count, count + CODES_AHEAD):
        block.codes[i] = codes
    for i in range(count):
        if Cell is Sum and rows.cells != NULL:
            prefetch(<const Sum*>rows.cells + rows.index[start + min(i + CODES_AHEAD, count - 1)])
        block.which[i] = row_cell(&cells[i], &rows, start + i, 0, &scale)
    for i in range(count if sign < 0 else 0):
        scale_cell(&cells[i], -1)


cdef inline void count_group(
    const Readied* block, const Cell* cells, Py_ssize_t n_cells, const Lane* group, int n_lanes,
    bint adjacent,
) noexcept nogil:
    cdef Cell* bins[LANE_GROUP]
    cdef Py_ssize_t carriers[LANE_GROUP]
    cdef Py_ssize_t first = group[0].carrier, count = block.count, row, i
    cdef const uint8_t* codes
    cdef Cell cell
    for i in range(n_lanes):
        bins[i], carriers[i] = <Cell*>group[i].bins, i if adjacent else group[i].carrier - first
    for row in range(count):
        prefetch(block.codes[row + CODES_AHEAD] + first)
        codes, cell = block.codes[row] + first, cells[row]
        for i in range(n_lanes):
            if Cell is Sum:
                add_pair(bins[i] + codes[carriers[i]], &cell)
            else:
                add_cell(bins[i] + block.which[row] + codes[carriers[i]] * n_cells, &cell, 1)


cdef void count_block(
    const Readied* block, const Cell* cells, Py_ssize_t n_cells, const Lane* lanes, int32_t n_lanes
) noexcept nogil:
    cdef int n
    while n_lanes:
        n = min(n_lanes, LANE_GROUP)
        # Each call compiles to its own loop.
        if n == LANE_GROUP and lanes[n - 1].carrier - lanes[0].carrier == n - 1:
            count_group(block, cells, n_cells, lanes, LANE_GROUP, True)
        elif n == LANE_GROUP:
            count_group(block, cells, n_cells, lanes, LANE_GROUP, False)
        elif n == 4:
            count_group(block, cells, n_cells, lanes, 4, False)
        else:
            count_group(block, cells, n_cells, lanes, n, False)
        lanes += n
        n_lanes -= n


cdef int32_t open_lanes(
    Worker* worker, const Node* node, const int32_t* sources, int32_t n_sources
) noexcept nogil:
    """Give each column a lane, or each bundle an empty one. Return how many there are."""
    cdef char* shared = <char*>worker.shared_bins
    cdef const Counted* counted
    cdef int32_t n_lanes = 0, i
    for i in range(n_sources):
        counted = &node.problem.counted[sources[i]]
        if counted.n_shared == 0:
            worker.lanes[n_lanes] = Lane(counted.carrier, words_of(node, sources[i]))
            n_lanes += 1
        elif n_lanes == 0 or worker.lanes[n_lanes - 1].carrier != counted.carrier:
            memset(shared, 0, counted.n_shared * node.problem.tally_size)
            worker.lanes[n_lanes] = Lane(counted.carrier, shared)
            shared += counted.n_shared * node.problem.tally_size
            n_lanes += 1
    return n_lanes


cdef inline void share_out_lanes(
    Worker* worker, const Node* node, const Cell* _kind, const int32_t* sources, int32_t n_sources
) noexcept nogil:
    """Add each bundle's counts to those of its columns. Its tallies have one cell."""
    cdef const Lane* lane = worker.lanes
    cdef const Counted* counted
    cdef Cell* bins
    cdef int32_t i, code
    for i in range(n_sources):
        counted, bins = &node.problem.counted[sources[i]], <Cell*>words_of(node, sources[i])
        lane += lane.carrier != counted.carrier
        for code in range(counted.n_shared):
            add_cell(&bins[counted.own_codes[code]], <const Cell*>lane.bins + code, 1)


cdef int count_claimed(
    Worker* worker, const Node* node, Cell* kind, const Counting* job, int64_t* next_row,
    bint checks_in,
) except -1 nogil:
    """Count blocks of the job's rows, until no thread has left any."""
    cdef int32_t n_lanes = open_lanes(worker, node, job.sources, job.n_sources)
    cdef int64_t start = fetch_and_add(next_row, COUNTED_ROWS)
    cdef Readied block
    while start < job.end and n_lanes:
        block.count = min(COUNTED_ROWS, job.end - start)
        ready_rows(node, kind, start, job.sign, &block)
        count_block(&block, <const Cell*>block.cells, node.problem.n_cells, worker.lanes, n_lanes)
        if checks_in:
            spend(worker, block.count * n_lanes)
        start = fetch_and_add(next_row, COUNTED_ROWS)
    if worker.shared_bins != NULL:
        share_out_lanes(worker, node, kind, job.sources, job.n_sources)
    return 0


cdef int count_rows(
    Worker* worker, const Node* node, Share share, int32_t start, int32_t count, int64_t sign
) except -1 nogil:
    """Add a range of rows to a share of a node's histogram, or subtract them."""
    cdef CellKind kind = node.problem.cell_kind
    cdef Counting job = Counting(
        node.counted + share.first, share.end - share.first, start, start + count, sign
    )
    cdef int64_t next_row = start
    if node.problem.counters != NULL and n_useful(node.problem.counters, &job):
        return count_with_helpers(worker, node, job)
    if kind == COUNT:
        return count_claimed(worker, node, <Count*>node.histogram, &job, &next_row, True)
    if kind == WEIGHTED_COUNT:
        return count_claimed(worker, node, <WeightedCount*>node.histogram, &job, &next_row, True)
    if kind == SUM:
        return count_claimed(worker, node, <Sum*>node.histogram, &job, &next_row, True)
    return count_claimed(worker, node, <WeightedSum*>node.histogram, &job, &next_row, True)


cdef inline int64_t* words_of(const Node* node, int32_t source) noexcept nogil:
    cdef size_t offset = node.problem.counted[source].first_bin * node.problem.tally_size
    return <int64_t*>(<char*>node.histogram + offset)


cdef inline Py_ssize_t n_words(const Problem* problem, int32_t source) noexcept nogil:
    return problem.counted[source].n_bins * (problem.tally_size // sizeof(int64_t))


cdef void clear_histogram(const Node* node, const int32_t* sources, int32_t count) noexcept nogil:
    cdef int32_t i
    for i in range(count):
        memset(words_of(node, sources[i]), 0, n_words(node.problem, sources[i]) * sizeof(int64_t))


cdef int recount(Worker* worker, const Node* node, Share share) except -1 nogil:
    clear_histogram(node, node.counted + share.first, share.end - share.first)
    return count_rows(worker, node, share, node.start, node.count, 1)


cdef inline void add_histogram(
    const Node* node, const Node* other, const int32_t* sources, int32_t count, int64_t sign
) noexcept nogil:
    cdef int64_t* words
    cdef const int64_t* terms
    cdef Py_ssize_t word
    cdef int32_t i
    for i in range(count):
        words, terms = words_of(node, sources[i]), words_of(other, sources[i])
        for word in range(n_words(node.problem, sources[i])):
            words[word] += terms[word] if sign > 0 else -terms[word]


cdef bint worth_counting(const Node* parent, int32_t count) noexcept nogil:
    """Tell whether a child of this many rows is searched sooner by histogram than by lists."""
    cdef Py_ssize_t n_bins = 0
    cdef int32_t i
    for i in range(parent.n_counted):
        n_bins += parent.problem.counted[parent.counted[i]].n_bins
    return n_bins * parent.problem.bin_cost < <double>count * parent.n_counted


cdef inline bint try_bins(
    Node* node, Cell* passed, const Cell* bins, int32_t n_bins, int32_t n_binned,
    const Cell* missing, Cut* cut,
) noexcept nogil:
    """Try a cut after each bin, until `n_binned` rows have passed. Return if any is allowed.

    The cut comes with the position of the first bin.
    """
    cdef int32_t n_passed = 0, n_in_bin
    cdef bint allowed = False
    if Cell is Sum:
        if screens_bins(node, n_bins):
            return screen_bins(node, bins, n_bins, missing, cut)
    clear_tally(passed, node.classes)
    while n_passed < n_binned:
        n_in_bin = add_tally(passed, bins, node.classes, 1)
        if n_in_bin:
            n_passed += per_output(node, n_in_bin)
            allowed |= try_cut(node, passed, n_passed, missing, cut)
        bins += node.problem.n_cells
        cut.position += 1
    return allowed


cdef inline bint try_random_bin(
    Node* node, Cell* passed, const Cell* bins, int32_t n_bins, const Cell* missing, Cut* cut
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
    clear_tally(passed, node.classes)
    for code in range(first, last + 1):
        if values[code] <= cut.placed.threshold:
            if add_tally(passed, bins + code * n_cells, node.classes, 1):
                cut.position = code
    try_cut(node, passed, per_output(node, rows_in(passed, node.classes)), missing, cut)
    return True


cdef bint search_bins(Worker* worker, Node* node, Cell* passed, int32_t source) noexcept nogil:
    """Try every cut of a counted column. Return whether the limits allow any."""
    cdef const Counted* counted = &node.problem.counted[source]
    cdef const Cell* bins = <const Cell*>words_of(node, source)
    cdef const Cell* missing = bins + (counted.n_bins - 1) * <Py_ssize_t>node.problem.n_cells
    cdef Cut cut
    cut.column = counted.column
    cut.kind = COUNTED
    cut.tally_is_right = False
    cut.source = source
    cut.position = 0
    cut.n_missing = 0
    if counted.missing_code != NO_CODE:
        cut.n_missing = per_output(node, rows_in(missing, node.classes))
    cdef int32_t n_bins = counted.n_bins - (counted.missing_code != NO_CODE)
    if node.problem.random_cuts:
        return try_random_bin(node, passed, bins, n_bins, missing, &cut)
    return try_bins(node, passed, bins, n_bins, node.count - cut.n_missing, missing, &cut)


cdef int next_code(const Node* node, int32_t source, int code) noexcept nogil:
    """Return the next code that has rows in the node. Every cell begins with its rows."""
    cdef const Problem* problem = node.problem
    cdef Py_ssize_t cell_words = cell_size(problem.cell_kind) // sizeof(int64_t), n
    cdef const int64_t* tally
    while True:
        code += 1
        tally = words_of(node, source) + code * problem.n_cells * cell_words
        for n in range(node.classes.count):
            if tally[node.classes.labels[n] * cell_words]:
                return code


cdef inline void gather_codes(
    const Node* node, int32_t source, uint8_t* codes
) noexcept nogil:
    cdef const Counted* counted = &node.problem.counted[source]
    cdef const uint8_t* column = node.problem.codes + counted.carrier
    cdef const uint8_t* own_codes = counted.own_codes
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef Py_ssize_t width = node.problem.n_carriers, count = node.count, i
    cdef bint is_shared = counted.n_shared > 0
    if node.problem.carriers != NULL:
        column, width = node.problem.carriers[counted.carrier], 1
    for i in range(count):
        codes[i] = own_codes[column[index[i] * width]] if is_shared else column[index[i] * width]


cdef void list_counted(
    Worker* worker, const Node* node, int32_t source, List* listed
) noexcept nogil:
    """Fill a list with a counted column, for a node that has grown too small to count."""
    cdef const Problem* problem = node.problem
    cdef const Counted* counted = &problem.counted[source]
    if counted.nominal:
        listed[0] = List(listed.entries, 0, counted.column, REST_HIGHEST, NO_ROW, 0)
        return
    gather_codes(node, source, worker.codes)
    list_codes(
        listed,
        worker.codes,
        node.count,
        find_extremes(worker.codes, node.count, counted.missing_code),
        problem.rows.entry + node.start,
        worker.spill,
    )
    listed.column = counted.column
    listed.rest_row = problem.rows.index[node.start + listed.rest_row]

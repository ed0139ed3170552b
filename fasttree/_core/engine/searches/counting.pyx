# The counting search: a histogram holds a tally for each code of each counted column.
# It serves problems of one output.

cdef enum:
    COUNTED_ROWS = 4096  # whose codes stay in cache, while each group of lanes passes over them
    LANE_GROUP = 8  # whose bins stay in the first-level cache


cdef inline void count_lanes_of(
    const Node* node, const Cell* _kind, const Lane* group, int n_lanes, Py_ssize_t start,
    Py_ssize_t end, int64_t sign,
) noexcept nogil:
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef Py_ssize_t width = node.problem.n_carriers, n_cells = node.problem.n_cells, row, which, i
    cdef const uint8_t* all_codes = node.problem.codes
    cdef const uint8_t* codes
    cdef Lane lanes[LANE_GROUP]
    cdef Cell cell
    if Cell is Sum or Cell is WeightedSum:
        n_cells = 1
    for i in range(n_lanes):
        lanes[i] = group[i]
    for row in range(start, end):
        prefetch(all_codes + rows.index[min(row + 24, end - 1)] * width + lanes[0].carrier)
        codes = all_codes + rows.index[row] * width
        which = row_cell(&cell, &rows, row, 0, &scale)
        scale_cell(&cell, sign)
        for i in range(n_lanes):
            add_cell(<Cell*>lanes[i].bins + which + codes[lanes[i].carrier] * n_cells, &cell, 1)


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


cdef inline int count_rows_as(
    Worker* worker,
    Cell* kind,
    const Node* node,
    const int32_t* sources,
    int32_t n_sources,
    int32_t start,
    int32_t count,
    int64_t sign,
) except -1 nogil:
    cdef int32_t n_lanes = open_lanes(worker, node, sources, n_sources), first, n
    cdef Py_ssize_t end = <Py_ssize_t>start + count, stop
    while start < end:
        stop, first = min(start + COUNTED_ROWS, end), 0
        while first < n_lanes:
            n = min(n_lanes - first, LANE_GROUP)
            # Each call compiles to its own loop.
            if n == LANE_GROUP:
                count_lanes_of(node, kind, worker.lanes + first, LANE_GROUP, start, stop, sign)
            else:
                count_lanes_of(node, kind, worker.lanes + first, n, start, stop, sign)
            spend(worker, (stop - start) * n)
            first += n
        start = stop
    if worker.shared_bins != NULL:
        share_out_lanes(worker, node, kind, sources, n_sources)
    return 0


cdef int count_rows(
    Worker* worker, const Node* node, Share share, int32_t start, int32_t count, int64_t sign
) except -1 nogil:
    """Add a range of rows to a share of a node's histogram, or subtract them."""
    cdef CellKind kind = node.problem.cell_kind
    cdef const int32_t* sources = node.counted + share.first
    cdef int32_t n = share.end - share.first
    if kind == COUNT:
        return count_rows_as(worker, <Count*>node.histogram, node, sources, n, start, count, sign)
    if kind == WEIGHTED_COUNT:
        return count_rows_as(
            worker, <WeightedCount*>node.histogram, node, sources, n, start, count, sign
        )
    if kind == SUM:
        return count_rows_as(worker, <Sum*>node.histogram, node, sources, n, start, count, sign)
    return count_rows_as(worker, <WeightedSum*>node.histogram, node, sources, n, start, count, sign)


cdef inline int64_t* words_of(const Node* node, int32_t source) noexcept nogil:
    cdef size_t offset = node.problem.counted[source].first_bin * node.problem.tally_size
    return <int64_t*>(<char*>node.histogram + offset)


cdef inline Py_ssize_t n_words(const Problem* problem, int32_t source) noexcept nogil:
    return problem.counted[source].n_bins * (problem.tally_size // sizeof(int64_t))


cdef int recount(Worker* worker, const Node* node, Share share) except -1 nogil:
    cdef int32_t i, source
    for i in range(share.first, share.end):
        source = node.counted[i]
        memset(words_of(node, source), 0, n_words(node.problem, source) * sizeof(int64_t))
    return count_rows(worker, node, share, node.start, node.count, 1)


cdef void subtract_histogram(const Node* node, const Node* sibling, Share share) noexcept nogil:
    cdef int64_t* words
    cdef const int64_t* taken
    cdef Py_ssize_t word
    cdef int32_t i, source
    for i in range(share.first, share.end):
        source = node.counted[i]
        words = words_of(node, source)
        taken = words_of(sibling, source)
        for word in range(n_words(node.problem, source)):
            words[word] -= taken[word]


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
            n_passed += n_in_bin
            allowed |= try_cut(node, passed, n_passed, missing, cut)
        bins += node.problem.n_cells
        cut.position += 1
    return allowed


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
    cut.n_missing = 0 if counted.missing_code == NO_CODE else rows_in(missing, node.classes)
    cdef int32_t n_bins = counted.n_bins - (counted.missing_code != NO_CODE)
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

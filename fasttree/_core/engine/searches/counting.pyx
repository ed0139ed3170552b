# The counting search: a histogram holds a tally for each code of each counted column.
# It serves problems of one output.

cdef inline int count_rows_as(
    Worker* worker,
    Cell* histogram,
    const Node* node,
    const int32_t* sources,
    int32_t n_sources,
    int32_t start,
    int32_t count,
    int64_t sign,
) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef Rows rows = problem.rows
    cdef Scale scale = node.scale
    cdef Py_ssize_t width = problem.n_counted, n_cells = problem.n_cells, row, i
    cdef const uint8_t* all_codes = problem.codes
    cdef const uint8_t* codes
    cdef const uint8_t* next_codes
    cdef int32_t* first_cells = worker.first_cells
    cdef Cell cell, next_cell
    cdef Cell* cells
    cdef Cell* next_cells
    cdef Py_ssize_t end = start + count, source, first
    if Cell is Sum or Cell is WeightedSum:
        n_cells = 1
    for i in range(n_sources):
        first_cells[i] = problem.counted[sources[i]].first_bin * n_cells
    # Two rows at a time share the look-up of each column. An odd row is paired with nothing.
    for row in range(start, end, 2):
        prefetch(all_codes + rows.index[min(row + 16, end - 1)] * width)
        prefetch(all_codes + rows.index[min(row + 17, end - 1)] * width)
        codes = next_codes = all_codes + rows.index[row] * width
        cells = next_cells = histogram + row_cell(&cell, &rows, row, 0, &scale)
        if row + 1 < end:
            next_codes = all_codes + rows.index[row + 1] * width
            next_cells = histogram + row_cell(&next_cell, &rows, row + 1, 0, &scale)
        else:
            memset(&next_cell, 0, sizeof(Cell))
        scale_cell(&cell, sign)
        scale_cell(&next_cell, sign)
        for i in range(n_sources):
            source, first = sources[i], first_cells[i]
            add_cell(cells + first + codes[source] * n_cells, &cell, 1)
            add_cell(next_cells + first + next_codes[source] * n_cells, &next_cell, 1)
        spend(worker, 2 * n_sources)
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
    Node* node, Cell* passed, const Cell* bins, int32_t n_binned, const Cell* missing, Cut* cut
) noexcept nogil:
    """Try a cut after each bin, until `n_binned` rows have passed. Return if any is allowed.

    The cut comes with the position of the first bin.
    """
    cdef int32_t n_passed = 0, n_in_bin
    cdef bint allowed = False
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
    return try_bins(node, passed, bins, node.count - cut.n_missing, missing, &cut)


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
    cdef const uint8_t* column = node.problem.codes + source
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef Py_ssize_t width = node.problem.n_counted, i
    for i in range(node.count):
        codes[i] = column[index[i] * width]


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

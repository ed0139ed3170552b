# A node's weight by rank and class in one column: counted if the ranks span little, else sorted.

cdef enum:
    BINS_PER_PIECE = 4  # with more, a sort is quicker
    MOST_BINNED = 1 << 22  # pieces that count towards that


cdef inline int count_cells(const Desk* node, Desk* desk, Sifted sifted) except -1 nogil:
    cdef Py_ssize_t n_classes = node.n_classes, size = sifted.span * n_classes, count = 0, i
    cdef Py_ssize_t last_copy = HISTOGRAM_COPIES - 1 if 16 * size < sifted.count else 0, copy
    cdef int64_t* bins = <int64_t*>borrow(&desk.worker.pool, (last_copy + 1) * size * 8)
    cdef const uint32_t* labels = node.labels
    cdef const int64_t* weights = node.weights
    cdef Cells cells = desk.cells
    cdef uint32_t number, label
    memset(bins, 0, (last_copy + 1) * size * sizeof(int64_t))
    for i in range(sifted.count):
        sifted.ranks[i] = (sifted.ranks[i] - sifted.lowest) * n_classes + (i & last_copy) * size
    for i in range(sifted.count):
        number = sifted.numbers[i]
        bins[sifted.ranks[i] + labels[number]] += weights[number]
    for copy in range(1, last_copy + 1):
        for i in range(size):
            bins[i] += bins[copy * size + i]
    for i in range(sifted.span):
        for label in range(n_classes):
            cells.ranks[count], cells.labels[count] = sifted.lowest + i, label
            cells.weights[count] = bins[i * n_classes + label]
            count += bins[i * n_classes + label] != 0
    desk.cells.count = count
    give_back(&desk.worker.pool, bins)
    return 0


cdef inline int sort_cells(
    const Desk* node, Desk* desk, Sifted sifted, Ranks ranks, const uint32_t* gathered
) except -1 nogil:
    cdef int32_t number_mask = (1 << bit_length(node.count - 1)) - 1, i
    cdef Cells cells = desk.cells
    cdef uint32_t number
    list_sifted(&desk.worker, Routing(desk.course.entries, node.count, number_mask, False), sifted)
    for i in range(sifted.count):
        number = sifted.ranks[i] >> 1
        cells.ranks[i] = rank_in(&ranks, gathered[number])
        cells.labels[i], cells.weights[i] = node.labels[number], node.weights[number]
    desk.cells.count = sifted.count
    return 0


cdef inline int64_t place_rest(const Desk* node, Desk* desk, const Ranks* ranks) noexcept nogil:
    """Take what the cells leave out as missing, or as one more value. Return the known weight."""
    cdef Cells* cells = &desk.cells
    cdef int64_t* listed = desk.known if ranks.rest == REST_MISSING else desk.passed
    cdef int64_t weight = 0
    cdef int32_t i
    memset(listed, 0, node.n_classes * sizeof(int64_t))
    for i in range(cells.count):
        listed[cells.labels[i]] += cells.weights[i]
        weight += cells.weights[i]
    if ranks.rest == REST_MISSING:
        return weight
    for i in range(node.n_classes):
        cells.ranks[cells.count], cells.labels[cells.count] = ranks.rest_rank, i
        cells.weights[cells.count] = node.tally[i] - listed[i]
        cells.count += node.tally[i] != listed[i]
    return node.weight


cdef int64_t fill_cells(
    const Desk* node, Desk* desk, const Ranks* ranks, const uint32_t* gathered
) except -1 nogil:
    """Also fill `known`, and return its total; or 0 if the column has only one value here."""
    cdef Sifted sifted = sift_ranks(
        gathered, node.count, ranks, <uint32_t*>desk.sides, desk.worker.spill
    )
    cdef bint has_rest = sifted.count < node.count
    cdef int64_t weight = node.weight
    if sifted.count == 0 or sifted.span + (has_rest and ranks.rest != REST_MISSING) == 1:
        return 0
    if <int64_t>sifted.span * node.n_classes <= BINS_PER_PIECE * min(sifted.count, MOST_BINNED):
        count_cells(node, desk, sifted)
    else:
        sort_cells(node, desk, sifted, ranks[0], gathered)
    memcpy(desk.known, node.tally, node.n_classes * sizeof(int64_t))
    if has_rest:
        weight = place_rest(node, desk, ranks)
    desk.cells.ranks[desk.cells.count] = NO_RANK  # which ends the last run
    return weight

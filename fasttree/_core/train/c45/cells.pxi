# Summing a node's weight by rank and class in one column, which is what the gain is computed from.
#
# If the node's ranks span a short range, its row fractions are added to a histogram. Otherwise they
# are sorted by rank, and each becomes a cell of its own.
#
# Provides: select_node_ranks, sort_node_ranks, fill_cells
# Uses: util/numbers, util/memory, data/sorted_index, data/routing, data/gathering,
#     split/sampled/rank_sorting, split/sampled/rank_bins, c45/state

cdef enum:
    BINS_PER_FRACTION = 4  # with more bins for each row fraction, sorting is faster
    # Fractions past this many allow no more bins, which bounds the memory.
    MAX_BINNED_FRACTIONS = 1 << 22


cdef inline KnownRanks select_node_ranks(
    const C45Scratch* node_data, C45Scratch* scratch, const Ranks* ranks, const uint32_t* gathered
) noexcept nogil:
    return select_known_ranks(
        gathered, node_data.count, ranks, <uint32_t*>scratch.branch_terms, scratch.thread.spill
    )


cdef int sort_node_ranks(
    const C45Scratch* node_data, C45Scratch* scratch, KnownRanks known_ranks
) except -1 nogil:
    """Overwrite the ranks with the entries of a sorted index."""
    cdef int32_t number_mask = (1 << bit_length(node_data.count - 1)) - 1
    return sort_known_ranks(
        &scratch.thread, Routing(scratch.problem.entries, node_data.count, number_mask, False),
        known_ranks,
    )


cdef inline int count_cells(
    const C45Scratch* node_data, C45Scratch* scratch, KnownRanks known_ranks
) except -1 nogil:
    """Fill the cells from a histogram.

    A small histogram is kept in several copies, so that an addition need not wait for the one
    before.
    """
    cdef Py_ssize_t n_classes = node_data.n_classes, size = known_ranks.span * n_classes
    cdef Py_ssize_t count = 0, i
    cdef Py_ssize_t last_copy = HISTOGRAM_COPIES - 1 if 16 * size < known_ranks.count else 0, copy
    cdef int64_t* bins = <int64_t*>allocate(&scratch.thread.pool, (last_copy + 1) * size * 8)
    cdef const uint32_t* labels = node_data.labels
    cdef const int64_t* weights = node_data.weights
    cdef Cells cells = scratch.cells
    cdef uint32_t number, label
    memset(bins, 0, (last_copy + 1) * size * sizeof(int64_t))
    for i in range(known_ranks.count):
        known_ranks.ranks[i] = (
            (known_ranks.ranks[i] - known_ranks.lowest) * n_classes + (i & last_copy) * size
        )
    for i in range(known_ranks.count):
        number = known_ranks.numbers[i]
        bins[known_ranks.ranks[i] + labels[number]] += weights[number]
    for copy in range(1, last_copy + 1):
        for i in range(size):
            bins[i] += bins[copy * size + i]
    for i in range(known_ranks.span):
        for label in range(n_classes):
            cells.ranks[count], cells.labels[count] = known_ranks.lowest + i, label
            cells.weights[count] = bins[i * n_classes + label]
            count += bins[i * n_classes + label] != 0
    scratch.cells.count = count
    release(&scratch.thread.pool, bins)
    return 0


cdef inline int sort_cells(
    const C45Scratch* node_data, C45Scratch* scratch, KnownRanks known_ranks, Ranks ranks,
    const uint32_t* gathered,
) except -1 nogil:
    """Fill the cells by sorting, with one cell for each row fraction."""
    cdef Cells cells = scratch.cells
    cdef uint32_t number
    cdef int32_t i
    sort_node_ranks(node_data, scratch, known_ranks)
    for i in range(known_ranks.count):
        number = known_ranks.ranks[i] >> 1
        cells.ranks[i] = rank_in(&ranks, gathered[number])
        cells.labels[i], cells.weights[i] = node_data.labels[number], node_data.weights[number]
    scratch.cells.count = known_ranks.count
    return 0


cdef inline int64_t add_omitted(
    const C45Scratch* node_data, C45Scratch* scratch, const Ranks* ranks
) noexcept nogil:
    """Account for the rows of the omitted rank. Return the weight of the rows that have a value.

    If the omitted rows are missing values, they are left out of `known_stats`. Otherwise they get
    cells after all the others.
    """
    cdef Cells* cells = &scratch.cells
    cdef int64_t* cell_totals = (
        scratch.known_stats if ranks.omitted == OMITS_MISSING else scratch.passed_stats
    )
    cdef int64_t weight = 0
    cdef int32_t i
    memset(cell_totals, 0, node_data.n_classes * sizeof(int64_t))
    for i in range(cells.count):
        cell_totals[cells.labels[i]] += cells.weights[i]
        weight += cells.weights[i]
    if ranks.omitted == OMITS_MISSING:
        return weight
    for i in range(node_data.n_classes):
        cells.ranks[cells.count], cells.labels[cells.count] = ranks.omitted_rank, i
        cells.weights[cells.count] = node_data.stats[i] - cell_totals[i]
        cells.count += node_data.stats[i] != cell_totals[i]
    return node_data.weight


cdef int64_t fill_cells(
    const C45Scratch* node_data, C45Scratch* scratch, const Ranks* ranks, const uint32_t* gathered
) except -1 nogil:
    """Fill `cells` and `known_stats` for one column, from its gathered ranks.

    Return the weight of the rows that have a value, or 0 if the column is constant in the node.
    """
    cdef KnownRanks known_ranks = select_node_ranks(node_data, scratch, ranks, gathered)
    cdef bint has_omitted = known_ranks.count < node_data.count
    cdef bint omits_a_value = has_omitted and ranks.omitted != OMITS_MISSING
    cdef int64_t weight = node_data.weight
    if known_ranks.count == 0 or known_ranks.span + omits_a_value == 1:
        return 0
    if <int64_t>known_ranks.span * node_data.n_classes <= BINS_PER_FRACTION * min(
        known_ranks.count, MAX_BINNED_FRACTIONS
    ):
        count_cells(node_data, scratch, known_ranks)
    else:
        sort_cells(node_data, scratch, known_ranks, ranks[0], gathered)
    memcpy(scratch.known_stats, node_data.stats, node_data.n_classes * sizeof(int64_t))
    if has_omitted:
        weight = add_omitted(node_data, scratch, ranks)
    scratch.cells.ranks[scratch.cells.count] = NO_RANK  # marks the end of the last rank's cells
    return weight

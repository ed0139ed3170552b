# The search for nodes that try few of the columns. Nothing is handed down to them: they gather
# the ranks of those columns, and make of each what one of the other searches takes.

cdef enum:
    HISTOGRAM_COPIES = 4  # taken in turn, so that rows of one bin need not wait for each other
    MAX_BINS = 1 << 12


cdef inline Py_ssize_t rank_stride(const Node* node) noexcept nogil:
    return (node.count + 2 * LANES - 1) & -LANES


cdef inline int gather_ranks(
    Worker* worker, const Node* node, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Write a run of ranks for each column. A block of rows is fetched once for all."""
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef Py_ssize_t count = node.count, start = 0, end, n, i
    cdef uint32_t* target
    cdef Ranks ranks
    while start < count:
        end = min(start + BLOCK_ROWS, count)
        for n in range(n_columns):
            ranks = node.problem.ranks[columns[n]]
            target = <uint32_t*>worker.gathered + n * rank_stride(node)
            for i in range(start, end):
                target[i] = rank_at(&ranks, index[i])
        spend(worker, 8 * (end - start) * n_columns)
        start = end
    return 0


cdef inline List list_for(const Node* node, int32_t column, uint32_t* entries) noexcept nogil:
    cdef const Ranks* ranks = &node.problem.ranks[column]
    return List(entries, 0, column, ranks.rest, ranks.rest_row, 0)


cdef inline void add_ranked_cuts(
    Subsets* subsets, const Node* node, const uint32_t* ranks, uint32_t missing, uint32_t tag
) noexcept nogil:
    """Append the cut after each row: the set of all rows that rank no higher. None is sorted."""
    cdef const uint32_t* bits = node.problem.rows.entry + node.start
    cdef int32_t count = node.count, start = 0, i
    cdef Ints own, sets
    cdef Mask cuts
    while start < count:
        own, sets = load(ranks + start, ALL_LANES), spread(0)
        for i in range(count):
            sets = add_from(sets, bits[i], own, ranks[i])
        sets |= spread(missing)
        cuts = first_lanes(count - start) & ~equal(sets, node.members)
        store(subsets.sets + subsets.count, pack(sets, cuts), ALL_LANES)
        store(subsets.tags + subsets.count, spread(tag), ALL_LANES)
        subsets.count += count_lanes(cuts)
        start += LANES


cdef inline int search_ranked_subsets(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    cdef const uint32_t* bits = node.problem.rows.entry + node.start
    cdef Py_ssize_t room = 2 * <Py_ssize_t>node.count * n_columns
    cdef int32_t n, i, n_cuts, rest_rank, last = 0
    cdef uint32_t* ranks
    cdef uint32_t missing
    cdef SmallTree tree
    open_small_tree(worker, &tree, node, room)
    assign_bits(node)
    tree.subsets.members = node.members
    for n in range(n_columns):
        ranks = <uint32_t*>worker.gathered + n * rank_stride(node)
        node.lists[n] = list_for(node, columns[n], ranks)
        missing, n_cuts = 0, tree.subsets.count
        if node.lists[n].rest == REST_MISSING:
            rest_rank = node.problem.ranks[columns[n]].rest_rank
            for i in range(node.count):
                missing |= bits[i] * (<int32_t>ranks[i] == rest_rank)
        worker.column_lists[columns[n]], worker.missing_sets[n] = n, missing
        add_ranked_cuts(&tree.subsets, node, ranks, 0, 4 * columns[n])
        if missing:
            add_ranked_cuts(&tree.subsets, node, ranks, missing, 4 * columns[n] + MISSING_FIRST)
        if tree.subsets.count == n_cuts:
            flip_column(node.spent, columns[n])
    search_subsets(worker, node, passed, &tree, False)
    close_small_tree(worker, &tree)

    cdef Cut* cut = &node.best.cut
    if node.best.merit != NO_SPLIT and cut.kind == LISTED:
        ranks = node.lists[cut.source].entries
        missing = worker.missing_sets[cut.source]
        for i in range(node.count):
            last = max(last, <int32_t>ranks[i] * ((bits[i] & cut.position & ~missing) != 0))
        cut.kind, cut.position = RANKED, last
    return 0


cdef inline int search_sifted_bins(
    Worker* worker, Node* node, Cell* passed, const List* listed, Sifted sifted
) except -1 nogil:
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef Py_ssize_t n_cells = node.problem.n_cells, size = sifted.span * n_cells, first, i
    cdef Py_ssize_t n_copies = HISTOGRAM_COPIES if 16 * size < sifted.count else 1
    cdef Cell* bins = <Cell*>borrow(&worker.pool, n_copies * size * sizeof(Cell))
    cdef Cell* missing = <Cell*>worker.tallies[1]
    cdef Cut cut
    memset(bins, 0, n_copies * size * sizeof(Cell))
    first = node.start
    for i in range(sifted.count):
        add_row(
            bins + (i & (n_copies - 1)) * size + (sifted.ranks[i] - sifted.lowest) * n_cells,
            &rows, first + sifted.numbers[i], 0, &scale,
        )
    for first in range(1, n_copies):
        for i in range(size):
            add_cell(&bins[i], &bins[first * size + i], 1)

    cut.column = listed.column
    cut.kind = RANKED
    cut.tally_is_right = listed.rest == REST_LOWEST
    cut.position = sifted.lowest
    cut.n_missing = missing_from(node, listed)
    if cut.n_missing:
        copy_tally(missing, <const Cell*>node.tally, node.classes)
        for i in range(sifted.span):
            add_tally(missing, bins + i * n_cells, node.classes, -1)
    try_bins(node, passed, bins, sifted.count, missing, &cut)
    give_back(&worker.pool, bins)
    return 0


cdef inline int search_ranked_lists(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    cdef bint is_prepared = False
    cdef List* listed
    cdef Sifted sifted
    cdef int32_t n
    for n in range(n_columns):
        listed = &node.lists[node.n_lists]
        listed[0] = list_for(node, columns[n], <uint32_t*>worker.gathered + n * rank_stride(node))
        sifted = sift_ranks(
            listed.entries, node.count, node.problem.ranks[columns[n]].rest_rank, worker.spill
        )
        listed.length = sifted.count
        spend(worker, 8 * <int64_t>sifted.count)
        if sifted.count == 0 or (sifted.count == node.count and sifted.span == 1):
            flip_column(node.spent, columns[n])
        elif sifted.span * node.problem.bin_cost < sifted.count and sifted.span <= MAX_BINS:
            search_sifted_bins(worker, node, passed, listed, sifted)
        else:
            if not is_prepared:
                prepare_screen(node, 0)
                is_prepared = True
            list_sifted(worker, node, sifted)
            listed.peak = peak_of(worker, node, listed)
            node.n_lists += 1
    search_lists(worker, node, passed)

    cdef Cut* cut = &node.best.cut
    cdef int32_t row
    if node.best.merit != NO_SPLIT and cut.kind == LISTED:
        row = listed_row(node, &node.lists[cut.source], cut.position - 1)
        cut.kind, cut.position = RANKED, rank_at(&node.problem.ranks[cut.column], row)
    return 0


cdef int search_ranks(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Leave any better cut in terms of ranks, since the lists do not outlive the search."""
    node.lists = <List*>borrow(&worker.pool, n_columns * sizeof(List))
    gather_ranks(worker, node, columns, n_columns)
    if is_small(node):
        search_ranked_subsets(worker, node, passed, columns, n_columns)
    else:
        search_ranked_lists(worker, node, passed, columns, n_columns)
    give_back(&worker.pool, node.lists)
    node.lists, node.n_lists = NULL, 0
    return 0

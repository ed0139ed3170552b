# The search for nodes that try few of the columns. Nothing is handed down to them: they gather
# the ranks of those columns, and make of each what one of the other searches takes.

cdef enum:
    HISTOGRAM_COPIES = 4  # taken in turn, so that rows of one bin need not wait for each other
    GATHERED_ROWS = 256  # a block of rows is fetched once for all columns
    GATHERED_AT_ONCE = 5  # columns
    MAX_BINS = 1 << 12


cdef inline Py_ssize_t rank_stride(int32_t count) noexcept nogil:
    return (count + 2 * LANES - 1) & -LANES


cdef inline uint32_t* gathered_run(Worker* worker, const Node* node, Py_ssize_t n) noexcept nogil:
    return <uint32_t*>worker.gathered + n * rank_stride(node.count)


cdef inline void gather_some(
    const Ranks* by_column, const int32_t* columns, int n_columns, const uint32_t* index,
    Py_ssize_t count, uint32_t* target, Py_ssize_t stride,
) noexcept nogil:
    cdef const uint8_t* firsts[GATHERED_AT_ONCE]
    cdef Py_ssize_t row_bytes = by_column[columns[0]].stride, offset, n, i
    for n in range(n_columns):
        firsts[n] = by_column[columns[n]].first
    for i in range(count):
        offset = index[i] * row_bytes
        for n in range(n_columns):
            target[n * stride + i] = four_bytes(firsts[n] + offset)


cdef inline int gather_ranks(
    Worker* worker, const Ranks* ranks, const uint32_t* index, int32_t n_rows,
    const int32_t* columns, int32_t n_columns,
) except -1 nogil:
    """Write a run of ranks for each column, with other columns' bits still around them."""
    cdef Py_ssize_t stride = rank_stride(n_rows), start = 0, count, n
    cdef uint32_t* target
    while start < n_rows:
        count, n = min(GATHERED_ROWS, n_rows - start), 0
        while n < n_columns:
            target = <uint32_t*>worker.gathered + n * stride + start
            # Each call compiles to its own loop.
            if n_columns - n >= 5:
                gather_some(ranks, columns + n, 5, index + start, count, target, stride)
            elif n_columns - n == 4:
                gather_some(ranks, columns + n, 4, index + start, count, target, stride)
            elif n_columns - n == 3:
                gather_some(ranks, columns + n, 3, index + start, count, target, stride)
            elif n_columns - n == 2:
                gather_some(ranks, columns + n, 2, index + start, count, target, stride)
            else:
                gather_some(ranks, columns + n, 1, index + start, count, target, stride)
            n += GATHERED_AT_ONCE
        spend(worker, 8 * count * n_columns)
        start += count
    return 0


cdef inline void mark_by_ranks(Node* node, const uint32_t* gathered) noexcept nogil:
    """Mark the sides of the best cut and find its neighbours, while the ranks are at hand."""
    cdef Cut* cut = &node.best.cut
    cdef Ranks column = node.problem.ranks[cut.column]
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef Ints last = spread(cut.position), ranks
    cdef Ints next_rank = spread(LAST_KEY), passed_row = spread(0), next_row = spread(0), rows
    cdef int32_t count = node.count, start = 0
    cdef int32_t left_rank = column.rest_rank if cut.missing_left else NO_RANK
    cdef Mask live, ahead, nearer, flip = ALL_LANES * cut.tally_is_right
    while start < count:
        live = first_lanes(count - start)
        ranks, rows = ranks_in(&column, gathered + start), load(index + start, live)
        ahead = live & negative(last - ranks)
        store_flags(side + start, (ahead & ~equal(ranks, left_rank)) ^ flip, live)
        passed_row = choose(live & equal(ranks, cut.position), rows, passed_row)
        nearer = ahead & negative(ranks - next_rank)
        next_rank, next_row = choose(nearer, ranks, next_rank), choose(nearer, rows, next_row)
        start += LANES
    nearer = equal(next_rank, -highest_lane(-next_rank))
    cut.neighbours[cut.tally_is_right] = highest_lane(passed_row)
    cut.neighbours[1 - cut.tally_is_right] = highest_lane(choose(nearer, next_row, spread(0)))
    cut.kind = MARKED


cdef inline List list_for(const Node* node, int32_t column, uint32_t* entries) noexcept nogil:
    cdef const Ranks* ranks = &node.problem.ranks[column]
    return List(entries, 0, column, ranks.rest, ranks.rest_row, 0)


cdef inline void add_ranked_cuts(
    Subsets* subsets, const Node* node, const uint32_t* ranks, uint32_t missing, uint32_t tag
) noexcept nogil:
    """Append the cut after each row: the set of all rows that rank no higher. None is sorted."""
    cdef const uint32_t* bits = node.problem.rows.entry + node.start
    cdef int32_t count = node.count, start = 0, i
    cdef const Ranks* column = &node.problem.ranks[tag >> 2]
    cdef uint32_t mask = column.mask << column.shift  # ranks compare the same unshifted
    cdef Ints own, sets
    cdef Mask cuts
    while start < count:
        own, sets = load(ranks + start, ALL_LANES) & spread(mask), spread(0)
        for i in range(count):
            sets = add_from(sets, bits[i], own, ranks[i] & mask)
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
    cdef int32_t n, i, n_cuts
    cdef const Ranks* column
    cdef uint32_t* ranks
    cdef uint32_t missing
    cdef SmallTree tree
    open_small_tree(worker, &tree, node, room)
    assign_bits(node)
    tree.subsets.members = node.members
    for n in range(n_columns):
        ranks = gathered_run(worker, node, n)
        node.lists[n] = list_for(node, columns[n], ranks)
        missing, n_cuts = 0, tree.subsets.count
        if node.lists[n].rest == REST_MISSING:
            column = &node.problem.ranks[columns[n]]
            for i in range(node.count):
                missing |= bits[i] * (rank_in(column, ranks[i]) == column.rest_rank)
        worker.column_lists[columns[n]], worker.missing_sets[n] = n, missing
        add_ranked_cuts(&tree.subsets, node, ranks, 0, 4 * columns[n])
        if missing:
            add_ranked_cuts(&tree.subsets, node, ranks, missing, 4 * columns[n] + MISSING_FIRST)
        if tree.subsets.count == n_cuts:
            flip_column(node.spent, columns[n])
    search_subsets(worker, node, passed, &tree)
    close_small_tree(worker, &tree)

    cdef Cut* cut = &node.best.cut
    cdef int32_t last = 0
    cdef uint32_t known
    if node.best.merit != NO_SPLIT:
        ranks, column = node.lists[cut.source].entries, &node.problem.ranks[cut.column]
        known = cut.position & ~worker.missing_sets[cut.source]
        for i in range(node.count):
            last = max(last, rank_in(column, ranks[i]) * ((bits[i] & known) != 0))
        cut.position = last
    return 0


cdef void count_sifted(
    const Node* node, Cell* bins, Sifted sifted, int32_t size, int32_t n_copies
) noexcept nogil:
    """Work out each row's bin a vector at a time, and then add the rows."""
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef Ints copies = (lane_numbers() & spread(n_copies - 1)) * spread(size)
    cdef Ints n_cells = spread(node.problem.n_cells), places
    cdef Py_ssize_t count = sifted.count, first = node.start, i = 0
    while i < count:
        places = (load(sifted.ranks + i, ALL_LANES) - spread(sifted.lowest)) * n_cells + copies
        store(sifted.ranks + i, places, ALL_LANES)
        i += LANES
    for i in range(count):
        add_row(bins + sifted.ranks[i], &rows, first + sifted.numbers[i], 0, &scale)


cdef inline int search_sifted_bins(
    Worker* worker, Node* node, Cell* passed, const List* listed, Sifted sifted
) except -1 nogil:
    cdef Py_ssize_t n_cells = node.problem.n_cells, size = sifted.span * n_cells, first, i
    cdef Py_ssize_t n_copies = min(HISTOGRAM_COPIES, LANES) if 16 * size < sifted.count else 1
    cdef Cell* bins = <Cell*>borrow(&worker.pool, n_copies * size * sizeof(Cell))
    cdef Cell* missing = <Cell*>worker.tallies[1]
    cdef Cut cut
    memset(bins, 0, n_copies * size * sizeof(Cell))
    count_sifted(node, bins, sifted, size, n_copies)
    for first in range(1, n_copies):
        for i in range(size):
            add_cell(&bins[i], &bins[first * size + i], 1)

    cut.column = listed.column
    cut.kind = GATHERED
    cut.tally_is_right = listed.rest == REST_LOWEST
    cut.position = sifted.lowest
    cut.n_missing = missing_from(node, listed)
    if cut.n_missing:
        copy_tally(missing, <const Cell*>node.tally, node.classes)
        for i in range(sifted.span):
            add_tally(missing, bins + i * n_cells, node.classes, -1)
    try_bins(node, passed, bins, sifted.span, sifted.count, missing, &cut)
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
        listed[0] = list_for(node, columns[n], gathered_run(worker, node, n_columns + node.n_lists))
        sifted = sift_ranks(
            gathered_run(worker, node, n),
            node.count,
            &node.problem.ranks[columns[n]],
            listed.entries,
            worker.spill,
        )
        worker.column_lists[columns[n]] = n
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
            list_sifted(worker, entries_of(node), sifted)
            listed.peak = peak_of(worker, node, listed)
            node.n_lists += 1
    search_lists(worker, node, passed)

    cdef Cut* cut = &node.best.cut
    cdef uint32_t entry
    if node.best.merit != NO_SPLIT and cut.kind == LISTED:
        entry = node.lists[cut.source].entries[cut.position - 1]
        n = worker.column_lists[cut.column]
        entry = gathered_run(worker, node, n)[row_number(entry, numbers_of(node))]
        cut.position = rank_in(&node.problem.ranks[cut.column], entry)
    return 0


cdef int search_ranks(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Any best cut must be marked already. A new one's position is the last rank that passes."""
    node.lists = <List*>borrow(&worker.pool, n_columns * sizeof(List))
    cdef const uint32_t* index = node.problem.rows.index + node.start
    gather_ranks(worker, node.problem.ranks, index, node.count, columns, n_columns)
    if is_small(node):
        search_ranked_subsets(worker, node, passed, columns, n_columns)
    else:
        search_ranked_lists(worker, node, passed, columns, n_columns)
    if node.best.merit != NO_SPLIT and node.best.cut.kind != MARKED:
        mark_by_ranks(node, gathered_run(worker, node, worker.column_lists[node.best.cut.column]))
    give_back(&worker.pool, node.lists)
    node.lists, node.n_lists = NULL, 0
    return 0

# The search for nodes that try few of the columns, as in a random forest.
#
# Partitioning every column for such a node would be wasted work. It gathers its rows' ranks in the
# drawn columns instead. A small node then uses the subset search. A larger node builds a histogram
# of each column, which is coarse if there are many ranks, or else a sorted index.
#
# Provides: GATHERED_AT_ONCE, rank_stride, gather_ranks, search_ranks
# Uses: simd/operations, util/memory, util/sorting_network, data/sorted_index, data/gathering,
#     criteria/stats, state/splits, state/state, state/node_stats, split/presorted/estimates,
#     split/presorted/filter, split/presorted/search, split/bounded/columns, split/bounded/search,
#     split/subsets/subsets, split/subsets/search, split/sampled/rank_sorting,
#     split/sampled/rank_bins

cdef enum:
    GATHERED_ROWS = 256  # a block of rows is fetched once for all columns
    GATHERED_AT_ONCE = 5  # the most columns that one pass over a block reads


cdef inline Py_ssize_t rank_stride(int32_t count) noexcept nogil:
    """Return the distance from one column's gathered ranks to the next column's."""
    return (count + 2 * LANES - 1) & -LANES


cdef inline uint32_t* gathered_run(
    ThreadScratch* thread, const Node* node, Py_ssize_t n
) noexcept nogil:
    """Return the nth array of ranks in the thread's scratch space."""
    return <uint32_t*>thread.gathered + n * rank_stride(node.count)


cdef inline void gather_block(
    const Ranks* by_column, const int32_t* columns, int n_columns, const uint32_t* row_ids,
    Py_ssize_t count, uint32_t* target, Py_ssize_t stride,
) noexcept nogil:
    cdef const uint8_t* firsts[GATHERED_AT_ONCE]
    cdef Py_ssize_t row_bytes = by_column[columns[0]].stride, offset, n, i
    for n in range(n_columns):
        firsts[n] = by_column[columns[n]].first
    for i in range(count):
        offset = row_ids[i] * row_bytes
        for n in range(n_columns):
            target[n * stride + i] = four_bytes(firsts[n] + offset)


cdef inline int gather_ranks(
    ThreadScratch* thread, const Ranks* ranks, const uint32_t* row_ids, int32_t n_rows,
    const int32_t* columns, int32_t n_columns,
) except -1 nogil:
    """Write an array of ranks for each column to `thread.gathered`.

    Each item is a raw 32-bit word, from which `rank_in` extracts the rank.
    """
    cdef Py_ssize_t stride = rank_stride(n_rows), start = 0, count, n
    cdef uint32_t* target
    while start < n_rows:
        count, n = min(GATHERED_ROWS, n_rows - start), 0
        while n < n_columns:
            target = <uint32_t*>thread.gathered + n * stride + start
            # A constant number of columns makes each call compile to its own loop.
            if n_columns - n >= 5:
                gather_block(ranks, columns + n, 5, row_ids + start, count, target, stride)
            elif n_columns - n == 4:
                gather_block(ranks, columns + n, 4, row_ids + start, count, target, stride)
            elif n_columns - n == 3:
                gather_block(ranks, columns + n, 3, row_ids + start, count, target, stride)
            elif n_columns - n == 2:
                gather_block(ranks, columns + n, 2, row_ids + start, count, target, stride)
            else:
                gather_block(ranks, columns + n, 1, row_ids + start, count, target, stride)
            n += GATHERED_AT_ONCE
        count_work(thread, 8 * count * n_columns)
        start += count
    return 0


cdef inline void mark_by_ranks(Node* node, const uint32_t* gathered) noexcept nogil:
    """Write each row's side of the best cut, and find the rows next to the cut."""
    cdef SplitCandidate* cut = &node.best.cut
    cdef Ranks column = node.problem.sampled.ranks[cut.column]
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef Ints last = broadcast(cut.position), ranks
    cdef Ints next_rank = broadcast(LAST_KEY), passed_row = broadcast(0), next_row = broadcast(0)
    cdef Ints rows
    cdef int32_t count = node.count, start = 0
    cdef int32_t left_rank = column.omitted_rank if cut.missing_left else NO_RANK
    cdef Mask live, ahead, nearer, flip = ALL_LANES * cut.stats_on_right
    while start < count:
        live = first_lanes(count - start)
        ranks, rows = ranks_in(&column, gathered + start), load(row_ids + start, live)
        ahead = live & negative(last - ranks)
        store_flags(side + start, (ahead & ~equal(ranks, left_rank)) ^ flip, live)
        passed_row = blend(live & equal(ranks, cut.position), rows, passed_row)
        nearer = ahead & negative(ranks - next_rank)
        next_rank, next_row = blend(nearer, ranks, next_rank), blend(nearer, rows, next_row)
        start += LANES
    nearer = equal(next_rank, -reduce_max_int(-next_rank))
    cut.neighbours[cut.stats_on_right] = reduce_max_int(passed_row)
    cut.neighbours[1 - cut.stats_on_right] = reduce_max_int(blend(nearer, next_row, broadcast(0)))
    cut.kind = MARKED


cdef inline SortedIndex empty_index(
    const Node* node, int32_t column, uint32_t* entries
) noexcept nogil:
    cdef const Ranks* ranks = &node.problem.sampled.ranks[column]
    return SortedIndex(entries, 0, column, ranks.omitted, ranks.omitted_row, 0)


cdef inline void add_ranked_cuts(
    Subsets* subsets, const Node* node, const uint32_t* ranks, uint32_t missing, uint32_t tag
) noexcept nogil:
    """Append the cut after each row, as the set of all rows that rank no higher, with no sort."""
    cdef const uint32_t* bits = node.problem.rows.entry + node.start
    cdef int32_t count = node.count, start = 0, i
    cdef const Ranks* column = &node.problem.sampled.ranks[tag >> 2]
    cdef uint32_t mask = column.mask << column.shift  # ranks compare the same unshifted
    cdef Ints own, sets
    cdef Mask cuts
    while start < count:
        own, sets = load(ranks + start, ALL_LANES) & broadcast(mask), broadcast(0)
        for i in range(count):
            sets = add_where_at_least(sets, bits[i], own, ranks[i] & mask)
        sets |= broadcast(missing)
        cuts = first_lanes(count - start) & ~equal(sets, node.subsets.members)
        store(subsets.sets + subsets.count, compress(sets, cuts), ALL_LANES)
        store(subsets.tags + subsets.count, broadcast(tag), ALL_LANES)
        subsets.count += count_lanes(cuts)
        start += LANES


cdef inline int search_ranked_subsets(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Run the subset search on gathered ranks. The best cut's position becomes a rank."""
    cdef const uint32_t* bits = node.problem.rows.entry + node.start
    cdef Py_ssize_t room = 2 * <Py_ssize_t>node.count * n_columns
    cdef int32_t n, i, n_cuts
    cdef const Ranks* column
    cdef uint32_t* ranks
    cdef uint32_t missing
    cdef SmallTree tree
    open_small_tree(thread, &tree, node, room)
    assign_bits(node)
    tree.subsets.members = node.subsets.members
    for n in range(n_columns):
        ranks = gathered_run(thread, node, n)
        node.presorted.indexes[n] = empty_index(node, columns[n], ranks)
        missing, n_cuts = 0, tree.subsets.count
        if node.presorted.indexes[n].omitted == OMITS_MISSING:
            column = &node.problem.sampled.ranks[columns[n]]
            for i in range(node.count):
                missing |= bits[i] * (rank_in(column, ranks[i]) == column.omitted_rank)
        thread.column_indexes[columns[n]], thread.missing_sets[n] = n, missing
        add_ranked_cuts(&tree.subsets, node, ranks, 0, 4 * columns[n])
        if missing:
            add_ranked_cuts(&tree.subsets, node, ranks, missing, 4 * columns[n] + MISSING_FIRST)
        if tree.subsets.count == n_cuts:
            flip_column(node.limits.constant, columns[n])
    search_subsets(thread, node, passed, &tree)
    close_small_tree(thread, &tree)

    cdef SplitCandidate* cut = &node.best.cut
    cdef int32_t last = 0
    cdef uint32_t known
    if node.best.rounded_gain != NO_SPLIT:
        ranks = node.presorted.indexes[cut.source].entries
        column = &node.problem.sampled.ranks[cut.column]
        known = cut.position & ~thread.missing_sets[cut.source]
        for i in range(node.count):
            last = max(last, rank_in(column, ranks[i]) * ((bits[i] & known) != 0))
        cut.position = last
    return 0


cdef inline KnownRanks start_ranked_index(
    ThreadScratch* thread, Node* node, const int32_t* columns, int32_t n_columns, int32_t n
) noexcept nogil:
    """Describe the node's next sorted index, of the nth column, and return its unsorted rows."""
    cdef int32_t n_indexes = node.presorted.n_indexes
    cdef uint32_t* entries = gathered_run(thread, node, n_columns + n_indexes)
    cdef KnownRanks selected = select_known_ranks(
        gathered_run(thread, node, n), node.count, &node.problem.sampled.ranks[columns[n]], entries,
        thread.spill,
    )
    node.presorted.indexes[n_indexes] = empty_index(node, columns[n], entries)
    node.presorted.indexes[n_indexes].length = selected.count
    return selected


cdef inline int sort_ranked_index(
    ThreadScratch* thread, Node* node, KnownRanks selected
) except -1 nogil:
    cdef SortedIndex* sorted_index = &node.presorted.indexes[node.presorted.n_indexes]
    if node.presorted.n_indexes == 0:
        prepare_filter(node, 0)
    sort_known_ranks(thread, entry_table_of(node), selected)
    set_peaks(thread, node, sorted_index, 1)
    node.presorted.n_indexes += 1
    return 0


cdef int search_coarse_ranks(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns,
    CoarseColumn* coarse, int32_t n_coarse,
) except -1 nogil:
    """Run the bounded search and release its bins. If it gives up, make sorted indexes instead."""
    cdef bint is_done = search_coarse_columns(thread, node, passed, coarse, n_coarse)
    cdef SplitCandidate* cut = &node.best.cut
    cdef KnownRanks selected
    cdef int32_t i
    for i in range(n_coarse):
        if node.best.rounded_gain != NO_SPLIT and cut.column == coarse[i].cut.column:
            cut.position, cut.kind = last_passed_rank(node, &coarse[i]), GATHERED
        if not is_done:
            selected = start_ranked_index(thread, node, columns, n_columns, coarse[i].cut.source)
            sort_ranked_index(thread, node, selected)
        release(&thread.pool, <void*>coarse[i].bins)
    return 0


cdef inline int search_ranked_indexes(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Search each column in the way that suits it. The best cut's position becomes a rank."""
    cdef CoarseColumn* coarse = <CoarseColumn*>allocate(
        &thread.pool, n_columns * sizeof(CoarseColumn)
    )
    cdef const SortedIndex* sorted_index
    cdef KnownRanks selected
    cdef int32_t n_coarse = 0, n
    for n in range(n_columns):
        selected = start_ranked_index(thread, node, columns, n_columns, n)
        sorted_index = &node.presorted.indexes[node.presorted.n_indexes]
        thread.column_indexes[columns[n]] = n
        count_work(thread, 8 * <int64_t>selected.count)
        if selected.count == 0 or (selected.count == node.count and selected.span == 1):
            flip_column(node.limits.constant, columns[n])
        elif suits_coarse_bins(node, selected):
            bin_coarsely(thread, node, passed, sorted_index, selected, &coarse[n_coarse])
            coarse[n_coarse].gathered = gathered_run(thread, node, n)
            coarse[n_coarse].cut.source = n
            n_coarse += 1
        elif suits_rank_histogram(node, selected):
            search_rank_histogram(thread, node, passed, sorted_index, selected)
        else:
            sort_ranked_index(thread, node, selected)
    if n_coarse:
        search_coarse_ranks(thread, node, passed, columns, n_columns, coarse, n_coarse)
    release(&thread.pool, coarse)
    search_indexes(thread, node, passed)

    cdef SplitCandidate* cut = &node.best.cut
    cdef uint32_t entry
    if node.best.rounded_gain != NO_SPLIT and cut.kind == PRESORTED:
        entry = node.presorted.indexes[cut.source].entries[cut.position - 1]
        n = thread.column_indexes[cut.column]
        entry = gathered_run(thread, node, n)[row_number(entry, number_mask_of(node))]
        cut.position = rank_in(&node.problem.sampled.ranks[cut.column], entry)
    return 0


cdef int search_ranks(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Search some columns, and if one has the best cut, write each row's side of it.

    If the node already has a best cut, the rows' sides of that cut must have been written.
    """
    node.presorted.indexes = <SortedIndex*>allocate(&thread.pool, n_columns * sizeof(SortedIndex))
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    gather_ranks(thread, node.problem.sampled.ranks, row_ids, node.count, columns, n_columns)
    if is_small(node):
        search_ranked_subsets(thread, node, passed, columns, n_columns)
    else:
        search_ranked_indexes(thread, node, passed, columns, n_columns)
    if node.best.rounded_gain != NO_SPLIT and node.best.cut.kind != MARKED:
        mark_by_ranks(node, gathered_run(thread, node, thread.column_indexes[node.best.cut.column]))
    release(&thread.pool, node.presorted.indexes)
    node.presorted.indexes, node.presorted.n_indexes = NULL, 0
    return 0

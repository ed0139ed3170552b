# Sorting a node's rows by their ranks in one column, to make a sorted index for the presorted
# search.
#
# A row's sort key is its rank above its row number. Few keys go through a sorting network. Many are
# first put in buckets by the top bits of their ranks.
#
# Provides: KnownRanks, select_known_ranks, entry_table_of, sort_known_ranks
# Uses: simd/operations, util/numbers, util/memory, util/counting_sort, util/sorting_network,
#     data/routing, data/gathering, state/state, split/presorted/estimates

cdef struct KnownRanks:
    # The ranks and numbers of the rows that a column's sorted index does not omit.
    uint32_t* ranks
    uint32_t* numbers
    int32_t count
    int32_t lowest, span  # of their ranks


cdef inline KnownRanks select_known_ranks(
    const uint32_t* gathered, int32_t count, const Ranks* column, uint32_t* ranks, uint32_t* numbers
) noexcept nogil:
    """Write the ranks and numbers of the rows whose rank is not the column's omitted one."""
    cdef Ranks own = column[0]
    cdef Ints lowest = broadcast(LAST_KEY), highest = broadcast(0), values
    cdef int32_t start = 0, n_kept = 0
    cdef Mask kept
    while start < count:
        values = ranks_in(&own, gathered + start)
        kept = first_lanes(count - start) & ~equal(values, own.omitted_rank)
        lowest = blend(kept, min_lanes(lowest, values), lowest)
        highest = blend(kept, max_lanes(highest, values), highest)
        store(ranks + n_kept, compress(values, kept), ALL_LANES)
        store(numbers + n_kept, compress(lane_indices() + broadcast(start), kept), ALL_LANES)
        n_kept += count_lanes(kept)
        start += LANES
    cdef int32_t least = -reduce_max_int(-lowest)
    return KnownRanks(ranks, numbers, n_kept, least, reduce_max_int(highest) - least + 1)


cdef inline void keys_to_entries(
    Routing entry_table, const uint32_t* keys, int32_t count, uint32_t* entries
) noexcept nogil:
    """Turn sorted keys into entries, and flag the first entry and each whose rank is new."""
    cdef int32_t number_mask = entry_table.number_mask, start = 0
    cdef Ints rotation = (lane_indices() - broadcast(1)) & broadcast(LANES - 1)
    cdef Ints last = broadcast(-1), values, rotated, found
    cdef Mask live, flags
    while start < count:
        live = first_lanes(count - start)
        values = load(keys + start, live)
        rotated = shuffle(values, rotation)
        flags = test_bits(values ^ blend(1, last, rotated), ~number_mask)
        found = table_lookup(entry_table.table, entry_table.size, values & broadcast(number_mask))
        store(entries + start, blend(flags, found | 1, found), live)
        last = rotated
        start += LANES


cdef inline Routing entry_table_of(const Node* node) noexcept nogil:
    """Return the table that gives each row's entry from its row number."""
    return Routing(node.problem.rows.entry + node.start, node.count, number_mask_of(node), False)


cdef inline int sort_known_ranks(
    ThreadScratch* thread, Routing entry_table, KnownRanks selected
) except -1 nogil:
    """Overwrite `selected.ranks` with the entries of their rows, in the order of the ranks."""
    cdef int number_bits = bit_length(entry_table.number_mask)
    cdef int rank_bits = bit_length(selected.span - 1)
    cdef int32_t start = 0
    cdef UInts keys
    if rank_bits and (rank_bits + number_bits > 31 or selected.count > 8 * bucket_size()):
        return sort_by_buckets(thread, entry_table, selected, number_bits, rank_bits)
    while start < selected.count:
        keys = <UInts>load(selected.ranks + start, ALL_LANES) - <uint32_t>selected.lowest
        keys = keys << number_bits | <UInts>load(selected.numbers + start, ALL_LANES)
        store(selected.numbers + start, <Ints>keys, ALL_LANES)
        start += LANES
    if rank_bits:
        sort_keys(selected.numbers, selected.count, selected.numbers)
    keys_to_entries(entry_table, selected.numbers, selected.count, selected.ranks)
    return 0


cdef inline int32_t bucket_size() noexcept nogil:
    """Return about how many keys the network sorts as cheaply as a bucket pass would."""
    return max(4, LANES * LANES)


cdef int sort_by_buckets(
    ThreadScratch* thread, Routing entry_table, KnownRanks selected, int number_bits, int rank_bits
) except -1 nogil:
    """Put the rows in buckets by the top bits of their ranks, and sort each by the other bits."""
    cdef int top_bits = max(
        bit_length(selected.count // bucket_size()), rank_bits + number_bits - 31
    )
    cdef int shift = 0 if rank_bits <= max(top_bits, 8) else rank_bits - top_bits
    cdef Py_ssize_t n_buckets = ((selected.span - 1) >> shift) + 1, count = selected.count, i
    cdef uint32_t* ends = <uint32_t*>allocate(&thread.pool, n_buckets * sizeof(uint32_t))
    cdef uint32_t* keys = thread.by_row.keys
    cdef uint32_t lowest = selected.lowest, low_mask = (1u << shift) - 1, start = 0, rank, size
    for i in range(count):
        rank = selected.ranks[i] - lowest
        selected.ranks[i] = rank >> shift
        selected.numbers[i] |= (rank & low_mask) << number_bits
    counting_sort(
        selected.ranks, Items(selected.numbers, NULL), count, ends, n_buckets, Items(keys, NULL)
    )
    for i in range(n_buckets):
        size = ends[i] - start
        if shift:
            sort_keys(keys + start, size, selected.numbers)
        keys_to_entries(
            entry_table, selected.numbers if shift else keys + start, size, selected.ranks + start
        )
        start += size
    release(&thread.pool, ends)
    return 0

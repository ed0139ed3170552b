# From the ranks of a node's rows in one column to the list that the presorted search takes.
#
# Provides: KnownRanks, select_known_ranks, entries_of, sort_known_ranks
# Uses: simd/operations, util/numbers, util/memory, util/sorting_network, data/routing,
#     data/gathering, state/state, split/presorted/estimates

cdef struct KnownRanks:
    # The rows of a node that are not of a column's rest.
    uint32_t* ranks
    uint32_t* numbers
    int32_t count
    int32_t lowest, span  # of their ranks


cdef inline KnownRanks select_known_ranks(
    const uint32_t* gathered, int32_t count, const Ranks* column, uint32_t* ranks, uint32_t* numbers
) noexcept nogil:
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
    Routing rows, const uint32_t* keys, int32_t count, uint32_t* entries
) noexcept nogil:
    """Turn sorted keys, of a rank above a row's number, into entries. The first is flagged."""
    cdef int32_t number_mask = rows.number_mask, start = 0
    cdef Ints turn = (lane_indices() - broadcast(1)) & broadcast(LANES - 1)
    cdef Ints last = broadcast(-1), values, turned, found
    cdef Mask live, flags
    while start < count:
        live = first_lanes(count - start)
        values = load(keys + start, live)
        turned = shuffle(values, turn)
        flags = test_bits(values ^ blend(1, last, turned), ~number_mask)
        found = table_lookup(rows.table, rows.size, values & broadcast(number_mask))
        store(entries + start, blend(flags, found | 1, found), live)
        last = turned
        start += LANES


cdef inline Routing entries_of(const Node* node) noexcept nogil:
    return Routing(node.problem.rows.entry + node.start, node.count, numbers_of(node), False)


cdef inline int sort_known_ranks(
    ThreadScratch* thread, Routing rows, KnownRanks known_ranks
) except -1 nogil:
    """Overwrite the ranks with the entries of their rows, in order."""
    cdef int number_bits = bit_length(rows.number_mask), rank_bits = bit_length(known_ranks.span - 1)
    cdef int32_t start = 0
    cdef Ints keys
    if rank_bits and (rank_bits + number_bits > 31 or known_ranks.count > 8 * bucket_size()):
        return sort_by_buckets(thread, rows, known_ranks, number_bits, rank_bits)
    while start < known_ranks.count:
        keys = load(known_ranks.ranks + start, ALL_LANES) - broadcast(known_ranks.lowest)
        keys = keys << broadcast(number_bits) | load(known_ranks.numbers + start, ALL_LANES)
        store(known_ranks.numbers + start, keys, ALL_LANES)
        start += LANES
    if rank_bits:
        sort_keys(known_ranks.numbers, known_ranks.count, known_ranks.numbers)
    keys_to_entries(rows, known_ranks.numbers, known_ranks.count, known_ranks.ranks)
    return 0


cdef inline int32_t bucket_size() noexcept nogil:
    """Return about how many keys the network sorts as cheaply as a bucket pass would."""
    return max(4, LANES * LANES)


cdef int sort_by_buckets(
    ThreadScratch* thread, Routing rows, KnownRanks known_ranks, int number_bits, int rank_bits
) except -1 nogil:
    """Deal the rows out by the top bits of their ranks, which their keys then need not hold."""
    cdef int top_bits = max(
        bit_length(known_ranks.count // bucket_size()), rank_bits + number_bits - 31
    )
    cdef int shift = 0 if rank_bits <= max(top_bits, 8) else rank_bits - top_bits
    cdef Py_ssize_t n_buckets = ((known_ranks.span - 1) >> shift) + 1, count = known_ranks.count, i
    cdef uint32_t* ends = <uint32_t*>allocate(&thread.pool, n_buckets * sizeof(uint32_t))
    cdef uint32_t* keys = thread.by_row.keys
    cdef uint32_t lowest = known_ranks.lowest, low_mask = (1u << shift) - 1, start = 0, rank, size
    memset(ends, 0, n_buckets * sizeof(uint32_t))
    for i in range(count):
        ends[(known_ranks.ranks[i] - lowest) >> shift] += 1
    for i in range(n_buckets):
        ends[i], start = start, start + ends[i]
    for i in range(count):
        rank = known_ranks.ranks[i] - lowest
        start = ends[rank >> shift]
        ends[rank >> shift] = start + 1
        keys[start] = (rank & low_mask) << number_bits | known_ranks.numbers[i]
    start = 0
    for i in range(n_buckets):
        size = ends[i] - start
        if shift:
            sort_keys(keys + start, size, known_ranks.numbers)
        keys_to_entries(
            rows, known_ranks.numbers if shift else keys + start, size, known_ranks.ranks + start
        )
        start += size
    release(&thread.pool, ends)
    return 0

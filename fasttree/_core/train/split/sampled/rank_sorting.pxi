# From the ranks of a node's rows in one column to the list that the presorted search takes.

cdef struct Sifted:
    # The rows of a node that are not of a column's rest.
    uint32_t* ranks
    uint32_t* numbers
    int32_t count
    int32_t lowest, span  # of their ranks


cdef inline Sifted sift_ranks(
    const uint32_t* gathered, int32_t count, const Ranks* column, uint32_t* ranks, uint32_t* numbers
) noexcept nogil:
    cdef Ranks own = column[0]
    cdef Ints lowest = spread(LAST_KEY), highest = spread(0), values
    cdef int32_t start = 0, n_kept = 0
    cdef Mask kept
    while start < count:
        values = ranks_in(&own, gathered + start)
        kept = first_lanes(count - start) & ~equal(values, own.rest_rank)
        lowest = choose(kept, lower(lowest, values), lowest)
        highest = choose(kept, higher(highest, values), highest)
        store(ranks + n_kept, pack(values, kept), ALL_LANES)
        store(numbers + n_kept, pack(lane_numbers() + spread(start), kept), ALL_LANES)
        n_kept += count_lanes(kept)
        start += LANES
    cdef int32_t least = -highest_lane(-lowest)
    return Sifted(ranks, numbers, n_kept, least, highest_lane(highest) - least + 1)


cdef inline void list_keys(
    Routing rows, const uint32_t* keys, int32_t count, uint32_t* entries
) noexcept nogil:
    """Turn sorted keys, of a rank above a row's number, into entries. The first is flagged."""
    cdef int32_t number_mask = rows.number_mask, start = 0
    cdef Ints turn = (lane_numbers() - spread(1)) & spread(LANES - 1)
    cdef Ints last = spread(-1), values, turned, found
    cdef Mask live, flags
    while start < count:
        live = first_lanes(count - start)
        values = load(keys + start, live)
        turned = shuffle(values, turn)
        flags = overlap(values ^ choose(1, last, turned), ~number_mask)
        found = look_up(rows.table, rows.size, values & spread(number_mask))
        store(entries + start, choose(flags, found | 1, found), live)
        last = turned
        start += LANES


cdef inline Routing entries_of(const Node* node) noexcept nogil:
    return Routing(node.problem.rows.entry + node.start, node.count, numbers_of(node), False)


cdef inline int list_sifted(Worker* worker, Routing rows, Sifted sifted) except -1 nogil:
    """Overwrite the ranks with the entries of their rows, in order."""
    cdef int number_bits = bit_length(rows.number_mask), rank_bits = bit_length(sifted.span - 1)
    cdef int32_t start = 0
    cdef Ints keys
    if rank_bits and (rank_bits + number_bits > 31 or sifted.count > 8 * bucket_size()):
        return list_by_buckets(worker, rows, sifted, number_bits, rank_bits)
    while start < sifted.count:
        keys = load(sifted.ranks + start, ALL_LANES) - spread(sifted.lowest)
        keys = keys << spread(number_bits) | load(sifted.numbers + start, ALL_LANES)
        store(sifted.numbers + start, keys, ALL_LANES)
        start += LANES
    if rank_bits:
        sort_keys(sifted.numbers, sifted.count, sifted.numbers)
    list_keys(rows, sifted.numbers, sifted.count, sifted.ranks)
    return 0


cdef inline int32_t bucket_size() noexcept nogil:
    """Return about how many keys the network sorts as cheaply as a bucket pass would."""
    return max(4, LANES * LANES)


cdef int list_by_buckets(
    Worker* worker, Routing rows, Sifted sifted, int number_bits, int rank_bits
) except -1 nogil:
    """Deal the rows out by the top bits of their ranks, which their keys then need not hold."""
    cdef int top_bits = max(bit_length(sifted.count // bucket_size()), rank_bits + number_bits - 31)
    cdef int shift = 0 if rank_bits <= max(top_bits, 8) else rank_bits - top_bits
    cdef Py_ssize_t n_buckets = ((sifted.span - 1) >> shift) + 1, count = sifted.count, i
    cdef uint32_t* ends = <uint32_t*>borrow(&worker.pool, n_buckets * sizeof(uint32_t))
    cdef uint32_t* keys = <uint32_t*>worker.gains
    cdef uint32_t lowest = sifted.lowest, low_mask = (1u << shift) - 1, start = 0, rank, size
    memset(ends, 0, n_buckets * sizeof(uint32_t))
    for i in range(count):
        ends[(sifted.ranks[i] - lowest) >> shift] += 1
    for i in range(n_buckets):
        ends[i], start = start, start + ends[i]
    for i in range(count):
        rank = sifted.ranks[i] - lowest
        start = ends[rank >> shift]
        ends[rank >> shift] = start + 1
        keys[start] = (rank & low_mask) << number_bits | sifted.numbers[i]
    start = 0
    for i in range(n_buckets):
        size = ends[i] - start
        if shift:
            sort_keys(keys + start, size, sifted.numbers)
        list_keys(rows, sifted.numbers if shift else keys + start, size, sifted.ranks + start)
        start += size
    give_back(&worker.pool, ends)
    return 0

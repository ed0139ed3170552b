# Partitioning a node's sorted indexes into those of its children, in place. The partition is
# stable, so the children's indexes are sorted too. An entry is flagged in the child if a new value
# has started since the last entry that went to the same side.
#
# Indexes that hold all of a node's rows and lie end to end in memory form a run. A run is
# partitioned as if it were one index, which leaves a run for each child. That saves short indexes
# the fixed cost of starting and finishing a partition.
#
# Provides: MAX_RUN_ENTRIES, run_length, describe_run, inherit_flags, partition_index
# Uses: simd/operations, util/switches, util/sorting, data/sorted_index, data/routing

cdef enum:
    MAX_RUN_ENTRIES = 1 << 15


cdef inline int32_t run_length(
    const SortedIndex* indexes, int32_t n_indexes, int32_t n_rows
) noexcept nogil:
    """Return how many indexes, starting with the first, form a run."""
    cdef int32_t count = 1
    while (
        count < n_indexes
        and indexes[count].length == indexes[0].length == n_rows
        and indexes[count].entries == indexes[count - 1].entries + n_rows
        and <int64_t>(count + 1) * n_rows <= MAX_RUN_ENTRIES
    ):
        count += 1
    return count


cdef inline void describe_run(
    const SortedIndex* indexes, int32_t n_indexes, uint32_t* entries, int32_t length,
    SortedIndex* described,
) noexcept nogil:
    """Describe a child's run: the columns of `indexes`, with `length` entries each."""
    cdef int32_t i
    for i in range(n_indexes):
        described[i] = indexes[i]
        described[i].entries, described[i].length = entries + i * length, length


cdef inline Mask inherit_flags(Mask flags, Mask kept, Mask* pending) noexcept nogil:
    """Pass the flag of each lane that is not kept on to the next lane that is.

    The skipped lanes are ones in a mask, so adding a flag to them carries it to the next kept lane.
    A carry out of the last lane is left in `pending` for the next vector.
    """
    cdef Mask skipped = kept ^ ALL_LANES
    cdef Mask carried = (flags & skipped) + skipped + pending[0]
    pending[0] = carried >> LANES
    return flags | carried


cdef inline Ints flag_routed(Ints routed, Mask flags, Mask right, Mask* pending) noexcept nogil:
    """Replace the side bit of each routed entry by the flag that the entry has in its child."""
    cdef Mask left = right ^ ALL_LANES
    flags = (
        (inherit_flags(flags, left, &pending[0]) & left)
        | (inherit_flags(flags, right, &pending[1]) & right)
    )
    return blend(flags, routed | 1, routed & -2)


cdef int32_t partition_scalar(
    uint32_t* entries, int32_t length, Routing routing, uint32_t* spill
) noexcept nogil:
    """`partition_index` without SIMD, where the masks would triple the work."""
    cdef uint32_t pending = 0, routed, side  # `pending` has a bit for each side that is due a flag
    cdef Py_ssize_t n_spilled = 0, i
    for i in range(length):
        routed = routing.table[<uint32_t>row_number(entries[i], routing.number_mask)]
        side = routed & 1
        pending |= 3 * (entries[i] & NEW_VALUE)
        routed += ((pending & (side + 1)) != 0) - side
        pending &= 2 - side
        entries[i - n_spilled] = spill[n_spilled] = routed
        n_spilled += side
    copy_entries(entries + length - n_spilled, spill, n_spilled)
    return length - n_spilled


cdef struct PartitionCursor:
    # The progress of one partition.
    Ints upcoming, routed  # the next entries, and their routing, started early to hide its latency
    Mask live  # the lanes of `upcoming` that lie within the index
    int32_t start, n_spilled  # entries done, and how many of them went right
    Mask pending[2]  # by side: 1 if the side's next entry is due a flag


cdef inline void look_ahead(
    PartitionCursor* cursor, const uint32_t* entries, int32_t length, Routing routing,
    bint by_counts,
) noexcept nogil:
    """Load and route the vector of entries at the cursor."""
    prefetch_ahead(entries + cursor.start)
    cursor.live = first_lanes(length - cursor.start)
    cursor.upcoming = load(entries + cursor.start, cursor.live)
    if by_counts:
        cursor.routed = route_by_counts(cursor.upcoming, routing)
    else:
        cursor.routed = route(cursor.upcoming, routing)


cdef inline void partition_vector(
    PartitionCursor* cursor, uint32_t* entries, int32_t length, Routing routing, uint32_t* spill,
    bint by_counts,
) noexcept nogil:
    """Partition one full vector."""
    cdef Mask right = odd(cursor.routed)
    cdef Ints routed = flag_routed(cursor.routed, odd(cursor.upcoming), right, cursor.pending)
    cdef int32_t n_left = cursor.start - cursor.n_spilled
    cursor.start += LANES
    look_ahead(cursor, entries, length, routing, by_counts)

    # A whole vector stored at n_left covers only entries that have been read.
    store(entries + n_left, compress(routed, right ^ ALL_LANES), ALL_LANES)
    store(spill + cursor.n_spilled, compress(routed, right), ALL_LANES)
    cursor.n_spilled += count_lanes(right)


cdef inline void partition_distinct(
    PartitionCursor* cursor, uint32_t* entries, int32_t length, Routing routing, uint32_t* spill,
    bint by_counts,
) noexcept nogil:
    """Partition full vectors for as long as all their entries are flagged, as they then stay."""
    cdef uint32_t* source = entries
    cdef uint32_t* last = entries + length - 2 * LANES
    cdef uint32_t* left = entries
    cdef uint32_t* spilled = spill
    cdef Ints upcoming = cursor.upcoming, routed = cursor.routed, flagged
    cdef Mask right = 0
    cdef Py_ssize_t n_right
    while source <= last and odd(upcoming) == ALL_LANES:
        right = odd(routed)
        flagged = routed | 1
        source += LANES
        upcoming = load(source, ALL_LANES)
        routed = route_by_counts(upcoming, routing) if by_counts else route(upcoming, routing)
        store(left, compress(flagged, right ^ ALL_LANES), ALL_LANES)
        store(spilled, compress(flagged, right), ALL_LANES)
        n_right = count_lanes(right)
        left += LANES - n_right
        spilled += n_right
    if source > entries:  # the last flag also passes to the side that its entry did not take
        cursor.pending[0] = right >> (LANES - 1)
        cursor.pending[1] = cursor.pending[0] ^ 1
    cursor.start, cursor.n_spilled = source - entries, spilled - spill
    cursor.upcoming, cursor.routed = upcoming, routed


cdef inline int32_t partition_vectorised(
    uint32_t* entries, int32_t length, Routing routing, uint32_t* spill, Switch _by_counts
) noexcept nogil:
    cdef bint by_counts = Switch is On
    cdef PartitionCursor cursor
    cursor.start = cursor.n_spilled = cursor.pending[0] = cursor.pending[1] = 0
    look_ahead(&cursor, entries, length, routing, by_counts)
    if length >= 2 * LANES:
        partition_distinct(&cursor, entries, length, routing, spill, by_counts)
    while length - cursor.start > LANES:
        partition_vector(&cursor, entries, length, routing, spill, by_counts)

    cdef Mask right = odd(cursor.routed) & cursor.live
    cdef Ints routed = flag_routed(cursor.routed, odd(cursor.upcoming), right, cursor.pending)
    cdef int32_t n_spilled = cursor.n_spilled, n_right = count_lanes(right)
    cdef int32_t n_left = length - n_spilled - n_right
    store(entries + cursor.start - n_spilled, compress(routed, right ^ cursor.live), cursor.live)
    copy_entries(entries + n_left, spill, n_spilled)
    store(entries + n_left + n_spilled, compress(routed, right), first_lanes(n_right))
    return n_left


cdef inline int32_t partition_index(
    uint32_t* entries, int32_t length, Routing routing, uint32_t* spill
) noexcept nogil:
    """Turn an index into the left child's and then the right's. Return the left one's length."""
    if LANES == 1:
        return partition_scalar(entries, length, routing, spill)
    if LANES == WORD_ROWS and routing.by_counts:
        return partition_vectorised(entries, length, routing, spill, ON)
    return partition_vectorised(entries, length, routing, spill, OFF)

# A list holds a node's rows in the order of one column, as 32-bit entries:
#
#     | payload | the row's number within the node | 1 if a new value starts here |
#
# A cut before a flagged entry, or after the last, is a candidate split. The payload is a
# coarse copy of the row's target, in the bits that the row numbers leave free.
#
# Rows that share one extreme value are left out, as "the rest": the missing values if there
# are any, else the commoner of the lowest and the highest value. A column that is mostly
# zeros costs only its other rows. A sparse column has up to two lists, which run from each
# end towards zero; there the rest is every row that is not in the list.
#
# Lists of all a node's rows that lie end to end are a run. A run is partitioned as if it were
# one list, which leaves a run for each child, and spares short lists the cost of their ends.

cdef enum Rest:
    REST_MISSING
    REST_HIGHEST
    REST_LOWEST  # the list descends, so that the rest still lies past its end


cdef enum:
    NEW_VALUE = 1
    NO_ROW = -1
    MAX_RUN_ENTRIES = 1 << 15


cdef struct List:
    uint32_t* entries
    int32_t length
    int32_t column
    Rest rest
    int32_t rest_row  # a row of the table that holds the rest's value; if sparse, NO_ROW
    double peak  # the screen's estimate of the best gain; negative if no cut is allowed


cdef struct Routing:
    # By a row's number in the parent: its entry in its child, with the side as the low bit.
    const uint32_t* entries
    int32_t size
    int32_t number_mask


cdef inline int32_t row_number(uint32_t entry, int32_t number_mask) noexcept nogil:
    return (entry >> 1) & number_mask


cdef inline Rest choose_rest(
    int32_t n_missing, int32_t n_lowest, int32_t n_highest
) noexcept nogil:
    if n_missing:
        return REST_MISSING
    return REST_LOWEST if n_lowest > n_highest else REST_HIGHEST


cdef inline void copy_entries(
    uint32_t* target, const uint32_t* source, int32_t count
) noexcept nogil:
    if count > LANES:
        memcpy(target, source, count * sizeof(uint32_t))
    else:
        store(target, load(source, first_lanes(count)), first_lanes(count))


cdef inline int32_t run_length(const List* lists, int32_t n_lists, int32_t n_rows) noexcept nogil:
    """Return how many of some lists make a run with the first."""
    cdef int32_t count = 1
    while (
        count < n_lists
        and lists[count].length == lists[0].length == n_rows
        and lists[count].entries == lists[count - 1].entries + n_rows
        and <int64_t>(count + 1) * n_rows <= MAX_RUN_ENTRIES
    ):
        count += 1
    return count


cdef inline void lay_run(
    const List* lists, int32_t n_lists, uint32_t* entries, int32_t length, List* laid
) noexcept nogil:
    """Describe the lists of the same columns that lie end to end in some entries."""
    cdef int32_t i
    for i in range(n_lists):
        laid[i] = lists[i]
        laid[i].entries, laid[i].length = entries + i * length, length


cdef inline Mask inherit_flags(Mask flags, Mask kept, Mask* owed) noexcept nogil:
    """Pass each flag of a lane that is not kept on to the next lane that is.

    Adding a flag to the run of ones that marks such lanes carries it to the run's end.
    A carry out of the last lane is owed to the next vector.
    """
    cdef Mask skipped = kept ^ ALL_LANES
    cdef Mask carried = (flags & skipped) + skipped + owed[0]
    owed[0] = carried >> LANES
    return flags | carried


cdef inline Ints route(Ints entries, Routing routing) noexcept nogil:
    return look_up(routing.entries, routing.size, (entries >> 1) & spread(routing.number_mask))


cdef inline Ints flag_routed(Ints routed, Mask flags, Mask right, Mask* owed) noexcept nogil:
    """Replace the side in each routed entry by its flag among the entries of that side."""
    cdef Mask left = right ^ ALL_LANES
    flags = (
        (inherit_flags(flags, left, &owed[0]) & left)
        | (inherit_flags(flags, right, &owed[1]) & right)
    )
    return choose(flags, routed | 1, routed & -2)


cdef int32_t partition_singly(
    uint32_t* entries, int32_t length, Routing routing, uint32_t* spill
) noexcept nogil:
    """`partition_list` for vectors of one lane, where its masks would triple the work."""
    cdef uint32_t owed = 0, routed, side  # owed has a bit for each side that is due a flag
    cdef Py_ssize_t n_spilled = 0, i
    for i in range(length):
        routed = routing.entries[<uint32_t>row_number(entries[i], routing.number_mask)]
        side = routed & 1
        owed |= 3 * (entries[i] & NEW_VALUE)
        routed += ((owed & (side + 1)) != 0) - side
        owed &= 2 - side
        entries[i - n_spilled] = spill[n_spilled] = routed
        n_spilled += side
    copy_entries(entries + length - n_spilled, spill, n_spilled)
    return length - n_spilled


cdef inline int32_t partition_list(
    uint32_t* entries, int32_t length, Routing routing, uint32_t* spill
) noexcept nogil:
    """Turn a list into the left child's and then the right's. Return the first one's length."""
    if LANES == 1:
        return partition_singly(entries, length, routing, spill)
    cdef int32_t start = 0, n_left = 0, n_spilled = 0, n_right
    cdef Mask live = first_lanes(length), right, flags
    cdef Mask owed[2]
    cdef Ints upcoming = load(entries, live)
    cdef Ints upcoming_routed = route(upcoming, routing), routed
    owed[0] = owed[1] = 0
    while length - start > LANES:
        # Starting the next look-up first hides its latency, and halves the time of this loop.
        flags, routed = odd(upcoming), upcoming_routed
        start += LANES
        live = first_lanes(length - start)
        upcoming = load(entries + start, live)
        upcoming_routed = route(upcoming, routing)

        # A whole vector stored at n_left covers only entries that have been read.
        right = odd(routed)
        routed = flag_routed(routed, flags, right, owed)
        store(entries + n_left, pack(routed, right ^ ALL_LANES), ALL_LANES)
        store(spill + n_spilled, pack(routed, right), ALL_LANES)
        n_spilled += count_lanes(right)
        n_left = start - n_spilled

    right = odd(upcoming_routed) & live
    routed = flag_routed(upcoming_routed, odd(upcoming), right, owed)
    n_right = count_lanes(right)
    store(entries + n_left, pack(routed, right ^ live), live)
    n_left = length - n_spilled - n_right
    copy_entries(entries + n_left, spill, n_spilled)
    store(entries + n_left + n_spilled, pack(routed, right), first_lanes(n_right))
    return n_left

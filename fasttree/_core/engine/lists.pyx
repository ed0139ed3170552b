# A list holds a node's rows in the order of one column, as 32-bit entries:
#
#     | payload | the row's number within the node | 1 if a new value starts here |
#
# A cut before a flagged entry, or after the last, is a candidate split. The payload is a
# coarse copy of the row's target, in the bits that the row numbers leave free.
#
# Rows that share one extreme value are left out, as "the rest": the missing values if there
# are any, else the commoner of the lowest and the highest value. A column that is mostly
# zeros costs only its other rows.

cdef enum Rest:
    REST_MISSING
    REST_HIGHEST
    REST_LOWEST  # the list descends, so that the rest still lies past its end


cdef enum:
    NEW_VALUE = 1


cdef struct List:
    uint32_t* entries
    int32_t length
    int32_t column
    Rest rest
    int32_t rest_row  # a row of the table that holds the rest's value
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


cdef inline Mask inherit_flags(Mask flags, Mask kept, Mask* owed) noexcept nogil:
    """Pass each flag of a lane that is not kept on to the next lane that is.

    Adding a flag to the run of ones that marks such lanes carries it to the run's end.
    A carry out of the last lane is owed to the next vector.
    """
    cdef Mask skipped = kept ^ ALL_LANES
    cdef Mask carried = (flags & skipped) + skipped + owed[0]
    owed[0] = carried >> LANES
    return flags | carried


cdef inline Ints route(
    const uint32_t* source, Mask live, Routing routing, Mask* owed, Mask* to_right
) noexcept nogil:
    """Turn a vector of a parent's entries into its children's, and tell their sides."""
    cdef Ints entries = load(source, live)
    cdef Ints routed = look_up(
        routing.entries, routing.size, (entries >> 1) & spread(routing.number_mask)
    )
    cdef Mask flags = odd(entries)
    cdef Mask right = odd(routed) & live
    cdef Mask left = right ^ ALL_LANES
    flags = (
        (inherit_flags(flags, left, &owed[0]) & left)
        | (inherit_flags(flags, right, &owed[1]) & right)
    )
    to_right[0] = right
    return choose(flags, routed | 1, routed & -2)


cdef inline int32_t partition_list(
    uint32_t* entries, int32_t length, Routing routing, uint32_t* spill
) noexcept nogil:
    """Move the left child's entries before the right's, in order. Return their number."""
    cdef int32_t start = 0, n_left = 0, n_spilled = 0, n_right
    cdef Mask live, right
    cdef Mask owed[2]
    cdef Ints routed
    owed[0] = owed[1] = 0
    # n_left <= start, so a whole vector stored there covers only entries already read.
    while length - start > LANES:
        routed = route(entries + start, ALL_LANES, routing, owed, &right)
        store(entries + n_left, pack(routed, right ^ ALL_LANES), ALL_LANES)
        store(spill + n_spilled, pack(routed, right), ALL_LANES)
        n_spilled += count_lanes(right)
        start += LANES
        n_left = start - n_spilled

    # The last vector goes straight to its place, so a short list never spills.
    live = first_lanes(length - start)
    routed = route(entries + start, live, routing, owed, &right)
    n_right = count_lanes(right)
    store(entries + n_left, pack(routed, right ^ live), live)
    n_left = length - n_spilled - n_right
    if n_spilled:
        memcpy(entries + n_left, spill, n_spilled * sizeof(uint32_t))
    store(entries + n_left + n_spilled, pack(routed, right), first_lanes(n_right))
    return n_left

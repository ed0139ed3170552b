# A routing takes a row's entry in a node to its entry in a child, with the side as the low bit.
#
# It is a table of those entries, unless the children keep their parent's payloads. Then only the
# row's number changes, and that follows from a table of counts which is small enough for
# registers. It spares a gather, which is most of the time of a partition.
#
# Provides: WORD_ROWS, Routing, route, suits_counts, count_sides, route_by_counts
# Uses: simd/operations

cdef enum:
    WORD_ROWS = 16
    MIN_COUNTED_ROWS = 65  # for fewer, the plain table is quicker still


cdef struct Routing:
    const uint32_t* table  # by row number, or by word of rows
    int32_t size
    int32_t number_mask
    bint by_counts


cdef inline Ints route(Ints entries, Routing routing) noexcept nogil:
    return table_lookup(
        routing.table, routing.size, (entries >> 1) & broadcast(routing.number_mask)
    )


cdef inline bint suits_counts(int32_t n_rows) noexcept nogil:
    return LANES == WORD_ROWS and MIN_COUNTED_ROWS <= n_rows <= WORD_ROWS * REGISTER_TABLE_SIZE


cdef inline Routing count_sides(
    const uint8_t* side, int32_t count, int32_t number_mask, uint32_t* words
) noexcept nogil:
    """A word has a bit for each of its rows that goes right, under the count of earlier ones."""
    cdef int32_t n_words = (count + WORD_ROWS - 1) // WORD_ROWS, n_right = 0, i
    cdef Mask right
    for i in range(n_words):
        right = odd(load_bytes(side + i * WORD_ROWS))
        words[i] = n_right << WORD_ROWS | right
        n_right += count_lanes(right)
    return Routing(words, n_words, number_mask, True)


cdef inline Ints route_by_counts(Ints entries, Routing routing) noexcept nogil:
    cdef Ints numbers = (entries >> 1) & broadcast(routing.number_mask)
    cdef Ints words = table_lookup(routing.table, routing.size, numbers >> 4)
    cdef Ints so_far = words << ((~numbers & 15) | 16)  # the row's own bit is now the highest
    cdef Ints n_right = (words >> 16) + popcount_lanes(so_far)  # up to and with the row
    cdef Ints quantized = entries & broadcast(~(2 * routing.number_mask + 1))
    cdef Ints on_left = (entries & -2) - 2 * n_right
    return blend(negative(so_far), quantized + 2 * n_right - broadcast(1), on_left)

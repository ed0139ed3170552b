# A routing maps a row's entry in a node to its entry in a child, for the partition of sorted
# indexes. The lowest bit of a routed entry is the side: 0 for left, 1 for right.
#
# Usually a routing is a table of the new entries, by row number. Looking them up takes a gather
# instruction, which is most of the time of a partition. If the children keep their parent's
# quantized targets, only the row's number changes. That can be computed from counts of the rows
# that go right, and the table of counts is small enough to stay in registers.
#
# Provides: WORD_ROWS, Routing, route, suits_counts, count_sides, route_by_counts
# Uses: simd/operations

cdef enum:
    WORD_ROWS = 16  # rows for each word of a table of counts
    MIN_COUNTED_ROWS = 65  # with fewer rows, the table of entries is faster


cdef struct Routing:
    const uint32_t* table  # the new entry of each row, or the words from `count_sides`
    int32_t size  # items in the table
    int32_t number_mask  # for `row_number`
    bint by_counts  # the table holds counts


cdef inline Ints route(Ints entries, Routing routing) noexcept nogil:
    return table_lookup(
        routing.table, routing.size, (entries >> 1) & broadcast(routing.number_mask)
    )


cdef inline bint suits_counts(int32_t n_rows) noexcept nogil:
    """Return whether a node of this size is routed faster by counts than by entries."""
    return LANES == WORD_ROWS and MIN_COUNTED_ROWS <= n_rows <= WORD_ROWS * REGISTER_TABLE_SIZE


cdef inline Routing count_sides(
    const uint8_t* side, int32_t count, int32_t number_mask, uint32_t* words
) noexcept nogil:
    """Make a routing by counts, in `words`.

    The low half of a word has a bit for each of its rows that goes right. The high half counts the
    rows of earlier words that go right.
    """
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
    # The row's own bit becomes the highest.
    cdef Ints so_far = <Ints>(<UInts>words << <UInts>((~numbers & 15) | 16))
    cdef Ints n_right = (words >> 16) + popcount_lanes(so_far)  # up to and including the row
    cdef Ints quantized = entries & broadcast(~(2 * routing.number_mask + 1))
    cdef Ints on_left = (entries & -2) - 2 * n_right
    return blend(negative(so_far), quantized + 2 * n_right - broadcast(1), on_left)

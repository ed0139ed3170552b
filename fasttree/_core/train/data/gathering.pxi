# The forms of a table from which a node gathers just the columns that it tries. Trees only read
# them. The dense ones are row-major, so that the rows under a node soon fit in cache.
#
# Provides: NO_RANK, Ranks, four_bytes, rank_in, ranks_in, make_ranks, ranks_of_bins,
#     describe_ranks, SparseIndexes
# Uses: simd/operations, util/numbers, util/memory, data/table, data/sorted_index

cdef enum:
    NO_RANK = -1
    RANKED_VALUES = 1 << 22  # moved from lists to rows at a time


cdef struct Ranks:
    # A column as the place of each row's value along its list, in as few bits as hold that.
    const uint8_t* first  # little-endian
    Py_ssize_t stride
    int32_t shift, mask  # of its bits within the four bytes from the first
    int32_t count  # 0 if the column is constant or nominal
    int32_t omitted_rank  # the last, or NO_RANK if the list has every row
    Omitted omitted
    int32_t omitted_row


cdef inline uint32_t four_bytes(const uint8_t* at) noexcept nogil:
    """Compilers make this one load."""
    return at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24


cdef inline int32_t rank_in(const Ranks* ranks, uint32_t word) noexcept nogil:
    return word >> ranks.shift & ranks.mask


cdef inline Ints ranks_in(const Ranks* ranks, const uint32_t* words) noexcept nogil:
    return load(words, ALL_LANES) >> broadcast(ranks.shift) & broadcast(ranks.mask)


cdef Ranks* make_ranks(
    const SortedIndex* indexes, int32_t n_indexes, Table table, Arena memory
) except NULL:
    cdef Ranks* by_column = <Ranks*>memory.take(table.n_columns, sizeof(Ranks))
    cdef Py_ssize_t n_bits = 0, i
    cdef Ranks* ranks
    memset(by_column, 0, table.n_columns * sizeof(Ranks))
    for i in range(n_indexes):
        ranks = &by_column[indexes[i].column]
        describe_ranks(ranks, &indexes[i], table.n_rows)
        if n_bits % 8 + bit_length(ranks.mask) > 31:
            n_bits += 8 - n_bits % 8
        ranks.stride, ranks.shift = n_bits // 8, n_bits % 8  # its offset, until the stride is known
        n_bits += bit_length(ranks.mask)
    cdef Py_ssize_t stride = (n_bits + 7) // 8
    cdef uint8_t* rows = <uint8_t*>memory.take(table.n_rows * stride, 1)
    memset(rows, 0, table.n_rows * stride + sizeof(uint32_t))
    for i in range(n_indexes):
        ranks = &by_column[indexes[i].column]
        ranks.first, ranks.stride = rows + ranks.stride, stride

    cdef Arena scratch = Arena()
    cdef Py_ssize_t width = max(1, min(n_indexes // 4, RANKED_VALUES // table.n_rows))
    cdef uint32_t* by_row = <uint32_t*>scratch.take(width * table.n_rows, sizeof(uint32_t))
    for i in range(0, n_indexes, width):
        PyErr_CheckSignals()
        with nogil:
            write_ranks(indexes + i, min(width, n_indexes - i), table.n_rows, by_column, by_row)
    return by_column


cdef Ranks* ranks_of_bins(Table table, Arena memory) except NULL:
    """The codes of a binned table are ranks as they stand."""
    cdef Ranks* by_column = <Ranks*>memory.take(table.n_columns, sizeof(Ranks))
    cdef const BinMapper* bins
    cdef Py_ssize_t column
    memset(by_column, 0, table.n_columns * sizeof(Ranks))
    for column in range(table.n_columns):
        bins = table.sources[column].bins
        if bins != NULL:
            by_column[column] = Ranks(
                bins.codes, bins.stride, 0, 255, bins.count + bins.has_missing,
                bins.count if bins.has_missing else NO_RANK,
                OMITS_MISSING if bins.has_missing else OMITS_HIGHEST, NO_ROW,
            )
    return by_column


cdef void describe_ranks(
    Ranks* ranks, const SortedIndex* sorted_index, int32_t n_rows
) noexcept nogil:
    cdef int32_t n_values = 0, i
    for i in range(sorted_index.length):
        n_values += sorted_index.entries[i] & NEW_VALUE
    ranks.count = n_values + (sorted_index.length < n_rows)
    ranks.omitted_rank = n_values if sorted_index.length < n_rows else NO_RANK
    ranks.omitted, ranks.omitted_row = sorted_index.omitted, sorted_index.omitted_row
    ranks.mask = (1 << bit_length(ranks.count - 1)) - 1


cdef void write_ranks(
    const SortedIndex* indexes, int32_t n_indexes, int32_t n_rows, const Ranks* by_column,
    uint32_t* by_row,
) noexcept nogil:
    """Spell some lists out by row, and then move them into the rows a block at a time."""
    cdef Py_ssize_t start = 0, n, i, byte
    cdef uint32_t* column
    cdef uint8_t* target
    cdef uint32_t rank
    cdef Ranks ranks
    for n in range(n_indexes):
        column, rank = by_row + n * n_rows, by_column[indexes[n].column].omitted_rank
        for i in range(n_rows):
            column[i] = rank
        rank = NO_RANK
        for i in range(indexes[n].length):
            rank += indexes[n].entries[i] & NEW_VALUE
            column[indexes[n].entries[i] >> 1] = rank
    while start < n_rows:
        for n in range(n_indexes):
            column, ranks = by_row + n * n_rows, by_column[indexes[n].column]
            for byte in range((ranks.shift + bit_length(ranks.mask) + 7) // 8):
                target = <uint8_t*>ranks.first + byte
                for i in range(start, min(start + BLOCK_ROWS, n_rows)):
                    target[i * ranks.stride] |= <uint8_t>(column[i] << ranks.shift >> 8 * byte)
        start += BLOCK_ROWS


cdef struct SparseIndexes:
    # The lists of a sparse table, which stay as they are.
    const SortedIndex* indexes
    int32_t* firsts  # by column, and one more: the first of its lists

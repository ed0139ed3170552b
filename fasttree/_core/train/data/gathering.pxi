# Encodings of a table for nodes that try only a few of its columns, as in a random forest. Such a
# node gathers its rows' items of those columns, which costs less than partitioning every column at
# every split.
#
# Trees only read these encodings, so they can share them. Ranks are stored row-major, so that the
# rows under a node soon fit in the cache.
#
# Provides: NO_RANK, Ranks, four_bytes, rank_in, ranks_in, make_ranks, ranks_of_bins,
#     describe_ranks, SparseIndexes
# Uses: simd/operations, util/numbers, util/memory, util/sorting, data/table, data/sorted_index

cdef enum:
    NO_RANK = -1
    RANKED_VALUES = 1 << 22  # ranks that are transposed at a time


cdef struct Ranks:
    # One column as the rank of each row's value: its position among the distinct values, in the
    # order of the column's sorted index. The ranks of a row are packed in as few bits as hold them.
    const uint8_t* first  # the first byte of row 0's rank, which is little-endian
    Py_ssize_t stride  # bytes from one row to the next
    int32_t shift, mask  # a rank is (four_bytes(its first byte) >> shift) & mask
    int32_t count  # the number of ranks; 0 if the column is constant or categorical
    # The rank of the omitted rows, which is the last; NO_RANK if none is omitted.
    int32_t omitted_rank
    Omitted omitted
    int32_t omitted_row


cdef inline uint32_t four_bytes(const uint8_t* at) noexcept nogil:
    """Read an unaligned little-endian word. Compilers turn this into one load."""
    return at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24


cdef inline int32_t rank_in(const Ranks* ranks, uint32_t word) noexcept nogil:
    """Extract a column's rank from the `four_bytes` of a row."""
    return word >> ranks.shift & ranks.mask


cdef inline Ints ranks_in(const Ranks* ranks, const uint32_t* words) noexcept nogil:
    """`rank_in` for a vector of words."""
    return load(words, ALL_LANES) >> broadcast(ranks.shift) & broadcast(ranks.mask)


cdef Ranks* make_ranks(
    const SortedIndex* indexes, int32_t n_indexes, Table table, Arena memory
) except NULL:
    """Convert the sorted indexes of a table to ranks. Return a `Ranks` for each column."""
    cdef Ranks* by_column = <Ranks*>memory.take(table.n_columns, sizeof(Ranks))
    cdef Py_ssize_t n_bits = 0, i
    cdef Ranks* ranks
    memset(by_column, 0, table.n_columns * sizeof(Ranks))
    for i in range(n_indexes):
        ranks = &by_column[indexes[i].column]
        describe_ranks(ranks, &indexes[i], table.n_rows)
        if n_bits % 8 + bit_length(ranks.mask) > 31:
            n_bits += 8 - n_bits % 8
        # `stride` holds the column's offset in a row until the size of a row is known.
        ranks.stride, ranks.shift = n_bits // 8, n_bits % 8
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
    """Return a `Ranks` for each column of a binned table, whose codes serve as the ranks."""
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
    """Set the fields of `ranks` that do not depend on where the ranks are stored."""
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
    """Write the ranks of some columns to `by_row`, then pack them a block of rows at a time."""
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
    # The sorted indexes of a sparse table. Nodes pick their rows out of them, and never change
    # them.
    const SortedIndex* indexes
    int32_t* firsts  # column c has the indexes from firsts[c] up to firsts[c + 1]

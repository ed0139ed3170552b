# Building the sorted index of a column that has too many distinct values for byte codes.
#
# Each row becomes a 64-bit word: its key, with the lowest bits replaced by the row's number.
# NumPy's vectorised sort orders the words, which is faster than an argsort. Keys that differ only
# in the replaced bits then look equal. These false ties are found and sorted again.
#
# Provides: SHORT_RUN, TieRange, make_words, sort_rows, write_entries, find_false_ties,
#     order_entries, finish_index, sort_sparse_column
# Uses: simd/operations, util/numbers, data/table, data/sorted_index, data/byte_codes

cdef enum:
    SHORT_RUN = 24  # up to this many words are sorted by insertion, and more by NumPy


ctypedef fused Word:
    uint32_t
    uint64_t


cdef struct TieRange:
    int32_t first, end


cdef bint make_words(const uint64_t* keys, int32_t count, uint64_t* words) noexcept nogil:
    """Write a word for each key. Return whether the words keep all the bits of every key."""
    cdef uint64_t number_mask = (<uint64_t>1 << bit_length(count)) - 1, lost = 0
    cdef int32_t i
    for i in range(count):
        words[i] = (keys[i] & ~number_mask) | <uint64_t>i
        lost |= 0 if keys[i] == MISSING_KEY else keys[i]
    return (lost & number_mask) == 0


cdef int sort_rows(uint64_t* words, Py_ssize_t n_rows, Py_ssize_t length) except -1 with gil:
    """Sort each row of a matrix. NumPy releases the GIL while it sorts."""
    cdef cnp.npy_intp shape[2]
    shape[:] = [n_rows, length]
    cnp.PyArray_SimpleNewFromData(2, shape, cnp.NPY_UINT64, words).sort()
    return 0


cdef int sort_words(uint64_t* words, int32_t count) except -1 nogil:
    cdef uint64_t word
    cdef int32_t i, position
    if count > SHORT_RUN:
        return sort_rows(words, 1, count)
    for i in range(1, count):
        word = words[i]
        position = i
        while position and words[position - 1] > word:
            words[position] = words[position - 1]
            position -= 1
        words[position] = word
    return 0


cdef inline void write_entries(
    const Word* words, int32_t count, int number_bits, uint32_t* entries
) noexcept nogil:
    """Turn sorted words into entries, and flag each whose key differs from the one before."""
    cdef Word number_mask = (<Word>1 << number_bits) - 1
    cdef int32_t i
    entries[0] = <uint32_t>(words[0] & number_mask) << 1 | NEW_VALUE
    for i in range(1, count):
        entries[i] = (
            <uint32_t>(words[i] & number_mask) << 1 | ((words[i] ^ words[i - 1]) > number_mask)
        )


cdef inline bint find_false_ties(
    const uint64_t* keys, const uint32_t* entries, int32_t count, TieRange* ties
) noexcept nogil:
    """Advance `ties` to the next run of entries that are marked as equal but whose keys differ.

    Return False if there is none.
    """
    cdef int32_t start = ties.end, position
    cdef Mask live, repeats
    while start < count:
        live = first_lanes(count - start)
        repeats = live & ~odd(load(entries + start, live))
        while repeats:
            position = start + first_lane(repeats)
            repeats &= repeats - 1
            if keys[entries[position] >> 1] != keys[entries[position - 1] >> 1]:
                ties.first = ties.end = position
                while not entries[ties.first] & NEW_VALUE:
                    ties.first -= 1
                while ties.end < count and not entries[ties.end] & NEW_VALUE:
                    ties.end += 1
                return True
        start += LANES
    return False


cdef int sort_false_ties(
    const uint64_t* keys, int32_t count, int number_bits, uint64_t* words, uint32_t* entries
) except -1 nogil:
    """Sort each run of false ties by the bits of its keys that the words left out."""
    cdef uint64_t number_mask = (<uint64_t>1 << number_bits) - 1, number
    cdef TieRange ties = TieRange(0, 0)
    cdef int32_t i
    while find_false_ties(keys, entries, count, &ties):
        for i in range(ties.first, ties.end):
            number = entries[i] >> 1
            words[i - ties.first] = (keys[number] & number_mask) << number_bits | number
        sort_words(words, ties.end - ties.first)
        write_entries(words, ties.end - ties.first, number_bits, entries + ties.first)
    return 0


cdef inline int order_entries(
    const uint64_t* keys, int32_t count, uint64_t* words, bint whole_keys, uint32_t* entries
) except -1 nogil:
    """Turn sorted words into entries in exact order. `whole_keys` comes from `make_words`."""
    write_entries(words, count, bit_length(count), entries)
    if not whole_keys:
        sort_false_ties(keys, count, bit_length(count), words, entries)
    return 0


cdef void finish_index(
    SortedIndex* sorted_index, const uint64_t* keys, int32_t count
) noexcept nogil:
    """Choose the omitted rows of an index that has all its entries in ascending order."""
    cdef uint32_t* entries = sorted_index.entries
    cdef int32_t n_lowest = 1, n_highest = 1
    while n_lowest < count and not entries[n_lowest] & NEW_VALUE:
        n_lowest += 1
    while not entries[count - n_highest] & NEW_VALUE:
        n_highest += 1
    sorted_index.omitted = choose_omitted(
        keys[entries[count - 1] >> 1] == MISSING_KEY, n_lowest, n_highest
    )
    if sorted_index.omitted == OMITS_LOWEST:
        reverse_entries(entries, count)
    sorted_index.length = count - (n_lowest if sorted_index.omitted == OMITS_LOWEST else n_highest)
    sorted_index.omitted_row = entries[count - 1] >> 1
    if sorted_index.omitted != OMITS_MISSING and count - sorted_index.length <= count // 64:
        sorted_index.length = count  # omitting so few rows costs more than it saves


cdef void reverse_entries(uint32_t* entries, int32_t count) noexcept nogil:
    cdef int32_t i
    # In reverse order, an entry starts a new value if the entry after it did before.
    for i in range(count - 1):
        entries[i] = (entries[i] & ~1u) | (entries[i + 1] & NEW_VALUE)
    entries[count - 1] |= NEW_VALUE
    for i in range(count // 2):
        entries[i], entries[count - 1 - i] = entries[count - 1 - i], entries[i]


cdef int sort_sparse_column(
    const ColumnView* source, int32_t column, uint32_t* entries, uint64_t* scratch,
    SortedIndex* indexes,
) except -1 nogil:
    """Make the sorted indexes of a sparse column, and return how many there are: 0, 1 or 2."""
    cdef int32_t count = source.n_stored, n_negative = 0, n_positive = 0, n_indexes = 0, i
    cdef uint64_t* keys = scratch
    cdef uint64_t* words = scratch + count
    if count == 0:
        return 0
    make_keys(<const double*>source.data, count, keys)
    cdef bint whole_keys = make_words(keys, count, words)
    sort_words(words, count)
    order_entries(keys, count, words, whole_keys, entries)
    for i in range(count):
        n_negative += keys[i] < ZERO_KEY
        n_positive += keys[i] > ZERO_KEY
        entries[i] = <uint32_t>source.stored_rows[entries[i] >> 1] << 1 | (entries[i] & NEW_VALUE)
    if n_negative:
        indexes[0] = SortedIndex(entries, n_negative, column, OMITS_HIGHEST, NO_ROW, 0)
        n_indexes += 1
    if n_positive:
        entries += count - n_positive
        reverse_entries(entries, n_positive)
        indexes[n_indexes] = SortedIndex(entries, n_positive, column, OMITS_LOWEST, NO_ROW, 0)
        n_indexes += 1
    return n_indexes

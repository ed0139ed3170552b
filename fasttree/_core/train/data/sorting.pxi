# Building the sorted index of a column from its values.
#
# Provides: number_entries, move_missing_last, sort_index, sort_sparse_column
# Uses: util/sorting, data/table, data/sorted_index


cdef inline void number_entries(uint32_t* entries, int32_t count) noexcept nogil:
    """Write the entries of rows 0, 1, 2, ..., with no quantized targets."""
    cdef int32_t i
    for i in range(count):
        entries[i] = <uint32_t>i << 1


cdef inline int32_t move_missing_last(
    double* values, uint32_t* entries, int32_t count
) noexcept nogil:
    """Keep the rows that have a value and one that has none, in that order. Return the former."""
    cdef int32_t n_known = 0, i
    cdef uint32_t missing = 0
    cdef bint is_known
    for i in range(count):
        n_known += values[i] == values[i]
    if n_known == count:
        return count
    n_known = 0
    for i in range(count):
        is_known = values[i] == values[i]
        missing = missing if is_known else entries[i]
        values[n_known], entries[n_known] = values[i], entries[i]
        n_known += is_known
    entries[n_known] = missing
    return n_known


cdef void sort_index(
    SortedIndex* sorted_index, double* values, int32_t count, int32_t number_mask, SortScratch spare
) noexcept nogil:
    """Sort an index that has an entry for each of `count` values, and choose the rows to omit.

    The index's `omitted_row` is set to a row number. This destroys `values`.
    """
    cdef uint32_t* entries = sorted_index.entries
    cdef int32_t n_known = move_missing_last(values, entries, count), n_lowest = 1, n_highest = 1
    sort_entries(values, entries, n_known, spare)
    if n_known < count:
        sorted_index.omitted, sorted_index.length = OMITS_MISSING, n_known
        sorted_index.omitted_row = row_number(entries[n_known], number_mask)
        return
    while n_lowest < count and not entries[n_lowest] & NEW_VALUE:
        n_lowest += 1
    while not entries[count - n_highest] & NEW_VALUE:
        n_highest += 1
    sorted_index.omitted, sorted_index.length = OMITS_HIGHEST, count
    if max(n_lowest, n_highest) > min(count // 64 + 1, count - 1):  # else omitting saves too little
        sorted_index.omitted = choose_omitted(0, n_lowest, n_highest)
        sorted_index.length -= max(n_lowest, n_highest)
    if sorted_index.omitted == OMITS_LOWEST:
        reverse_entries(entries, count)
    sorted_index.omitted_row = row_number(entries[count - 1], number_mask)


cdef void reverse_entries(uint32_t* entries, int32_t count) noexcept nogil:
    cdef int32_t i
    # In reverse order, an entry starts a new value if the entry after it did before.
    for i in range(count - 1):
        entries[i] = (entries[i] & ~1u) | (entries[i + 1] & NEW_VALUE)
    entries[count - 1] |= NEW_VALUE
    for i in range(count // 2):
        entries[i], entries[count - 1 - i] = entries[count - 1 - i], entries[i]


cdef int sort_sparse_column(
    const ColumnView* source, int32_t column, uint32_t* entries, double* values, SortScratch spare,
    SortedIndex* indexes,
) noexcept nogil:
    """Make the sorted indexes of a sparse column, and return how many there are: 0, 1 or 2."""
    cdef int32_t count = source.n_stored, n_negative = 0, n_positive = 0, n_indexes = 0, i
    read_stored(source, values)
    for i in range(count):
        if source.bins != NULL:
            values[i] = source.bins.codes[i] - source.bins.zero_code
        n_negative += values[i] < 0
        n_positive += values[i] > 0
        entries[i] = <uint32_t>source.stored_rows[i] << 1
    sort_entries(values, entries, count, spare)
    if n_negative:
        indexes[0] = SortedIndex(entries, n_negative, column, OMITS_HIGHEST, NO_ROW, 0)
        n_indexes += 1
    if n_positive:
        entries += count - n_positive
        reverse_entries(entries, n_positive)
        indexes[n_indexes] = SortedIndex(entries, n_positive, column, OMITS_LOWEST, NO_ROW, 0)
        n_indexes += 1
    return n_indexes

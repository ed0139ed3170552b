# Encoding a column of at most 256 distinct values as one byte for each row, for the histogram
# search. The codes are in the order of the values, and a missing value has the highest code.
#
# This file also defines keys, in which the edges of bins are chosen. A key is a 64-bit integer that
# orders as its float64 value does.
#
# Provides: N_BYTE_CODES, NO_CODE, ZERO_KEY, MISSING_KEY, HistogramColumn, binned_column, ByteCheck,
#     Extremes, code_bytes, holds_bytes, make_keys, value_of_key, code_distinct_values,
#     find_extremes, sort_codes, close_gaps
# Uses: simd/operations, util/numbers, util/counting_sort, util/sorting, data/sorted_index

cdef enum:
    N_BYTE_CODES = 256
    FEW_CODES = 32  # below this, `close_gaps` searches for each code instead of marking each row
    MARKED_ROWS = 1024  # rows that `close_gaps` marks between its counts of the codes
    NO_CODE = -1
    HASH_BITS = 11
    DISTINCT_RUN = 64  # hashing gives up on a column whose first 64 values all differ

cdef uint64_t ZERO_KEY = 0x8000000000000000ULL
cdef uint64_t MISSING_KEY = 0xFFFFFFFFFFFFFFFFULL


cdef struct HistogramColumn:
    # A column that is searched by histogram.
    int32_t column
    int32_t first_bin  # where its bins start in the histogram of all columns
    int n_bins
    int missing_code  # NO_CODE if no value is missing
    bint is_categorical  # its bins are its categories
    int32_t byte  # which byte of a row's codes holds this column's
    int n_shared  # the number of codes of that byte if it is a bundle of columns, else 0
    uint8_t* own_codes  # the column's code for each code of its bundle
    # By code, whether the bin may hold several values. NULL unless the column is coarse.
    const uint8_t* is_mixed
    int bin_size  # in stats: 2 for a coarse column in regression, and otherwise 1


cdef inline HistogramColumn binned_column(
    int32_t column, int32_t first_bin, int n_known, bint has_missing, bint is_categorical
) noexcept nogil:
    """Describe a column of a binned table, in which each column has its own byte of a row."""
    return HistogramColumn(
        column=column, first_bin=first_bin, n_bins=n_known + has_missing,
        missing_code=n_known if has_missing else NO_CODE, is_categorical=is_categorical,
        byte=column, n_shared=0, own_codes=NULL, is_mixed=NULL, bin_size=1,
    )


cdef struct ByteCheck:
    # What has been seen of a column whose values may serve as their own codes, because all are
    # missing or integers from 0 to 255. Threads share the flags without a lock, which is safe
    # because a flag is only ever set.
    bint other_value  # a value is neither missing nor such an integer
    bint missing
    bint top_value  # a value is 255, which leaves no code for a missing value


cdef struct Extremes:
    # The lowest and highest code of a column, and which rows a sorted index of it would omit.
    int lowest
    int highest
    Omitted omitted
    int omitted_code
    int32_t n_indexed  # the rows that are not omitted


cdef inline void code_bytes(
    const double* values, int32_t count, uint8_t* codes, ByteCheck* check
) noexcept nogil:
    """Write values as their own codes, and note in `check` any value for which that fails."""
    cdef int64_t other_value = 0, missing = 0, top_value = 0, remainders = 0, bits = 0, code
    cdef int64_t is_missing
    cdef int32_t i
    if not check.missing:  # a quicker loop, for values that are all their own codes
        for i in range(count):
            code = round_to_int(values[i])
            remainders |= to_bits(values[i] + ROUNDER - ROUNDER - values[i])
            bits |= code
            codes[i] = <uint8_t>code
        if remainders == 0 and 0 <= bits <= 255:
            if bits == 255 and memchr(codes, 255, <uint32_t>count) != NULL:
                check.top_value = True
            return
    for i in range(count):
        is_missing = values[i] != values[i]
        code = round_to_int(values[i]) & 255
        other_value |= (<double><int32_t>code != values[i]) & (is_missing ^ 1)
        missing |= is_missing
        top_value |= values[i] == 255
        codes[i] = <uint8_t>(code | -is_missing)
    if other_value:
        check.other_value = True
    if missing:
        check.missing = True
    if top_value:
        check.top_value = True


cdef inline bint holds_bytes(const ByteCheck* check) noexcept nogil:
    """Return whether the values seen so far can serve as their own codes."""
    return not (check.other_value or (check.missing and check.top_value))


cdef inline void make_keys(const double* values, int32_t count, uint64_t* keys) noexcept nogil:
    """Write integers that order as the values do. -0 equals 0, and every NaN comes last."""
    cdef int32_t i
    for i in range(count):
        keys[i] = ZERO_KEY + <uint64_t>signed_key(values[i], 0)
        keys[i] |= MISSING_KEY if values[i] != values[i] else 0


cdef inline double value_of_key(uint64_t key) noexcept nogil:
    cdef int64_t size = <int64_t>(key - ZERO_KEY)
    return from_bits(<int64_t>ZERO_KEY - size if size < 0 else size)


cdef bint code_distinct_values(
    const double* values, int32_t count, uint8_t* codes, int* missing_code
) noexcept nogil:
    """Code each row by its rank among the distinct values. Return False if there are too many."""
    cdef uint64_t keys[DISTINCT_RUN]
    cdef uint64_t distinct[N_BYTE_CODES + 1]  # in order of first appearance, from index 1
    cdef uint16_t slots[1 << HASH_BITS]
    cdef uint8_t rank[N_BYTE_CODES]
    cdef int n_distinct = 0, item, other, below
    cdef uint64_t key, slot
    cdef int32_t i
    memset(slots, 0, sizeof(slots))
    distinct[0] = 0  # no value has this key, so an empty slot never matches
    for i in range(count):
        if i % DISTINCT_RUN == 0:
            make_keys(values + i, min(DISTINCT_RUN, count - i), keys)
        key = keys[i % DISTINCT_RUN]
        slot = ((key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL) >> (64 - HASH_BITS)
        while distinct[slots[slot]] != key:
            if slots[slot]:
                slot = (slot + 1) % (1 << HASH_BITS)
            elif n_distinct == N_BYTE_CODES or n_distinct == i == DISTINCT_RUN:
                return False
            else:
                n_distinct += 1
                distinct[n_distinct] = key
                slots[slot] = n_distinct
        codes[i] = slots[slot] - 1

    missing_code[0] = NO_CODE
    for item in range(1, n_distinct + 1):
        below = 0
        for other in range(1, n_distinct + 1):
            below += distinct[other] < distinct[item]
        rank[item - 1] = below
        if distinct[item] == MISSING_KEY:
            missing_code[0] = below
    for i in range(count):
        codes[i] = rank[codes[i]]
    return True


cdef inline int32_t find_code(const uint8_t* codes, uint32_t count, int code) noexcept nogil:
    """Return the first position of a code that is known to occur."""
    return <const uint8_t*>memchr(codes, code, count) - codes


cdef Extremes find_extremes(const uint8_t* codes, int32_t count, int missing_code) noexcept nogil:
    cdef uint8_t lowest = 255, highest = 0
    cdef int32_t n_lowest = 0, n_highest = 0, i
    cdef Extremes found
    for i in range(count):
        lowest = min(lowest, codes[i])
        highest = max(highest, codes[i])
    for i in range(count):
        n_lowest += codes[i] == lowest
        n_highest += codes[i] == highest
    found.lowest = lowest
    found.highest = highest
    found.omitted = choose_omitted(highest == missing_code, n_lowest, n_highest)
    found.omitted_code = lowest if found.omitted == OMITS_LOWEST else highest
    found.n_indexed = count - (n_lowest if found.omitted == OMITS_LOWEST else n_highest)
    return found


cdef void sort_codes(
    SortedIndex* sorted_index,
    const uint8_t* codes,
    int32_t count,
    Extremes extremes,
    const uint32_t* row_entries,
    uint32_t* scratch,
) noexcept nogil:
    """Fill a sorted index from byte codes, by counting sort.

    The entry of row i is row_entries[i], or just the row's number if `row_entries` is NULL. The
    index's `omitted_row` is set to a position in `codes`. `scratch` needs two items a row.
    """
    cdef uint32_t ends[N_BYTE_CODES]
    cdef uint32_t* keys = scratch
    cdef uint32_t* unsorted = scratch + count + LANES
    cdef bint descends = extremes.omitted == OMITS_LOWEST
    cdef int32_t start = 0, length = 0, n_keys = extremes.highest - extremes.lowest, key
    cdef Ints some, entries
    cdef Mask kept
    while start < count:
        some = load_bytes(codes + start)
        kept = first_lanes(count - start) & ~equal(some, extremes.omitted_code)
        some = broadcast(extremes.highest) - some if descends else some - broadcast(extremes.lowest)
        entries = (lane_indices() + broadcast(start)) << broadcast(1)
        if row_entries != NULL:
            entries = load(row_entries + start, ALL_LANES) & broadcast(~NEW_VALUE)
        store(keys + length, compress(some, kept), ALL_LANES)
        store(unsorted + length, compress(entries, kept), ALL_LANES)
        length += count_lanes(kept)
        start += LANES
    sorted_index.length = length
    sorted_index.omitted = extremes.omitted
    sorted_index.omitted_row = find_code(codes, count, extremes.omitted_code)
    counting_sort(
        keys, Items(unsorted, NULL), length, ends, n_keys, Items(sorted_index.entries, NULL)
    )
    start = key = 0
    while start < length:
        sorted_index.entries[start] |= NEW_VALUE
        start, key = ends[key], key + 1


cdef int close_gaps(uint8_t* codes, int32_t count, int highest, bint has_missing) noexcept nogil:
    """Renumber the codes from 0 so that few are unused. Return one more than the new highest."""
    cdef uint8_t used[N_BYTE_CODES]
    cdef uint8_t rank[N_BYTE_CODES]
    cdef uint8_t n_known = 0
    cdef int n_used = 0, code
    cdef int32_t start = 0, i
    if has_missing:  # its code may be far above the others
        for i in range(count):
            n_known = max(n_known, <uint8_t>((codes[i] + 1) * (codes[i] != highest)))
        for i in range(count):
            codes[i] = min(codes[i], n_known)
        highest = n_known
    for code in range(highest + 1):
        # A common code is found at once, and memchr rules out an absent one quickly.
        used[code] = highest < FEW_CODES and memchr(codes, code, <uint32_t>count) != NULL
    while True:
        for i in range(start, start if highest < FEW_CODES else min(start + MARKED_ROWS, count)):
            used[codes[i]] = True
        start += MARKED_ROWS
        n_used = 0
        for code in range(highest + 1):
            n_used += used[code]
        if 3 * n_used > 2 * highest + 1:
            return highest + 1
        if start >= count or highest < FEW_CODES:
            break
    n_used = 0
    for code in range(highest + 1):
        rank[code] = n_used
        n_used += used[code]
    for i in range(count):
        codes[i] = rank[codes[i]]
    return n_used

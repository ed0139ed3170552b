# Sorting rows by a float64 value each.
#
# A value's bits, read as an integer, are a key that orders as the value does. Each row becomes a
# 32-bit word of its key's leading bits above its position, and a sorting network sorts the words.
# Many rows are first put in buckets by the very first bits. Rows whose words tie are then ordered
# by their values, if there are few, or else sorted again by the bits that follow. So any spread of
# values takes a bounded number of passes.
#
# The rows are given as entries: 32-bit items whose lowest bit the sort sets if a new value starts
# there. Their other bits are the caller's.
#
# Provides: NEW_VALUE, SortScratch, SORT_SCRATCH_BYTES, sort_scratch, signed_key, sort_entries
# Uses: simd/operations, util/numbers, util/counting_sort, util/sorting_network

cdef enum:
    NEW_VALUE = 1
    MAX_NETWORK_ROWS = 2048
    MAX_BUCKET_BITS = 11
    MAX_INSERTED_ROWS = 6
    PART_BITS = 9
    MAX_WORD_ROWS = 1 << 17  # more would leave a word too few bits of the key


cdef extern from *:
    # MAX_NETWORK_ROWS and PADDING, in vectors. Cython cannot size an array by LANES.
    enum: MAX_NETWORK_VECTORS "((2048 + 64) / LANES)"


cdef struct SortScratch:
    # Each array has room for as many rows as are sorted. PADDING more words may be read.
    double* values
    uint32_t* entries
    uint32_t* words


cdef enum:
    SORT_SCRATCH_BYTES = 16  # for each row


cdef inline SortScratch sort_scratch(void* memory, Py_ssize_t count) noexcept nogil:
    cdef uint32_t* entries = <uint32_t*>(<double*>memory + count)
    return SortScratch(<double*>memory, entries, entries + count)


cdef struct KeyRange:
    # No value but 0 has a magnitude up to `gap`, so keys leave those bit patterns out. They are
    # most of the patterns between a negative and a positive value.
    int64_t gap
    int64_t lowest
    int n_bits  # that the highest key needs; 0 if all values are equal


cdef inline int64_t signed_key(double value, int64_t gap) noexcept nogil:
    cdef int64_t size = max(magnitude_bits(value) - gap, 0)
    cdef int64_t sign = -<int64_t>(<uint64_t>to_bits(value) >> 63)
    return (size ^ sign) - sign


cdef inline uint64_t key_in(KeyRange keys, double value) noexcept nogil:
    return <uint64_t>signed_key(value, keys.gap) - <uint64_t>keys.lowest


cdef inline KeyRange find_key_range(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double lowest = INFINITY, highest = -INFINITY, least = INFINITY
    cdef Doubles lows = broadcast_double(lowest), highs = broadcast_double(highest), leasts = lows
    cdef Doubles zero = broadcast_double(0), some, sizes
    cdef double lanes[3][MAX_WIDE_LANES]
    cdef Py_ssize_t start = 0, i
    cdef KeyRange keys
    while WIDE_LANES > 1 and count - start >= WIDE_LANES:
        some = load_doubles(values + start)
        sizes = max_skip_nan(some, zero - some)
        lows, highs = min_skip_nan(some, lows), max_skip_nan(some, highs)
        leasts = min_skip_nan(mask_as_nan(sizes, less_equal(sizes, zero)), leasts)
        start += WIDE_LANES
    store_doubles(lanes[0], lows)
    store_doubles(lanes[1], highs)
    store_doubles(lanes[2], leasts)
    for i in range(WIDE_LANES):
        lowest, highest = min(lowest, lanes[0][i]), max(highest, lanes[1][i])
        least = min(least, lanes[2][i])
    for i in range(start, count):
        lowest, highest = min(lowest, values[i]), max(highest, values[i])
        least = min(least, fabs(values[i]) if values[i] != 0 else INFINITY)
    keys.gap = (to_bits(least) - 1) & -(1LL << 44)  # whole numbers keep their trailing zeros
    keys.lowest = signed_key(lowest, keys.gap)
    keys.n_bits = bit_length(key_in(keys, highest))
    return keys


cdef inline Py_ssize_t bucket_rows() noexcept nogil:
    """Return about how many rows a bucket has on average. The fullest have several times more."""
    return 128 if LANES == 1 else 32


cdef struct WordSort:
    # One round of sorting, by the leading bits of the keys.
    const double* values  # by position
    const uint32_t* entries  # by position
    uint32_t position_mask  # the low bits of a word
    bint is_lossless  # no key has other bits than its leading ones
    bint has_long_ties


cdef inline void insertion_sort(double* values, uint32_t* entries, Py_ssize_t count) noexcept nogil:
    """`sort_entries` for a few."""
    cdef Py_ssize_t place, i
    cdef uint32_t entry
    cdef double value
    for i in range(1, count):
        value, entry, place = values[i], entries[i], i
        while place and values[place - 1] > value:
            values[place], entries[place] = values[place - 1], entries[place - 1]
            place -= 1
        values[place], entries[place] = value, entry
    for i in range(count):
        entries[i] = entries[i] & ~1u | (i == 0 or values[i] != values[i - 1])


cdef inline Py_ssize_t next_tie(
    const uint32_t* entries, Py_ssize_t start, Py_ssize_t count, Py_ssize_t* end
) noexcept nogil:
    """Find the next run of entries that follow one flag. Return its start, or else `count`."""
    cdef Mask live, unflagged = 0
    while start < count and not unflagged:
        live = first_lanes(count - start)
        unflagged = live & ~odd(load(entries + start, live))
        start += first_lane(unflagged) if unflagged else LANES
    end[0] = start + 1
    while end[0] < count and not entries[end[0]] & NEW_VALUE:
        end[0] += 1
    return start - 1 if unflagged else count


cdef inline void order_tie(
    WordSort* sort, double* values, uint32_t* entries, Py_ssize_t count
) noexcept nogil:
    if count <= MAX_INSERTED_ROWS:
        insertion_sort(values, entries, count)
    else:
        sort.has_long_ties = True


cdef inline void write_entries(
    WordSort* sort, const uint32_t* words, Py_ssize_t count, uint32_t* entries, double* tied
) noexcept nogil:
    """Write the entries of some sorted words, and put short runs of tied words in their true order.

    The values of longer runs are left in `tied`, beside their entries.
    """
    cdef const uint32_t* source = sort.entries
    cdef uint32_t mask = sort.position_mask
    cdef Py_ssize_t first, end = 0, i
    cdef uint32_t n_ties = 0, n_false = 0
    entries[0] = source[words[0] & mask] | NEW_VALUE
    for i in range(1, count):
        entries[i] = source[words[i] & mask] & ~1u | (words[i] ^ words[i - 1] > mask)
    if sort.is_lossless:
        return
    for i in range(count):
        n_ties += ~entries[i] & NEW_VALUE
    if n_ties > count // 16:  # most are then true ties, which are quicker to confirm all at once
        for i in range(count):
            tied[i] = sort.values[words[i] & mask]
        for i in range(1, count):
            n_false += ~entries[i] & (tied[i] != tied[i - 1])
        i = 1
        while n_false and i < count:
            if ~entries[i] & (tied[i] != tied[i - 1]):
                while not entries[i] & NEW_VALUE:
                    i -= 1
                next_tie(entries, i, count, &end)
                order_tie(sort, tied + i, entries + i, end - i)
                i = end
            i += 1
        return
    first = next_tie(entries, 0, count, &end) if n_ties else count
    while first < count:
        for i in range(first, end):
            tied[i] = sort.values[words[i] & mask]
        order_tie(sort, tied + first, entries + first, end - first)
        first = next_tie(entries, end, count, &end)


cdef inline void sort_buckets(
    WordSort* sort, const uint32_t* keys, Py_ssize_t count, int bucket_bits, int kept_bits,
    uint32_t* entries, SortScratch spare, uint32_t* in_cache,
) noexcept nogil:
    """Sort by words of the low `kept_bits` of `keys`, in buckets that the other bits choose."""
    cdef uint32_t ends[1 << MAX_BUCKET_BITS]
    cdef uint32_t* buckets = <uint32_t*>spare.values
    cdef uint32_t* unsorted = buckets + count
    cdef int position_bits = bit_length(sort.position_mask)
    cdef Py_ssize_t first = 0, size, n, i
    for i in range(count):
        buckets[i] = keys[i] >> kept_bits
        unsorted[i] = (keys[i] << position_bits | <uint32_t>i) & LAST_KEY
    counting_sort(
        buckets, Items(unsorted, NULL), count, ends, 1 << bucket_bits, Items(spare.words, NULL)
    )
    for n in range(1 << bucket_bits):  # a second round needs the values of every long tie
        sort.is_lossless &= ends[n] - (ends[n - 1] if n else 0) <= MAX_NETWORK_ROWS
    for n in range(1 << bucket_bits):
        size = ends[n] - first
        if size > MAX_NETWORK_ROWS:  # it will be sorted again, as one long tie
            sort.has_long_ties = True
            for i in range(first, first + size):
                entries[i] = sort.entries[spare.words[i] & sort.position_mask] & ~1u | (i == first)
                spare.values[i] = sort.values[spare.words[i] & sort.position_mask]
        elif size:
            sort_keys(spare.words + first, size, in_cache)
            write_entries(sort, in_cache, size, entries + first, spare.values + first)
        first += size


cdef bint sort_by_leading_bits(
    const double* values, uint32_t* entries, Py_ssize_t count, KeyRange keys, SortScratch spare
) noexcept nogil:
    """Sort all but long runs of ties. Return whether any is left, with its `spare.values`."""
    cdef Ints aligned[MAX_NETWORK_VECTORS]
    cdef bint is_bucketed = count > MAX_NETWORK_ROWS
    cdef uint32_t* in_cache = <uint32_t*>aligned
    cdef uint32_t* words = spare.words if is_bucketed else in_cache
    cdef int position_bits = bit_length(count - 1)
    cdef int bucket_bits = is_bucketed * min(bit_length(count // bucket_rows()), MAX_BUCKET_BITS)
    cdef int kept_bits = max(min(31 - position_bits, keys.n_bits - bucket_bits), 0)
    cdef int shift = max(keys.n_bits - bucket_bits - kept_bits, 0)
    cdef uint64_t all_bits = 0, key
    cdef Py_ssize_t i
    for i in range(count):
        key = key_in(keys, values[i])
        words[i] = key >> shift
        all_bits |= key
    memcpy(spare.entries, entries, count * sizeof(uint32_t))
    cdef bint is_lossless = all_bits >> shift << shift == all_bits
    cdef uint32_t position_mask = (1u << position_bits) - 1
    cdef WordSort sort = WordSort(values, spare.entries, position_mask, is_lossless, False)
    if is_bucketed:
        sort_buckets(&sort, words, count, bucket_bits, kept_bits, entries, spare, in_cache)
        return sort.has_long_ties
    for i in range(count):
        words[i] = words[i] << position_bits | <uint32_t>i
    sort_keys(words, count, words)
    write_entries(&sort, words, count, entries, spare.values)
    return sort.has_long_ties


cdef void sort_in_parts(
    double* values, uint32_t* entries, Py_ssize_t count, KeyRange keys, SortScratch spare
) noexcept nogil:
    """Divide very many rows by the first bits of their keys, and sort each part while in cache."""
    cdef uint32_t ends[1 << PART_BITS]
    cdef int shift = max(keys.n_bits - PART_BITS, 0)
    cdef double* moved = spare.values
    cdef Py_ssize_t first = 0, i
    for i in range(count):
        spare.words[i] = key_in(keys, values[i]) >> shift
    memcpy(spare.entries, entries, count * sizeof(uint32_t))
    cdef Items unsorted = Items(spare.entries, values)
    counting_sort(spare.words, unsorted, count, ends, 1 << PART_BITS, Items(entries, moved))
    spare.values = values
    for i in range(1 << PART_BITS):
        sort_entries(moved + first, entries + first, ends[i] - first, spare)
        first = ends[i]


cdef void sort_entries(
    double* values, uint32_t* entries, Py_ssize_t count, SortScratch spare
) noexcept nogil:
    """Sort entries by their values, none of which is NaN, and flag them. This destroys `values`."""
    cdef Py_ssize_t first, end = 0, i
    cdef double* tied = spare.values
    if count <= 2:
        insertion_sort(values, entries, count)
        return
    cdef KeyRange keys = find_key_range(values, count)
    if keys.n_bits == 0:
        for i in range(count):
            entries[i] = entries[i] & ~1u | (i == 0)
    elif count > MAX_WORD_ROWS:
        sort_in_parts(values, entries, count, keys, spare)
    elif sort_by_leading_bits(values, entries, count, keys, spare):
        spare.values = values
        first = next_tie(entries, 0, count, &end)
        while first < count:
            if end - first > MAX_INSERTED_ROWS:
                sort_entries(tied + first, entries + first, end - first, spare)
            first = next_tie(entries, end, count, &end)

# Sorting a column whose values are spread smoothly, in words of half the width.
#
# A rising curve, fitted to a sample, takes each value to a grade that few others have. The
# grade's leading bits pick a bucket, and its others go in a word above the row's number. A network
# sorts each bucket, and the few rows that share a grade are then put right by their keys.
#
# Provides: distribution_sort
# Uses: simd/operations, util/numbers, util/sorting_network, data/sorted_index, data/byte_codes,
#     data/sorting

cdef enum:
    SAMPLE_SIZE = 256
    MIN_SMOOTH_ROWS = 1 << 8
    MAX_ONE_BUCKET = 1 << 11  # rows that are quicker to sort than to deal out
    MAX_SMOOTH_ROWS = 1 << 18  # of more, too many share a grade
    BUCKET_BITS = 7  # of the rows in an average one, if there are several
    MAX_BUCKET = 1 << 12


cdef struct CdfModel:
    double centre, width


cdef inline void coarsen_keys(
    const uint64_t* keys, int32_t count, CdfModel cdf, int bits, uint32_t* coarse_keys
) noexcept nogil:
    """Each step keeps the order, even as it rounds. A missing value gets the top grade."""
    cdef double half_range = power_of_two(bits - 1) - 1, top = 2 * half_range + 1, offset, coarse_key
    cdef double scale = cdf.width * half_range
    cdef double middle = half_range + 1.5  # within a grade, since rounding blurs the curve's centre
    cdef int32_t i
    for i in range(count):
        offset = value_of_key(keys[i]) - cdf.centre
        coarse_key = middle + copysign(half_range - scale / (cdf.width + fabs(offset)), offset)
        coarse_keys[i] = <int32_t>(coarse_key if coarse_key < top else top)


cdef bint fit_cdf(const uint64_t* keys, int32_t count, CdfModel* cdf) noexcept nogil:
    """Return False if it would leave many values together, as it does ties and tight clusters."""
    cdef uint64_t sample[SAMPLE_SIZE]
    cdef uint32_t coarse_keys[SAMPLE_SIZE]
    cdef int32_t size = min(SAMPLE_SIZE, count // 16), n_collisions = 0, i
    cdef Py_ssize_t step = count // size
    cdef double total = 0
    for i in range(size):
        sample[i] = keys[i * step]
        total += value_of_key(sample[i])
    cdf.centre, total = total / size, 0
    for i in range(size):
        total += fabs(value_of_key(sample[i]) - cdf.centre)
    cdf.width = 2 * total / size
    if not 1e-290 < cdf.width < 1e290:
        return False
    coarsen_keys(sample, size, cdf[0], 2 * bit_length(size) + 2, coarse_keys)
    sort_keys(coarse_keys, size, coarse_keys)
    for i in range(1, size):
        n_collisions += coarse_keys[i] == coarse_keys[i - 1]
    return n_collisions <= 1


cdef bint sort_buckets(
    const uint32_t* coarse_keys, int32_t count, int bucket_bits, uint32_t* scattered,
    uint32_t* words,
) noexcept nogil:
    """Return False if a bucket is too full."""
    cdef int32_t ends[(MAX_SMOOTH_ROWS >> BUCKET_BITS) + 1]
    cdef int number_bits = bit_length(count - 1), kept_bits = 31 - number_bits
    cdef int32_t n_buckets = 1 << bucket_bits, start = 0, i
    cdef uint32_t bucket
    memset(ends, 0, (n_buckets + 1) * sizeof(int32_t))
    for i in range(count):
        ends[(coarse_keys[i] >> kept_bits) + 1] += 1
    for i in range(n_buckets):
        if ends[i + 1] > MAX_BUCKET:
            return False
        ends[i + 1] += ends[i]
    for i in range(count):
        bucket = coarse_keys[i] >> kept_bits
        scattered[ends[bucket]] = (coarse_keys[i] << number_bits & LAST_KEY) | i
        ends[bucket] += 1
    for i in range(n_buckets):
        sort_keys(scattered + start, ends[i] - start, words + start)
        start = ends[i]
    return True


cdef inline void insertion_sort_by_keys(
    const uint64_t* keys, uint32_t* entries, int32_t count
) noexcept nogil:
    cdef uint32_t entry
    cdef int32_t i, position
    for i in range(1, count):
        entry, position = entries[i], i
        while position and keys[entries[position - 1] >> 1] > keys[entry >> 1]:
            entries[position] = entries[position - 1]
            position -= 1
        entries[position] = entry
    entries[0] |= NEW_VALUE
    for i in range(1, count):
        entries[i] = (entries[i] & ~1u) | (keys[entries[i] >> 1] != keys[entries[i - 1] >> 1])


cdef bint distribution_sort(
    const uint64_t* keys, int32_t count, uint32_t* scratch, uint32_t* entries
) noexcept nogil:
    """Write a column's entries in order, or return False. The scratch has two items a row."""
    cdef int number_bits = bit_length(count - 1), bucket_bits = number_bits - BUCKET_BITS
    cdef uint32_t* words = scratch + count
    cdef TieRange ties = TieRange(0, 0)
    cdef CdfModel cdf
    cdef int32_t i
    if LANES == 1 or not MIN_SMOOTH_ROWS <= count <= MAX_SMOOTH_ROWS:
        return False
    if not fit_cdf(keys, count, &cdf):
        return False
    if count <= MAX_ONE_BUCKET:
        coarsen_keys(keys, count, cdf, 31 - number_bits, entries)
        for i in range(count):
            entries[i] = entries[i] << number_bits | i
        sort_keys(entries, count, words)
    else:
        coarsen_keys(keys, count, cdf, 31 - number_bits + bucket_bits, entries)
        if not sort_buckets(entries, count, bucket_bits, scratch, words):
            return False
    write_entries(words, count, number_bits, entries)
    while find_false_ties(keys, entries, count, &ties):
        if ties.end - ties.first > SHORT_RUN:
            return False
        insertion_sort_by_keys(keys, entries + ties.first, ties.end - ties.first)
    return True

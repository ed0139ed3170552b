# A faster way than sorting.pxi to sort a column whose values are spread smoothly. It sorts words of
# 32 bits instead of 64.
#
# A rough cumulative distribution function (CDF), fitted to a sample, maps each value to a coarse
# key that few other values share. The leading bits of the coarse key choose a bucket. Its other
# bits go into a word, above the row's number. A sorting network sorts each bucket, and the few rows
# that share a coarse key are then ordered by their full keys.
#
# Provides: distribution_sort
# Uses: simd/operations, util/numbers, util/sorting_network, data/sorted_index, data/byte_codes,
#     data/sorting

cdef enum:
    SAMPLE_SIZE = 256
    MIN_SMOOTH_ROWS = 1 << 8
    MAX_ONE_BUCKET = 1 << 11  # up to this many rows are sorted faster without buckets
    MAX_SMOOTH_ROWS = 1 << 18  # with more rows, too many share a coarse key
    BUCKET_BITS = 7  # an average bucket has up to 2**BUCKET_BITS rows
    MAX_BUCKET = 1 << 12


cdef struct CdfModel:
    # The S-shaped curve d / (width + abs(d)), where d = value - centre.
    double centre, width


cdef inline void coarsen_keys(
    const uint64_t* keys, int32_t count, CdfModel cdf, int bits, uint32_t* coarse_keys
) noexcept nogil:
    """Map keys to coarse keys of `bits` bits. A missing value gets the highest.

    Every step is monotonic even after rounding, so the order of two keys is never reversed.
    """
    cdef double half_range = power_of_two(bits - 1) - 1, top = 2 * half_range + 1
    cdef double offset, coarse_key
    cdef double scale = cdf.width * half_range
    # The centre falls inside a coarse key and not between two, because rounding blurs it.
    cdef double middle = half_range + 1.5
    cdef int32_t i
    for i in range(count):
        offset = value_of_key(keys[i]) - cdf.centre
        coarse_key = middle + copysign(half_range - scale / (cdf.width + fabs(offset)), offset)
        coarse_keys[i] = <int32_t>(coarse_key if coarse_key < top else top)


cdef bint fit_cdf(const uint64_t* keys, int32_t count, CdfModel* cdf) noexcept nogil:
    """Fit the curve to a sample of the keys.

    Return False if many values would share a coarse key, as with ties or tight clusters.
    """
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
    """Write the rows' words in sorted order. Return False if a bucket has too many rows."""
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
    """Sort a short run of false ties by their full keys, and set their flags."""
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
    """Write a column's entries in ascending order, or return False if the column does not suit.

    `scratch` needs two items for each row.
    """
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

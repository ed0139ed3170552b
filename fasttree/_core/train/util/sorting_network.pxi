# A vectorised sort of 32-bit keys. It is a bitonic sorting network, so it never branches on a key.
#
# Each merge begins by comparing one run with the reverse of the other. In this form of the network
# every comparison moves the higher key to the higher position. So a comparison with a position past
# the last key can be skipped, and the count need not be a power of two.
#
# Provides: LAST_KEY, sort_keys, reduce_max_int
# Uses: simd/operations, util/counting_sort

cdef enum:
    LAST_KEY = 0x7FFFFFFF  # the highest key, which pads the last block
    BLOCK_VECTORS = 4
    # With one lane the network is slow, and other methods sort up to so many keys.
    MAX_COUNTED_KEYS = 64
    MAX_RADIX_KEYS = 2048


cdef inline void order_lanes(
    Ints* block, int n_vectors, int32_t distance, int32_t upper
) noexcept nogil:
    """Order each lane i with lane i ^ distance. Lanes with the bit `upper` get the higher key."""
    cdef Ints is_upper = -(lane_indices() & broadcast(upper)), keys, others
    cdef int i
    for i in range(n_vectors if upper < LANES else 0):
        keys = block[i]
        others = shuffle(keys, lane_indices() ^ broadcast(distance))
        block[i] = blend_by_sign(is_upper, max_lanes(keys, others), min_lanes(keys, others))


cdef inline void merge_lanes(Ints* block, int n_vectors, int32_t width) noexcept nogil:
    """Sort each run of `width` lanes. A run must rise and then fall, or the reverse."""
    if width > 8:
        order_lanes(block, n_vectors, 8, 8)
    if width > 4:
        order_lanes(block, n_vectors, 4, 4)
    if width > 2:
        order_lanes(block, n_vectors, 2, 2)
    order_lanes(block, n_vectors, 1, 1)


cdef inline void sort_lanes(Ints* block, int n_vectors) noexcept nogil:
    order_lanes(block, n_vectors, 1, 1)
    if LANES > 2:
        order_lanes(block, n_vectors, 3, 2)
        merge_lanes(block, n_vectors, 2)
    if LANES > 4:
        order_lanes(block, n_vectors, 7, 4)
        merge_lanes(block, n_vectors, 4)
    if LANES > 8:
        order_lanes(block, n_vectors, 15, 8)
        merge_lanes(block, n_vectors, 8)


cdef inline Ints reverse_lanes(Ints keys) noexcept nogil:
    return shuffle(keys, lane_indices() ^ broadcast(LANES - 1))


cdef inline void order_vectors(Ints* low, Ints* high, bint end_to_end) noexcept nogil:
    """Compare two vectors lane by lane, and leave the lower keys in `low`.

    With `end_to_end`, the first lane of each vector is compared with the last lane of the other.
    That leaves the lanes of `high` reversed, which does not matter to the rest of a merge.
    """
    cdef Ints one = low[0], other = reverse_lanes(high[0]) if end_to_end else high[0]
    low[0], high[0] = min_lanes(one, other), max_lanes(one, other)


cdef inline void merge_vectors(Ints* block, int n_vectors, int width) noexcept nogil:
    """`merge_lanes` for each run of `width` vectors in a block."""
    cdef int i
    for i in range(2 if width > 2 else 0):
        order_vectors(&block[i], &block[i + 2], False)
    for i in range(n_vectors // 2 if width > 1 else 0):
        order_vectors(&block[2 * i], &block[2 * i + 1], False)
    merge_lanes(block, n_vectors, LANES)


cdef inline void sort_block(Ints* block, int n_vectors) noexcept nogil:
    """Sort a block of 1 or BLOCK_VECTORS vectors, which stay in registers."""
    sort_lanes(block, n_vectors)
    if n_vectors > 1:
        order_vectors(&block[0], &block[1], True)
        order_vectors(&block[2], &block[3], True)
        merge_vectors(block, n_vectors, 1)
        order_vectors(&block[0], &block[3], True)
        order_vectors(&block[1], &block[2], True)
        merge_vectors(block, n_vectors, 2)


cdef inline void order_blocks(
    uint32_t* low, uint32_t* high, int n_vectors, bint end_to_end
) noexcept nogil:
    """`order_vectors` for two blocks in memory."""
    cdef uint32_t* paired
    cdef Ints one, other
    cdef int i
    for i in range(n_vectors):
        paired = high + (n_vectors - 1 - i if end_to_end else i) * LANES
        one, other = load(low + i * LANES, ALL_LANES), load(paired, ALL_LANES)
        order_vectors(&one, &other, end_to_end)
        store(low + i * LANES, one, ALL_LANES)
        store(paired, other, ALL_LANES)


cdef inline void sort_in_blocks(uint32_t* keys, Py_ssize_t count, int n_vectors) noexcept nogil:
    """Sort keys in place. They must be padded with LAST_KEY to a whole number of blocks."""
    cdef Py_ssize_t size = n_vectors * LANES, run = size, gap, low, high
    cdef Ints block[BLOCK_VECTORS]
    cdef int i
    while True:  # make runs of `run` keys
        low = 0
        while low < count:
            for i in range(n_vectors):
                block[i] = load(keys + low + i * LANES, ALL_LANES)
            if run == size:
                sort_block(block, n_vectors)
            else:
                merge_vectors(block, n_vectors, n_vectors)
            for i in range(n_vectors):
                store(keys + low + i * LANES, block[i], ALL_LANES)
            low += size
        if run >= count:
            return
        high = run
        while high < count:  # visits the positions in which the bit `run` is set
            order_blocks(keys + (high ^ (2 * run - size)), keys + high, n_vectors, True)
            high = (high + size) | run
        gap = run >> 1
        while gap >= size:
            high = gap
            while high < count:
                order_blocks(keys + high - gap, keys + high, n_vectors, False)
                high = (high + size) | gap
            gap >>= 1
        run *= 2


cdef inline void sort_by_counting(
    const uint32_t* keys, int32_t count, uint32_t* target
) noexcept nogil:
    """Sort a few keys by counting the lower ones, in a loop that compilers vectorise."""
    cdef int32_t copy[MAX_COUNTED_KEYS]
    cdef int32_t padded = (count + 7) & -8, n_lower, i, other
    for i in range(padded):
        copy[i] = keys[i] if i < count else LAST_KEY
    for i in range(count):
        n_lower = 0
        for other in range(padded):
            n_lower += copy[other] < copy[i]
        target[n_lower] = copy[i]


cdef void sort_by_bytes(const uint32_t* keys, Py_ssize_t count, uint32_t* target) noexcept nogil:
    """Sort up to MAX_RADIX_KEYS keys by a radix sort."""
    cdef uint32_t digits[MAX_RADIX_KEYS]
    cdef uint32_t between[MAX_RADIX_KEYS]
    cdef uint32_t ends[256]
    cdef uint32_t* moved
    cdef Py_ssize_t byte, i
    for byte in range(4):
        moved = target if byte % 2 else &between[0]
        for i in range(count):
            digits[i] = keys[i] >> 8 * byte & 255
        counting_sort(digits, Items(<uint32_t*>keys, NULL), count, ends, 256, Items(moved, NULL))
        keys = moved


cdef void sort_keys(const uint32_t* keys, Py_ssize_t count, uint32_t* target) noexcept nogil:
    """Sort distinct keys below 2**31. Both arrays must have room for PADDING more."""
    cdef Py_ssize_t start = 0 if keys != target else count & -LANES
    cdef Py_ssize_t end = (count + BLOCK_VECTORS * LANES - 1) & -(BLOCK_VECTORS * LANES)
    cdef Ints past_end
    if LANES == 1 and BLOCK_VECTORS < count <= MAX_RADIX_KEYS:
        if count <= MAX_COUNTED_KEYS:
            sort_by_counting(keys, count, target)
        else:
            sort_by_bytes(keys, count, target)
        return
    while start < end:
        past_end = lane_indices() + broadcast(start - count)
        store(
            target + start,
            blend_by_sign(past_end, load(keys + start, ALL_LANES), broadcast(LAST_KEY)), ALL_LANES,
        )
        start += LANES
    if count <= 2 * LANES or 4 * LANES < count <= 6 * LANES:  # a block would be mostly padding
        sort_in_blocks(target, count, 1)
    else:
        sort_in_blocks(target, count, BLOCK_VECTORS)


cdef inline int32_t reduce_max_int(Ints values) noexcept nogil:
    cdef int32_t distance = LANES >> 1
    while distance:
        values = max_lanes(values, shuffle(values, lane_indices() ^ broadcast(distance)))
        distance >>= 1
    return last_lane(values)

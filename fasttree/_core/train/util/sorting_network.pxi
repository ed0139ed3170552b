# A vectorised sort of 32-bit keys. It is a bitonic sorting network, so it never branches on a key.
#
# Each merge begins by comparing one run with the reverse of the other. In this form of the network
# every comparison moves the higher key to the higher position. So a comparison with a position past
# the last key can be skipped, and the count need not be a power of two.
#
# Provides: LAST_KEY, sort_keys, reduce_max_int
# Uses: simd/operations

cdef enum:
    LAST_KEY = 0x7FFFFFFF  # the highest key, which pads the last vector
    MAX_COUNTED_KEYS = 32  # with one lane, the network is slower than `sort_by_counting`


cdef inline Ints compare_exchange(Ints keys, int32_t distance, int32_t upper) noexcept nogil:
    """Order each lane i with lane i ^ distance. Lanes with the bit `upper` get the higher key."""
    cdef Ints others = shuffle(keys, lane_indices() ^ broadcast(distance))
    cdef Ints is_upper = -(lane_indices() & broadcast(upper))
    return blend_by_sign(is_upper, max_lanes(keys, others), min_lanes(keys, others))


cdef inline Ints bitonic_merge(Ints keys, int32_t width) noexcept nogil:
    """Sort each run of `width` lanes. A run must rise and then fall, or the reverse."""
    if width > 8:
        keys = compare_exchange(keys, 8, 8)
    if width > 4:
        keys = compare_exchange(keys, 4, 4)
    if width > 2:
        keys = compare_exchange(keys, 2, 2)
    return compare_exchange(keys, 1, 1) if width > 1 else keys


cdef inline Ints sort_lanes(Ints keys) noexcept nogil:
    if LANES > 1:
        keys = bitonic_merge(compare_exchange(compare_exchange(keys, 1, 1), 3, 2), 2)
        keys = bitonic_merge(compare_exchange(keys, 7, 4), 4)
    return bitonic_merge(compare_exchange(keys, 15, 8), 8) if LANES > 8 else keys


cdef inline Ints reverse_lanes(Ints keys) noexcept nogil:
    return shuffle(keys, lane_indices() ^ broadcast(LANES - 1))


cdef inline void order_vectors(uint32_t* low, uint32_t* high, bint end_to_end) noexcept nogil:
    """Compare two vectors lane by lane, and leave the lower keys in `low`.

    With `end_to_end`, the first lane of each vector is compared with the last lane of the other.
    That leaves the lanes of `high` reversed, which does not matter to the rest of a merge.
    """
    cdef Ints one = load(low, ALL_LANES), other = load(high, ALL_LANES)
    other = reverse_lanes(other) if end_to_end else other
    store(low, min_lanes(one, other), ALL_LANES)
    store(high, max_lanes(one, other), ALL_LANES)


cdef inline void sort_by_counting(
    const uint32_t* keys, int32_t count, uint32_t* target
) noexcept nogil:
    """Sort a few keys by counting the lower ones, in a loop that compilers vectorise."""
    cdef int32_t copy[MAX_COUNTED_KEYS]
    cdef int32_t n_lower, i, other
    for i in range(MAX_COUNTED_KEYS):
        copy[i] = keys[i] if i < count else LAST_KEY
    for i in range(count):
        n_lower = 0
        for other in range(MAX_COUNTED_KEYS):
            n_lower += copy[other] < copy[i]
        target[n_lower] = copy[i]


cdef void sort_keys(const uint32_t* keys, Py_ssize_t count, uint32_t* target) noexcept nogil:
    """Sort distinct keys below 2**31. The target is filled to the end of its last vector."""
    cdef Py_ssize_t run = LANES, gap, low = 0, high
    cdef Mask live
    if LANES == 1 and 4 < count <= MAX_COUNTED_KEYS:
        sort_by_counting(keys, count, target)
        return
    while low < count:
        live = first_lanes(count - low)
        store(
            target + low,
            sort_lanes(blend(live, load(keys + low, live), broadcast(LAST_KEY))),
            ALL_LANES,
        )
        low += LANES
    while run < count:
        high = run
        while high < count:  # visits the positions in which the bit `run` is set
            order_vectors(target + (high ^ (2 * run - LANES)), target + high, True)
            high = (high + LANES) | run
        gap = run >> 1
        while gap >= LANES:
            high = gap
            while high < count:
                order_vectors(target + high - gap, target + high, False)
                high = (high + LANES) | gap
            gap >>= 1
        low = 0
        while LANES > 1 and low < count:
            store(target + low, bitonic_merge(load(target + low, ALL_LANES), LANES), ALL_LANES)
            low += LANES
        run *= 2


cdef inline int32_t reduce_max_int(Ints values) noexcept nogil:
    cdef int32_t distance = LANES >> 1
    while distance:
        values = max_lanes(values, shuffle(values, lane_indices() ^ broadcast(distance)))
        distance >>= 1
    return last_lane(values)

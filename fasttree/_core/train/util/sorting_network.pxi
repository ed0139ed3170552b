# Sorting 32-bit keys by a bitonic network, a vector at a time and with no branch on a key.
#
# Each merge opens by comparing its two runs end to end. Every comparison then moves the higher
# key up, so those with places past the last key can be left out.
#
# Provides: LAST_KEY, sort_keys, reduce_max_int
# Uses: simd/operations

cdef enum:
    LAST_KEY = 0x7FFFFFFF


cdef inline Ints compare_exchange(Ints keys, int32_t distance, int32_t upper) noexcept nogil:
    """Order the lanes whose numbers differ in some bits. Those with `upper` get the higher key."""
    cdef Ints others = shuffle(keys, lane_indices() ^ broadcast(distance))
    return blend(test_bits(lane_indices(), upper), max_lanes(keys, others), min_lanes(keys, others))


cdef inline Ints bitonic_merge(Ints keys, int32_t width) noexcept nogil:
    """Sort each run of so many lanes, which has to rise and then fall, or the reverse."""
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
    cdef Ints one = load(low, ALL_LANES), other = load(high, ALL_LANES)
    store(low, min_lanes(one, reverse_lanes(other) if end_to_end else other), ALL_LANES)
    store(high, max_lanes(reverse_lanes(one) if end_to_end else one, other), ALL_LANES)


cdef void sort_keys(const uint32_t* keys, Py_ssize_t count, uint32_t* target) noexcept nogil:
    """Sort keys below 2**31. The target is filled to the end of its last vector."""
    cdef Py_ssize_t run = LANES, gap, low = 0, high
    cdef Mask live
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
        while high < count:  # through the places that have the bit of the gap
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

# Vectors of LANES values. Cython sees them as numbers, so that + - * & | >> apply.
#
# Provides: Ints, Floats, Mask, LANES, REGISTER_TABLE_SIZE, ALL_LANES, first_lanes, count_lanes,
#     first_lane, lane_indices, broadcast, last_lane, load, load_bytes, load_as_ints, store,
#     store_flags, table_lookup, odd, negative, equal, test_bits, greater_equal, blend, compress,
#     shuffle, min_lanes, max_lanes, add_where_at_least, lanes_before, popcount_lanes, prefix_sum,
#     to_floats, broadcast_float, bits_of, floats_of, load_floats, store_floats, multiply_add,
#     reciprocal, masked_max, reduce_max, Doubles, Longs, WIDE_LANES, add_pair, broadcast_double,
#     broadcast_long, load_doubles, load_longs, store_doubles, store_longs, less_equal,
#     promote_to_doubles, mask_as_nan, min_skip_nan, max_skip_nan, prefetch, prefetch_ahead,
#     MAX_WIDE_LANES, PADDING
# Uses: nothing

cdef extern from "simd/vectors.h" nogil:
    ctypedef int32_t Ints
    ctypedef float Floats
    ctypedef uint32_t Mask
    const int32_t LANES
    const int32_t REGISTER_TABLE_SIZE  # a look-up in so many items stays in registers
    const Mask ALL_LANES

    void init_simd()  # once, before any other call
    Mask first_lanes(int32_t count)
    int count_lanes(Mask mask)
    int first_lane(Mask mask)  # of one that is not empty
    Ints lane_indices()  # 0, 1, 2, ...
    Ints broadcast(int32_t value)  # the value in every lane
    int32_t last_lane(Ints values)

    Ints load(const uint32_t* source, Mask mask)  # 0 in the other lanes
    Ints load_bytes(const uint8_t* source)
    Ints load_as_ints(const double* source, Mask mask)  # of whole numbers; 0 in the other lanes
    void store(uint32_t* target, Ints values, Mask mask)
    void store_flags(uint8_t* target, Mask flags, Mask mask)  # a byte of 0 or 1 for each lane
    Ints table_lookup(const uint32_t* table, int32_t size, Ints at)  # may read PADDING past its end

    Mask odd(Ints values)
    Mask negative(Ints values)
    Mask equal(Ints values, int32_t value)
    Mask test_bits(Ints values, int32_t bits)
    Mask greater_equal(Floats values, float floor)

    Ints blend(Mask mask, Ints yes, Ints no)
    Ints compress(Ints values, Mask mask)  # the masked lanes first, in order
    Ints shuffle(Ints values, Ints lanes)  # in each lane, the value of the lane that it names
    Ints min_lanes(Ints one, Ints other)
    Ints max_lanes(Ints one, Ints other)
    Ints add_where_at_least(Ints sums, int32_t term, Ints values, int32_t least)  # where values reach it
    Ints lanes_before(Mask mask)  # in each lane, how many earlier lanes are in the mask
    Ints popcount_lanes(Ints values)  # of values that are not negative
    Ints prefix_sum(Ints values)  # in each lane, itself plus the earlier lanes

    Floats to_floats(Ints values)
    Floats broadcast_float(float value)
    Ints bits_of(Floats values)
    Floats floats_of(Ints bits)
    Floats load_floats(const float* source)
    void store_floats(float* target, Floats values)
    Floats multiply_add(Floats a, Floats b, Floats c)  # rounded once or twice: for estimates only
    Floats reciprocal(Floats values)  # to 14 bits or better
    Floats masked_max(Mask mask, Floats top, Floats values)  # NaN raises nothing
    float reduce_max(Floats values)

    # The same width holds WIDE_LANES values of 64 bits.
    ctypedef double Doubles
    ctypedef int64_t Longs
    const int32_t WIDE_LANES

    void add_pair(void* sums, const void* terms)  # of two 64-bit integers each
    Doubles broadcast_double(double value)
    Longs broadcast_long(int64_t value)
    Doubles load_doubles(const double* source)
    Longs load_longs(const int64_t* source)
    void store_doubles(double* target, Doubles values)
    void store_longs(int64_t* target, Longs values)
    Longs less_equal(Doubles values, Doubles limits)  # -1 where a value is at most its limit, else 0
    Doubles promote_to_doubles(Ints bits)  # of the floats in the first lanes
    Doubles mask_as_nan(Doubles values, Longs where)  # NaN where that is -1
    Doubles min_skip_nan(Doubles values, Doubles lowest)  # NaN lowers nothing
    Doubles max_skip_nan(Doubles values, Doubles highest)

cdef extern from "simd/prefetch.h" nogil:
    void prefetch(const void* address)
    void prefetch_ahead(const void* address)

cdef enum:
    MAX_WIDE_LANES = 8
    PADDING = 64  # spare items after an array that is read or written a vector at a time

init_simd()

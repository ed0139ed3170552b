# The SIMD operations that the kernels are written in. Each instruction set implements them
# in a header of its own, which vectors.h selects.
#
# A vector holds LANES values of 32 bits. Cython is told that the vector types are plain numbers, so
# that the operators + - * & | >> apply to them, lane by lane. A Mask has one bit for each lane.
#
# Provides: Ints, UInts, Floats, Mask, LANES, REGISTER_TABLE_SIZE, ALL_LANES, first_lanes,
#     count_lanes, first_lane, lane_indices, broadcast, last_lane, load, load_bytes, load_as_ints,
#     store, store_flags, table_lookup, odd, negative, equal, test_bits, greater_equal, blend,
#     blend_by_sign, compress, shuffle, min_lanes, max_lanes, add_where_at_least, add_where_any,
#     lanes_before, popcount_lanes, prefix_sum, to_floats, broadcast_float, bits_of, floats_of,
#     load_floats, store_floats, multiply_add, reciprocal, max_floats, masked_max, max_where_odd,
#     reduce_max, Doubles, Longs, WIDE_LANES, add_pair, add_quad, broadcast_double, broadcast_long,
#     load_doubles, load_longs, store_doubles, store_longs, less_equal, true_lanes, mask_as_nan,
#     min_skip_nan, max_skip_nan, Bytes, BYTE_LANES, broadcast_byte, load_byte_lanes, bytes_greater,
#     bytes_equal, prefetch, prefetch_ahead, unlikely, MAX_WIDE_LANES, PADDING
# Uses: nothing

cdef extern from "simd/vectors.h" nogil:
    ctypedef int32_t Ints
    ctypedef uint32_t UInts  # the same lanes, by a cast, for arithmetic that may wrap around
    ctypedef float Floats
    ctypedef uint32_t Mask
    const int32_t LANES
    const int32_t REGISTER_TABLE_SIZE  # the largest table that `table_lookup` keeps in registers
    const Mask ALL_LANES

    void init_simd()  # must be called once, before any other operation
    Mask first_lanes(int32_t count)  # the mask of the first `count` lanes, or of all
    int count_lanes(Mask mask)  # how many lanes the mask has
    int first_lane(Mask mask)  # the lowest lane of a mask that is not empty
    Ints lane_indices()  # 0, 1, 2, ...
    Ints broadcast(int32_t value)  # the value in every lane
    int32_t last_lane(Ints values)

    Ints load(const uint32_t* source, Mask mask)  # lanes outside the mask are 0
    Ints load_bytes(const uint8_t* source)  # LANES bytes, one to a lane
    Ints load_as_ints(const double* source, Mask mask)  # `load` for doubles that are whole numbers
    void store(uint32_t* target, Ints values, Mask mask)
    void store_flags(uint8_t* target, Mask flags, Mask mask)  # a byte, 0 or 1, for each first lane
    # table[at] in each lane. It may read PADDING items past the table's end.
    Ints table_lookup(const uint32_t* table, int32_t size, Ints at)

    Mask odd(Ints values)
    Mask negative(Ints values)
    Mask equal(Ints values, int32_t value)
    Mask test_bits(Ints values, int32_t bits)  # the lanes that have any of the bits set
    Mask greater_equal(Floats values, float floor)

    Ints blend(Mask mask, Ints yes, Ints no)
    Ints blend_by_sign(Ints signs, Ints yes, Ints no)  # `yes` where `signs` is negative
    Ints compress(Ints values, Mask mask)  # moves the masked lanes to the front, in order
    Ints shuffle(Ints values, Ints lanes)  # lane i gets values[lanes[i]]
    Ints min_lanes(Ints one, Ints other)
    Ints max_lanes(Ints one, Ints other)
    # Adds `term` to `sums` in the lanes where values >= least.
    Ints add_where_at_least(Ints sums, int32_t term, Ints values, int32_t least)
    # Adds `term` to `sums` in the lanes that have any of the bits, which must not be negative.
    Ints add_where_any(Ints sums, int32_t term, Ints values, int32_t bits)
    Ints lanes_before(Mask mask)  # in each lane, how many earlier lanes are in the mask
    Ints popcount_lanes(Ints values)  # counts the bits of each lane, which must not be negative
    Ints prefix_sum(Ints values)  # lane i gets the sum of lanes 0 to i, modulo 2**32

    Floats to_floats(Ints values)
    Floats broadcast_float(float value)
    Ints bits_of(Floats values)  # the same bits as integers, with no conversion
    Floats floats_of(Ints bits)  # the reverse of `bits_of`
    Floats load_floats(const float* source)
    void store_floats(float* target, Floats values)
    # a * b + c, for estimates only: its rounding depends on the instruction set.
    Floats multiply_add(Floats a, Floats b, Floats c)
    Floats reciprocal(Floats values)  # 1 / values, accurate to at least 14 bits
    Floats max_floats(Floats top, Floats values)  # gives `top` where a value is NaN
    Floats masked_max(Mask mask, Floats top, Floats values)  # `max_floats` in the masked lanes
    Floats max_where_odd(Ints flags, Floats top, Floats values)  # and in those of odd flags
    float reduce_max(Floats values)

    # A vector of the same width holds WIDE_LANES values of 64 bits.
    ctypedef double Doubles
    ctypedef int64_t Longs
    const int32_t WIDE_LANES

    void add_pair(void* sums, const void* terms)  # adds two 64-bit integers to two others
    void add_quad(void* sums, const void* terms)  # and four to four others
    Doubles broadcast_double(double value)
    Longs broadcast_long(int64_t value)
    Doubles load_doubles(const double* source)
    Longs load_longs(const int64_t* source)
    void store_doubles(double* target, Doubles values)
    void store_longs(int64_t* target, Longs values)
    Longs less_equal(Doubles values, Doubles limits)  # -1 where value <= limit, else 0
    Mask true_lanes(Longs comparison)  # a bit for each lane of -1; the other lanes must be 0
    Doubles mask_as_nan(Doubles values, Longs where)  # NaN in the lanes where `where` is -1
    Doubles min_skip_nan(Doubles values, Doubles lowest)  # gives `lowest` where a value is NaN
    Doubles max_skip_nan(Doubles values, Doubles highest)  # gives `highest` where a value is NaN

    # Or BYTE_LANES signed bytes. A comparison gives -1 in the lanes where it holds, and else 0.
    ctypedef int8_t Bytes
    const int BYTE_LANES

    Bytes broadcast_byte(int8_t value)
    Bytes load_byte_lanes(const int8_t* source)
    Bytes bytes_greater(Bytes one, Bytes other)
    Bytes bytes_equal(Bytes one, Bytes other)

cdef extern from "simd/prefetch.h" nogil:
    void prefetch(const void* address)
    void prefetch_ahead(const void* address)  # prefetches 2 KB past the address

cdef extern from * nogil:
    bint unlikely(bint condition)  # a hint to the compiler, which Cython puts in every module

cdef enum:
    MAX_WIDE_LANES = 8
    PADDING = 64  # spare items after an array that is read or written a vector at a time

init_simd()

# Numeric helpers: the bits of a float, fixed-point sums, a fast logarithm and random numbers.
#
# A tree must not depend on the order of its rows, but a floating-point sum does. So each term is
# rounded to fixed point and summed as integers. For precision a term is held in two 64-bit parts,
# called limbs. In this file `limb` is the power of two that one limb spans, and `unit` is the power
# of two that brings the largest term near 1.
#
# Provides: bit_length, ROUNDER, FixedPoint, to_bits, round_to_int, magnitude_bits, from_bits,
#     half_to_double, to_double, exponent_above, power_of_two, limb_bits, to_fixed_point,
#     largest_magnitude, unit_for, limb_for, sum_limbs, join_limbs, order_free_sum, fast_log2,
#     fast_log2p1, skip_ahead, splitmix64, uniform
# Uses: nothing

cdef extern from "simd/bits.h" nogil:
    int bit_length(uint64_t value)


cdef extern from * nogil:
    const double ROUNDER "6755399441055744.0"  # 1.5 * 2**52; adding it rounds to an integer


cdef union Bits:
    double real
    int64_t integer


cdef struct FixedPoint:
    # The number high + low / limb. The two limbs are summed separately, with no carry.
    int64_t high
    int64_t low


cdef inline int64_t to_bits(double value) noexcept nogil:
    cdef Bits bits
    bits.real = value
    return bits.integer


cdef inline int64_t round_to_int(double value) noexcept nogil:
    """Round a value below 2**51 in magnitude, in a way that compilers vectorise.

    Any other value gives an integer that is also out of that range.
    """
    return <int64_t>(<uint64_t>to_bits(value + ROUNDER) - 0x4338000000000000ULL)


cdef inline int64_t magnitude_bits(double value) noexcept nogil:
    """Return an integer that orders as abs(value) does. Maxima of integers vectorise."""
    return to_bits(fabs(value))


cdef inline double from_bits(int64_t integer) noexcept nogil:
    cdef Bits bits
    bits.integer = integer
    return bits.real


cdef inline double half_to_double(uint64_t value) noexcept nogil:
    """Convert the low 32 bits of a word. Unlike a cast of the word, this vectorises on AVX2."""
    return from_bits(value & 0xFFFFFFFFULL | 0x4330000000000000ULL) - 2.0**52


cdef inline double to_double(int64_t value) noexcept nogil:
    """Return what a cast would, in a way that vectorises on AVX2."""
    cdef double high = from_bits(<uint64_t>value >> 32 ^ 0x4530000080000000ULL)
    cdef double low = from_bits(value & 0xFFFFFFFFULL | 0x4330000000000000ULL)
    return high - (2.0**84 + 2.0**63 + 2.0**52) + low


cdef inline int exponent_above(double value) noexcept nogil:
    """Return the least e with abs(value) < 2**e, clamped so that 2**-e is a normal float."""
    return min(<int>(magnitude_bits(value) >> 52) - 1022, 1022)


cdef inline double power_of_two(int exponent) noexcept nogil:
    return from_bits(<int64_t>(exponent + 1023) << 52)


cdef inline int limb_bits(double n_terms) noexcept nogil:
    """Return how many bits each of `n_terms` terms may have for their sum to fit in an int64."""
    return min(50, 62 - exponent_above(n_terms))


cdef inline FixedPoint to_fixed_point(double value, double limb) noexcept nogil:
    """Split a value into its nearest integer and the remainder times `limb`.

    `limb` is a power of two, and the value is no larger than it.
    """
    cdef FixedPoint fixed
    fixed.high = round_to_int(value)
    fixed.low = round_to_int((value - <double>fixed.high) * limb)
    return fixed


cdef inline double largest_magnitude(const double* values, int32_t count) noexcept nogil:
    cdef int64_t largest = 0
    cdef int32_t i
    for i in range(count):
        largest = max(largest, magnitude_bits(values[i]))
    return from_bits(largest)


cdef inline double unit_for(double largest) noexcept nogil:
    """Return the power of two that brings a number near 1."""
    return power_of_two(-exponent_above(largest))


cdef inline double limb_for(int32_t n_terms) noexcept nogil:
    """Return the limb with which a sum of `n_terms` terms cannot overflow."""
    # Two bits are spare because `exponent_above` is clamped, so a term times its unit may reach 4.
    return power_of_two(limb_bits(n_terms) - 2)


cdef inline FixedPoint sum_limbs(
    const double* terms, int32_t count, double unit, double limb
) noexcept nogil:
    """Return the sum of the terms in fixed point. `join_limbs` turns it back into a float."""
    cdef int64_t high = 0, low = 0
    cdef FixedPoint term
    cdef int32_t i
    for i in range(count):
        term = to_fixed_point(terms[i] * unit * limb, limb)
        high += term.high
        low += term.low
    return FixedPoint(high, low)


cdef inline double join_limbs(FixedPoint total, double unit, double limb) noexcept nogil:
    return (total.high + total.low / limb) / limb / unit


cdef inline double order_free_sum(const double* terms, int32_t count) noexcept nogil:
    """Sum finite terms to full precision, with the same result in any order."""
    cdef double limb = limb_for(count), unit = unit_for(largest_magnitude(terms, count))
    return join_limbs(sum_limbs(terms, count, unit, limb), unit, limb)


cdef inline double fast_log2(double value) noexcept nogil:
    """Return log2(abs(value)) to within 1e-10, or a finite number for 0.

    It calls no library function, so a loop over it vectorises.
    """
    cdef uint64_t bits = magnitude_bits(value)
    # The constant makes the exponent round up from a mantissa of sqrt(2).
    cdef uint64_t biased = (bits + 0x00095F619980C433LL) >> 52
    cdef double mantissa = from_bits(bits - ((biased - 1023) << 52))
    cdef double ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio
    cdef double series = 1 / 7.0 + square * (1 / 9.0 + square * (1 / 11.0))
    series = 1 + square * (1 / 3.0 + square * (1 / 5.0 + square * series))
    return (
        from_bits(biased + 0x4330000000000000LL) - (2.0**52 + 1023) + ratio * series * (2 / M_LN2)
    )


cdef inline double fast_log2p1(double value) noexcept nogil:
    """Return log2(1 + value), corrected for the bits of a small value that the addition loses."""
    cdef double small = min(value, 1.0)
    return fast_log2(1 + value) + (small - ((1 + small) - 1)) * (1 / M_LN2)


cdef inline uint64_t skip_ahead(uint64_t seed, uint64_t count) noexcept nogil:
    """Return the seed whose SplitMix64 stream is that of `seed` without its first `count` items."""
    return seed + count * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t splitmix64(uint64_t seed, uint64_t index) noexcept nogil:
    """Return the index-th number of the SplitMix64 stream that starts at the seed."""
    cdef uint64_t bits = skip_ahead(seed, index + 1)
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double uniform(uint64_t seed, uint64_t index) noexcept nogil:
    """Return the index-th number of the seed's stream, as a float in [0, 1)."""
    return (splitmix64(seed, index) >> 11) * 2.0**-53

/* The vector operations of the engine. operations.pxi lists them and says what each does.
 *
 * The vector types take C's own operators, so each kernel is written once, in Cython. A Mask has a
 * bit for each lane. This file includes the header of one instruction set, and then defines the
 * operations that several instruction sets can share.
 */
#include <stdint.h>
#include <string.h>

typedef uint32_t Mask;

#if defined(FASTTREE_AVX512)
#include "avx512.h"
#elif defined(FASTTREE_AVX2)
#include "avx2.h"
#elif defined(FASTTREE_SIMD128)
#include "simd128.h"
#else
#include "portable.h"
#endif

#if LANES > 1
typedef uint32_t UInts __attribute__((vector_size(sizeof(Ints))));
static inline Ints broadcast(int32_t x) { return (Ints){0} + x; }
static inline int32_t last_lane(Ints v) { return v[LANES - 1]; }
static inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
static inline Longs less_equal(Doubles v, Doubles limits) { return (Longs)(v <= limits); }
typedef int8_t Bytes __attribute__((vector_size(sizeof(Ints))));
static inline Bytes bytes_greater(Bytes a, Bytes b) { return (Bytes)(a > b); }
static inline Bytes bytes_equal(Bytes a, Bytes b) { return (Bytes)(a == b); }
#else
typedef uint32_t UInts;
static inline Ints broadcast(int32_t x) { return x; }
static inline int32_t last_lane(Ints v) { return v; }
static inline Floats to_floats(Ints v) { return (Floats)v; }
static inline Longs less_equal(Doubles v, Doubles limits) { return -(Longs)(v <= limits); }
typedef int8_t Bytes;
static inline Bytes bytes_greater(Bytes a, Bytes b) { return -(a > b); }
static inline Bytes bytes_equal(Bytes a, Bytes b) { return -(a == b); }
#endif

#define BYTE_LANES ((int)sizeof(Bytes))
static inline Bytes broadcast_byte(int8_t x) { return x + (Bytes){0}; }
static inline Bytes load_byte_lanes(const int8_t *p) { Bytes v; memcpy(&v, p, sizeof v); return v; }

#if defined(__GNUC__)
typedef int64_t Pair __attribute__((vector_size(16), aligned(8), may_alias));
static inline void add_pair(void *p, const void *terms) { *(Pair *)p += *(const Pair *)terms; }
typedef int64_t Quad __attribute__((vector_size(32), aligned(8), may_alias));
static inline void add_quad(void *p, const void *terms) { *(Quad *)p += *(const Quad *)terms; }
#else
static inline void add_pair(void *p, const void *terms) {
    for (int i = 0; i < 2; i++) ((int64_t *)p)[i] += ((const int64_t *)terms)[i];
}
static inline void add_quad(void *p, const void *terms) {
    for (int i = 0; i < 4; i++) ((int64_t *)p)[i] += ((const int64_t *)terms)[i];
}
#endif

static inline Doubles broadcast_double(double x) { return x - (Doubles){0}; }
static inline Longs broadcast_long(int64_t x) { return x + (Longs){0}; }
static inline Doubles load_doubles(const void *p) { Doubles v; memcpy(&v, p, sizeof v); return v; }
static inline Longs load_longs(const void *p) { Longs v; memcpy(&v, p, sizeof v); return v; }
static inline void store_doubles(double *p, Doubles v) { memcpy(p, &v, sizeof v); }
static inline void store_longs(int64_t *p, Longs v) { memcpy(p, &v, sizeof v); }
static inline Doubles mask_as_nan(Doubles v, Longs where) {
    where |= load_longs(&v);
    return load_doubles(&where);
}

static inline Floats broadcast_float(float x) { return x - (Floats){0}; }
static inline Floats load_floats(const float *p) { Floats v; memcpy(&v, p, sizeof v); return v; }
static inline Ints bits_of(Floats v) { Ints bits; memcpy(&bits, &v, sizeof v); return bits; }
static inline Floats floats_of(Ints bits) { return load_floats((const float *)&bits); }
static inline void store_floats(float *p, Floats v) { memcpy(p, &v, sizeof v); }

#define ALL_LANES ((1u << LANES) - 1)
static inline Mask first_lanes(int32_t count) {
    return count >= LANES ? ALL_LANES : (1u << count) - 1;
}
static inline int first_lane(Mask m) { return count_lanes((m - 1) & ~m); }

/* Operations for which only AVX-512 has its own version. */
#if LANES < 16
static inline void store_flags(uint8_t *p, Mask flags, Mask m) {
    /* The product puts bit i of the flags in byte i. */
    uint64_t bytes = (flags & 127) * 0x0002040810204081ULL | (uint64_t)(flags >> 7) << 56;
    bytes &= 0x0101010101010101ULL;
    if (m == ALL_LANES) memcpy(p, &bytes, LANES);
    else for (; m; m >>= 1, bytes >>= 8) *p++ = (uint8_t)bytes;
}
static inline Ints add_where_at_least(Ints sums, int32_t x, Ints v, int32_t least) {
    return sums + (x & (least - 1 - v) >> 31);
}
static inline Ints add_where_any(Ints sums, int32_t x, Ints v, int32_t bits) {
    return sums + (x & -(v & bits) >> 31);
}
static inline Floats max_where_odd(Ints flags, Floats top, Floats v) {
    return max_floats(top, floats_of(bits_of(v) | ((flags & 1) - 1))); /* all ones is a NaN */
}
static inline Floats reciprocal(Floats v) { return 1.0f / v; }
static inline Mask test_bits(Ints v, int32_t x) { return equal(v & x, 0) ^ ALL_LANES; }
#endif

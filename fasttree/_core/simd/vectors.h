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
#else
#include "portable.h"
#endif

#if LANES > 1
static inline Ints broadcast(int32_t x) { return (Ints){0} + x; }
static inline int32_t last_lane(Ints v) { return v[LANES - 1]; }
static inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
static inline Longs less_equal(Doubles v, Doubles limits) { return (Longs)(v <= limits); }
#else
static inline Ints broadcast(int32_t x) { return x; }
static inline int32_t last_lane(Ints v) { return v; }
static inline Floats to_floats(Ints v) { return (Floats)v; }
static inline Longs less_equal(Doubles v, Doubles limits) { return -(Longs)(v <= limits); }
#endif

/* Operations for which only AVX-512 has its own version. */
#if LANES < 16
static inline void store_flags(uint8_t *p, Mask flags, Mask m) {
    for (int lane = 0; lane < LANES; lane++)
        if (m >> lane & 1) p[lane] = flags >> lane & 1;
}
static inline Ints add_where_at_least(Ints sums, int32_t x, Ints v, int32_t least) {
    return sums + (x & (least - 1 - v) >> 31);
}
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
static inline Floats reciprocal(Floats v) { return 1.0f / v; }
static inline Mask test_bits(Ints v, int32_t x) { return equal(v & x, 0) ^ ((1u << LANES) - 1); }
static inline Ints popcount_lanes(Ints v) {
    v -= v >> 1 & 0x55555555;
    v = (v & 0x33333333) + (v >> 2 & 0x33333333);
    v = (v + (v >> 4)) & 0x0F0F0F0F;
    v += v >> 8;
    return (v + (v >> 16)) & 63;
}
#endif

#if defined(__GNUC__)
typedef int64_t Pair __attribute__((vector_size(16), aligned(8), may_alias));
static inline void add_pair(void *p, const void *terms) { *(Pair *)p += *(const Pair *)terms; }
#else
static inline void add_pair(void *p, const void *terms) {
    for (int i = 0; i < 2; i++) ((int64_t *)p)[i] += ((const int64_t *)terms)[i];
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

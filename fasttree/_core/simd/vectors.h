/* The vector primitives of the engine, each with a portable twin of one lane.
 *
 * Ints and Floats take C's own operators, so kernels are written once, in Cython.
 * A Mask holds one bit a lane. operations.pxi says what each primitive does.
 */
#include <stdint.h>
#include <string.h>

typedef uint32_t Mask;

#if defined(FASTTREE_AVX512)

#include <immintrin.h>
#define LANES 16
#define REGISTER_TABLE_SIZE 128
typedef int32_t Ints __attribute__((vector_size(64)));
typedef __m512 Floats;
#define RAW(v) ((__m512i)(v))

static inline void init_simd(void) {}
static inline int count_lanes(Mask m) { return __builtin_popcount(m); }
static inline Ints lane_indices(void) { return (Ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; }
static inline Ints load(const uint32_t *p, Mask m) { return (Ints)_mm512_maskz_loadu_epi32(m, p); }
static inline Ints load_bytes(const uint8_t *p) { return (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p)); }
static inline void store_flags(uint8_t *p, Mask flags, Mask m) { _mm_mask_storeu_epi8(p, m, _mm_maskz_set1_epi8(flags, 1)); }
static inline void store(uint32_t *p, Ints v, Mask m) { _mm512_mask_storeu_epi32(p, m, RAW(v)); }
static inline Ints by_bit(Ints at, int32_t bit, Ints low, Ints high) {
    return (Ints)_mm512_mask_mov_epi32(RAW(low), _mm512_test_epi32_mask(RAW(at), _mm512_set1_epi32(bit)), RAW(high));
}
static inline Ints among_32(const uint32_t *table, Ints at) { return (Ints)_mm512_permutex2var_epi32(_mm512_loadu_si512(table), RAW(at), _mm512_loadu_si512(table + 16)); }
static inline Ints among_64(const uint32_t *table, Ints at) { return by_bit(at, 32, among_32(table, at), among_32(table + 32, at)); }
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) {
    if (size > REGISTER_TABLE_SIZE) return (Ints)_mm512_i32gather_epi32(RAW(at), table, 4);
    if (size <= 32) return among_32(table, at);
    return size <= 64 ? among_64(table, at) : by_bit(at, 64, among_64(table, at), among_64(table + 64, at));
}
static inline Mask odd(Ints v) { return _mm512_test_epi32_mask(RAW(v), _mm512_set1_epi32(1)); }
static inline Mask negative(Ints v) { return _mm512_movepi32_mask(RAW(v)); }
static inline Mask equal(Ints v, int32_t x) { return _mm512_cmpeq_epi32_mask(RAW(v), _mm512_set1_epi32(x)); }
static inline Mask test_bits(Ints v, int32_t x) { return _mm512_test_epi32_mask(RAW(v), _mm512_set1_epi32(x)); }
static inline Ints popcount_lanes(Ints v) { return (Ints)_mm512_popcnt_epi32(RAW(v)); }
static inline Mask greater_equal(Floats v, float x) { return _mm512_cmp_ps_mask(v, _mm512_set1_ps(x), _CMP_GE_OQ); }
static inline Ints blend(Mask m, Ints yes, Ints no) { return (Ints)_mm512_mask_mov_epi32(RAW(no), m, RAW(yes)); }
static inline Ints compress(Ints v, Mask m) { return (Ints)_mm512_mask_compress_epi32(RAW(v), m, RAW(v)); }
static inline Ints lanes_before(Mask m) { return popcount_lanes(((1 << lane_indices()) - 1) & (Ints)_mm512_broadcastmw_epi32(m)); }
static inline Ints prefix_sum(Ints v) {
    v += (Ints)_mm512_alignr_epi32(RAW(v), _mm512_setzero_si512(), 15);
    v += (Ints)_mm512_alignr_epi32(RAW(v), _mm512_setzero_si512(), 14);
    v += (Ints)_mm512_alignr_epi32(RAW(v), _mm512_setzero_si512(), 12);
    return v + (Ints)_mm512_alignr_epi32(RAW(v), _mm512_setzero_si512(), 8);
}
static inline Ints shuffle(Ints v, Ints from) { return (Ints)_mm512_permutexvar_epi32(RAW(from), RAW(v)); }
static inline Ints min_lanes(Ints a, Ints b) { return (Ints)_mm512_min_epi32(RAW(a), RAW(b)); }
static inline Ints max_lanes(Ints a, Ints b) { return (Ints)_mm512_max_epi32(RAW(a), RAW(b)); }
static inline Ints load_as_ints(const double *p, Mask m) {
    __m512i low = _mm512_castsi256_si512(_mm512_cvttpd_epi32(_mm512_maskz_loadu_pd(m, p)));
    return (Ints)_mm512_inserti64x4(low, _mm512_cvttpd_epi32(_mm512_maskz_loadu_pd(m >> 8, p + 8)), 1);
}
static inline Ints add_where_at_least(Ints sums, int32_t x, Ints v, int32_t least) {
    return (Ints)_mm512_mask_add_epi32(RAW(sums), _mm512_cmpge_epi32_mask(RAW(v), _mm512_set1_epi32(least)), RAW(sums), _mm512_set1_epi32(x));
}
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
static inline Floats reciprocal(Floats v) { return _mm512_rcp14_ps(v); }
static inline Floats masked_max(Mask m, Floats top, Floats v) { return _mm512_mask_max_ps(top, m, v, top); }
static inline float reduce_max(Floats v) { return _mm512_reduce_max_ps(v); }

#elif defined(FASTTREE_AVX2)

#include <immintrin.h>
#define LANES 8
#define REGISTER_TABLE_SIZE 8
typedef int32_t Ints __attribute__((vector_size(32)));
typedef __m256 Floats;
#define RAW(v) ((__m256i)(v))

static uint8_t compress_order[256][8], set_before[256][8];
static inline void init_simd(void) {
    for (int m = 0; m < 256; m++)
        for (int lane = 0, seen = 0; lane < 8; seen += m >> lane & 1, lane++) {
            compress_order[m][seen] = lane;
            set_before[m][lane] = seen;
        }
}
static inline int count_lanes(Mask m) { return __builtin_popcount(m); }
static inline Ints lane_indices(void) { return (Ints){0, 1, 2, 3, 4, 5, 6, 7}; }
static inline __m256i as_signs(Mask m) { return _mm256_sllv_epi32(_mm256_set1_epi32(m), RAW(31 - lane_indices())); }
static inline Ints load(const uint32_t *p, Mask m) {
    return (Ints)(m == 255 ? _mm256_loadu_si256((const __m256i *)p) : _mm256_maskload_epi32((const int *)p, as_signs(m)));
}
static inline Ints load_bytes(const uint8_t *p) { return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p)); }
static inline void store(uint32_t *p, Ints v, Mask m) {
    if (m == 255) _mm256_storeu_si256((__m256i *)p, RAW(v));
    else _mm256_maskstore_epi32((int *)p, as_signs(m), RAW(v));
}
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) {
    if (size > REGISTER_TABLE_SIZE) return (Ints)_mm256_i32gather_epi32((const int *)table, RAW(at), 4);
    return (Ints)_mm256_permutevar8x32_epi32(RAW(load(table, 255)), RAW(at));
}
static inline Mask negative(Ints v) { return _mm256_movemask_ps((Floats)v); }
static inline Mask odd(Ints v) { return negative((Ints)_mm256_slli_epi32(RAW(v), 31)); }
static inline Mask equal(Ints v, int32_t x) { return negative(v == x); }
static inline Mask greater_equal(Floats v, float x) { return negative(v >= x); }
static inline Ints blend(Mask m, Ints yes, Ints no) { return (Ints)_mm256_blendv_ps((Floats)no, (Floats)yes, (Floats)as_signs(m)); }
static inline Ints compress(Ints v, Mask m) { return (Ints)_mm256_permutevar8x32_epi32(RAW(v), RAW(load_bytes(compress_order[m]))); }
static inline Ints lanes_before(Mask m) { return load_bytes(set_before[m]); }
static inline Ints prefix_sum(Ints v) {
    v += (Ints)_mm256_slli_si256(RAW(v), 4);
    v += (Ints)_mm256_slli_si256(RAW(v), 8);
    return v + (Ints)_mm256_shuffle_epi32(_mm256_permute2x128_si256(RAW(v), RAW(v), 0x08), 0xff);
}
static inline Ints shuffle(Ints v, Ints from) { return (Ints)_mm256_permutevar8x32_epi32(RAW(v), RAW(from)); }
static inline Ints min_lanes(Ints a, Ints b) { return (Ints)_mm256_min_epi32(RAW(a), RAW(b)); }
static inline Ints max_lanes(Ints a, Ints b) { return (Ints)_mm256_max_epi32(RAW(a), RAW(b)); }
static inline Ints load_as_ints(const double *p, Mask m) {
    __m256d low = _mm256_maskload_pd(p, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(as_signs(m))));
    __m256d high = _mm256_maskload_pd(p + 4, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(as_signs(m >> 4))));
    return (Ints)_mm256_set_m128i(_mm256_cvttpd_epi32(high), _mm256_cvttpd_epi32(low));
}
static inline Floats masked_max(Mask m, Floats top, Floats v) { return _mm256_blendv_ps(top, _mm256_max_ps(v, top), (Floats)as_signs(m)); }
static inline float reduce_max(Floats v) {
    v = _mm256_max_ps(v, _mm256_permute2f128_ps(v, v, 1));
    v = _mm256_max_ps(v, _mm256_permute_ps(v, 0x4e));
    return _mm256_max_ps(v, _mm256_permute_ps(v, 0xb1))[0];
}

#else

#define LANES 1
#define REGISTER_TABLE_SIZE 0
typedef int32_t Ints;
typedef float Floats;

static inline void init_simd(void) {}
static inline int count_lanes(Mask m) { return (int)m; }
static inline Ints lane_indices(void) { return 0; }
static inline Ints load(const uint32_t *p, Mask m) { return m ? (Ints)*p : 0; }
static inline Ints load_bytes(const uint8_t *p) { return *p; }
static inline void store(uint32_t *p, Ints v, Mask m) { if (m) *p = (uint32_t)v; }
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) { return (Ints)table[at]; }
static inline Mask odd(Ints v) { return v & 1; }
static inline Mask negative(Ints v) { return v < 0; }
static inline Mask equal(Ints v, int32_t x) { return v == x; }
static inline Mask greater_equal(Floats v, float x) { return v >= x; }
static inline Ints blend(Mask m, Ints yes, Ints no) { return no ^ ((yes ^ no) & -(Ints)m); }
static inline Ints compress(Ints v, Mask m) { return v; }
static inline Ints lanes_before(Mask m) { return 0; }
static inline Ints prefix_sum(Ints v) { return v; }
static inline Ints shuffle(Ints v, Ints from) { return v; }
static inline Ints min_lanes(Ints a, Ints b) { return a < b ? a : b; }
static inline Ints max_lanes(Ints a, Ints b) { return a < b ? b : a; }
static inline Ints load_as_ints(const double *p, Mask m) { return m ? (Ints)*p : 0; }
static inline Floats masked_max(Mask m, Floats top, Floats v) { return m && v > top ? v : top; }
static inline float reduce_max(Floats v) { return v; }

#endif

#if LANES > 1
static inline Ints broadcast(int32_t x) { return (Ints){0} + x; }
static inline int32_t last_lane(Ints v) { return v[LANES - 1]; }
static inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
#else
static inline Ints broadcast(int32_t x) { return x; }
static inline int32_t last_lane(Ints v) { return v; }
static inline Floats to_floats(Ints v) { return (Floats)v; }
#endif

#if LANES < 16
static inline void store_flags(uint8_t *p, Mask flags, Mask m) {
    for (int lane = 0; lane < LANES; lane++)
        if (m >> lane & 1) p[lane] = flags >> lane & 1;
}
static inline Ints add_where_at_least(Ints sums, int32_t x, Ints v, int32_t least) { return sums + (x & (least - 1 - v) >> 31); }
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

/* Vectors of the same width, with half as many lanes of 64 bits. */
#if LANES > 1
#define WIDE_LANES (LANES / 2)
typedef double Doubles __attribute__((vector_size(4 * LANES)));
typedef int64_t Longs __attribute__((vector_size(4 * LANES)));
static inline Longs less_equal(Doubles v, Doubles limits) { return (Longs)(v <= limits); }
#else
#define WIDE_LANES 1
typedef double Doubles;
typedef int64_t Longs;
static inline Longs less_equal(Doubles v, Doubles limits) { return -(Longs)(v <= limits); }
#endif

#if LANES == 16
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return _mm512_min_pd(v, low); }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return _mm512_max_pd(v, high); }
static inline Doubles promote_to_doubles(Ints v) { return _mm512_cvtps_pd(_mm512_castps512_ps256((Floats)v)); }
#elif LANES == 8
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return _mm256_min_pd(v, low); }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return _mm256_max_pd(v, high); }
static inline Doubles promote_to_doubles(Ints v) { return _mm256_cvtps_pd(_mm256_castps256_ps128((Floats)v)); }
#else
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return v < low ? v : low; }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return v > high ? v : high; }
static inline Doubles promote_to_doubles(Ints v) { float x; memcpy(&x, &v, sizeof x); return x; }
#endif

#if defined(__GNUC__)
typedef int64_t Pair __attribute__((vector_size(16), aligned(8), may_alias));
static inline void add_pair(void *p, const void *terms) { *(Pair *)p += *(const Pair *)terms; }
#else
static inline void add_pair(void *p, const void *terms) { for (int i = 0; i < 2; i++) ((int64_t *)p)[i] += ((const int64_t *)terms)[i]; }
#endif

static inline Doubles broadcast_double(double x) { return x - (Doubles){0}; }
static inline Longs broadcast_long(int64_t x) { return x + (Longs){0}; }
static inline Doubles load_doubles(const void *p) { Doubles v; memcpy(&v, p, sizeof v); return v; }
static inline Longs load_longs(const void *p) { Longs v; memcpy(&v, p, sizeof v); return v; }
static inline void store_doubles(double *p, Doubles v) { memcpy(p, &v, sizeof v); }
static inline void store_longs(int64_t *p, Longs v) { memcpy(p, &v, sizeof v); }
static inline Doubles mask_as_nan(Doubles v, Longs where) { where |= load_longs(&v); return load_doubles(&where); }

static inline Floats broadcast_float(float x) { return x - (Floats){0}; }
static inline Floats load_floats(const float *p) { Floats v; memcpy(&v, p, sizeof v); return v; }
static inline Ints bits_of(Floats v) { Ints bits; memcpy(&bits, &v, sizeof v); return bits; }
static inline Floats floats_of(Ints bits) { return load_floats((const float *)&bits); }
static inline void store_floats(float *p, Floats v) { memcpy(p, &v, sizeof v); }

#define ALL_LANES ((1u << LANES) - 1)
static inline Mask first_lanes(int32_t count) { return count >= LANES ? ALL_LANES : (1u << count) - 1; }
static inline int first_lane(Mask m) { return count_lanes((m - 1) & ~m); }

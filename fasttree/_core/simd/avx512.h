/* The vector operations for AVX-512: 16 lanes. Included by vectors.h. */
#include <immintrin.h>
#define LANES 16
#define REGISTER_TABLE_SIZE 128
typedef int32_t Ints __attribute__((vector_size(64)));
typedef __m512 Floats;
#define RAW(v) ((__m512i)(v))

static inline void init_simd(void) {}
static inline int count_lanes(Mask m) { return __builtin_popcount(m); }
static inline Ints lane_indices(void) {
    return (Ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
}
static inline Ints load(const uint32_t *p, Mask m) { return (Ints)_mm512_maskz_loadu_epi32(m, p); }
static inline Ints load_bytes(const uint8_t *p) {
    return (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p));
}
static inline void store_flags(uint8_t *p, Mask flags, Mask m) {
    _mm_mask_storeu_epi8(p, m, _mm_maskz_set1_epi8(flags, 1));
}
static inline void store(uint32_t *p, Ints v, Mask m) { _mm512_mask_storeu_epi32(p, m, RAW(v)); }
/* Take `high` in the lanes where `at` has the bit set, and `low` in the others. */
static inline Ints blend_by_bit(Ints at, int32_t bit, Ints low, Ints high) {
    return (Ints)_mm512_mask_mov_epi32(
        RAW(low), _mm512_test_epi32_mask(RAW(at), _mm512_set1_epi32(bit)), RAW(high));
}
/* Look-ups in tables of 32 and 64 items, by permutes, which are faster than a gather. */
static inline Ints lookup_32(const uint32_t *table, Ints at) {
    return (Ints)_mm512_permutex2var_epi32(
        _mm512_loadu_si512(table), RAW(at), _mm512_loadu_si512(table + 16));
}
static inline Ints lookup_64(const uint32_t *table, Ints at) {
    return blend_by_bit(at, 32, lookup_32(table, at), lookup_32(table + 32, at));
}
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) {
    if (size > REGISTER_TABLE_SIZE) return (Ints)_mm512_i32gather_epi32(RAW(at), table, 4);
    if (size <= 32) return lookup_32(table, at);
    return size <= 64 ? lookup_64(table, at)
                      : blend_by_bit(at, 64, lookup_64(table, at), lookup_64(table + 64, at));
}
static inline Mask odd(Ints v) { return _mm512_test_epi32_mask(RAW(v), _mm512_set1_epi32(1)); }
static inline Mask negative(Ints v) { return _mm512_movepi32_mask(RAW(v)); }
static inline Mask equal(Ints v, int32_t x) {
    return _mm512_cmpeq_epi32_mask(RAW(v), _mm512_set1_epi32(x));
}
static inline Mask test_bits(Ints v, int32_t x) {
    return _mm512_test_epi32_mask(RAW(v), _mm512_set1_epi32(x));
}
static inline Ints popcount_lanes(Ints v) { return (Ints)_mm512_popcnt_epi32(RAW(v)); }
static inline Mask greater_equal(Floats v, float x) {
    return _mm512_cmp_ps_mask(v, _mm512_set1_ps(x), _CMP_GE_OQ);
}
static inline Ints blend(Mask m, Ints yes, Ints no) {
    return (Ints)_mm512_mask_mov_epi32(RAW(no), m, RAW(yes));
}
static inline Ints compress(Ints v, Mask m) {
    return (Ints)_mm512_mask_compress_epi32(RAW(v), m, RAW(v));
}
static inline Ints lanes_before(Mask m) {
    return popcount_lanes(((1 << lane_indices()) - 1) & (Ints)_mm512_broadcastmw_epi32(m));
}
static inline Ints prefix_sum(Ints v) {
    __m512i zero = _mm512_setzero_si512(), sums = RAW(v);
    sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 15));
    sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 14));
    sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 12));
    return (Ints)_mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 8));
}
static inline Ints shuffle(Ints v, Ints from) {
    return (Ints)_mm512_permutexvar_epi32(RAW(from), RAW(v));
}
static inline Ints min_lanes(Ints a, Ints b) { return (Ints)_mm512_min_epi32(RAW(a), RAW(b)); }
static inline Ints max_lanes(Ints a, Ints b) { return (Ints)_mm512_max_epi32(RAW(a), RAW(b)); }
static inline Ints load_as_ints(const double *p, Mask m) {
    __m512i low = _mm512_castsi256_si512(_mm512_cvttpd_epi32(_mm512_maskz_loadu_pd(m, p)));
    return (Ints)_mm512_inserti64x4(
        low, _mm512_cvttpd_epi32(_mm512_maskz_loadu_pd(m >> 8, p + 8)), 1);
}
static inline Ints add_where_at_least(Ints sums, int32_t x, Ints v, int32_t least) {
    return (Ints)_mm512_mask_add_epi32(
        RAW(sums), _mm512_cmpge_epi32_mask(RAW(v), _mm512_set1_epi32(least)),
        RAW(sums), _mm512_set1_epi32(x));
}
static inline Ints add_where_any(Ints sums, int32_t x, Ints v, int32_t bits) {
    return (Ints)_mm512_mask_add_epi32(
        RAW(sums), test_bits(v, bits), RAW(sums), _mm512_set1_epi32(x));
}
static inline Ints blend_by_sign(Ints signs, Ints yes, Ints no) {
    return blend(negative(signs), yes, no);
}
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
static inline Floats reciprocal(Floats v) { return _mm512_rcp14_ps(v); }
static inline Floats masked_max(Mask m, Floats top, Floats v) {
    return _mm512_mask_max_ps(top, m, v, top);
}
static inline Floats max_where_odd(Ints flags, Floats top, Floats v) {
    return masked_max(odd(flags), top, v);
}
static inline Floats max_floats(Floats top, Floats v) { return _mm512_max_ps(v, top); }
static inline float reduce_max(Floats v) { return _mm512_reduce_max_ps(v); }

/* Lanes of 64 bits. */
#define WIDE_LANES 8
typedef double Doubles __attribute__((vector_size(64)));
typedef int64_t Longs __attribute__((vector_size(64)));
static inline Mask true_lanes(Longs v) { return _mm512_movepi64_mask((__m512i)v); }
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return _mm512_min_pd(v, low); }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return _mm512_max_pd(v, high); }

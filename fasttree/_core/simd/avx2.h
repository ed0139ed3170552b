/* The vector operations for AVX2: 8 lanes. Included by vectors.h. */
#include <immintrin.h>
#define LANES 8
#define REGISTER_TABLE_SIZE 8
typedef int32_t Ints __attribute__((vector_size(32)));
typedef __m256 Floats;
#define RAW(v) ((__m256i)(v))

/* Tables by mask, for compress and lanes_before, which AVX2 has no instructions for. */
static uint8_t compress_order[256][8], n_lanes_before[256][8];
static inline void init_simd(void) {
    for (int m = 0; m < 256; m++)
        for (int lane = 0, seen = 0; lane < 8; seen += m >> lane & 1, lane++) {
            compress_order[m][seen] = lane;
            n_lanes_before[m][lane] = seen;
        }
}
static inline int count_lanes(Mask m) { return __builtin_popcount(m); }
static inline Ints lane_indices(void) { return (Ints){0, 1, 2, 3, 4, 5, 6, 7}; }
/* Move each bit of a mask to the sign bit of its lane, where AVX2 expects it. */
static inline __m256i sign_bits(Mask m) {
    return _mm256_sllv_epi32(_mm256_set1_epi32(m), RAW(31 - lane_indices()));
}
static inline Ints load(const uint32_t *p, Mask m) {
    return (Ints)(m == 255 ? _mm256_loadu_si256((const __m256i *)p)
                           : _mm256_maskload_epi32((const int *)p, sign_bits(m)));
}
static inline Ints load_bytes(const uint8_t *p) {
    return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p));
}
static inline void store(uint32_t *p, Ints v, Mask m) {
    if (m == 255) _mm256_storeu_si256((__m256i *)p, RAW(v));
    else _mm256_maskstore_epi32((int *)p, sign_bits(m), RAW(v));
}
/* Plain loads beat the gather instruction, which is slow on AMD's CPUs and many of Intel's. */
static inline __m128i lookup_four(const uint32_t *table, __m128i at) {
    uint64_t low = _mm_cvtsi128_si64(at), high = _mm_extract_epi64(at, 1);
    return _mm_setr_epi32(
        table[(uint32_t)low], table[low >> 32], table[(uint32_t)high], table[high >> 32]);
}
/* Near its limit on inlining, GCC would otherwise call this from the loop that partitions. */
__attribute__((always_inline))
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) {
    if (size > REGISTER_TABLE_SIZE)
        return (Ints)_mm256_set_m128i(lookup_four(table, _mm256_extracti128_si256(RAW(at), 1)),
                                      lookup_four(table, _mm256_castsi256_si128(RAW(at))));
    return (Ints)_mm256_permutevar8x32_epi32(RAW(load(table, 255)), RAW(at));
}
static inline Mask negative(Ints v) { return _mm256_movemask_ps((Floats)v); }
static inline Mask odd(Ints v) { return negative((Ints)_mm256_slli_epi32(RAW(v), 31)); }
static inline Mask equal(Ints v, int32_t x) { return negative(v == x); }
static inline Mask greater_equal(Floats v, float x) { return negative(v >= x); }
static inline Ints blend_by_sign(Ints signs, Ints yes, Ints no) {
    return (Ints)_mm256_blendv_ps((Floats)no, (Floats)yes, (Floats)signs);
}
static inline Ints blend(Mask m, Ints yes, Ints no) {
    return blend_by_sign((Ints)sign_bits(m), yes, no);
}
static inline Ints compress(Ints v, Mask m) {
    return (Ints)_mm256_permutevar8x32_epi32(RAW(v), RAW(load_bytes(compress_order[m])));
}
static inline Ints lanes_before(Mask m) { return load_bytes(n_lanes_before[m]); }
static inline Ints prefix_sum(Ints v) {
    __m256i sums = _mm256_add_epi32(RAW(v), _mm256_slli_si256(RAW(v), 4));
    sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
    __m256i of_low_half = _mm256_shuffle_epi32(_mm256_permute2x128_si256(sums, sums, 0x08), 0xff);
    return (Ints)_mm256_add_epi32(sums, of_low_half);
}
static inline Ints shuffle(Ints v, Ints from) {
#if defined(__clang__)
    return (Ints)_mm256_permutevar8x32_epi32(RAW(v), RAW(from));
#else /* Only in this form does GCC use a faster instruction for a constant order. */
    return __builtin_shuffle(v, from);
#endif
}
static inline Ints popcount_lanes(Ints v) {
    __m256i by_nibble =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i by_byte = _mm256_add_epi8(_mm256_shuffle_epi8(by_nibble, RAW(v & 0x0F0F0F0F)),
                                      _mm256_shuffle_epi8(by_nibble, RAW(v >> 4 & 0x0F0F0F0F)));
    return (Ints)_mm256_madd_epi16(
        _mm256_maddubs_epi16(by_byte, _mm256_set1_epi8(1)), _mm256_set1_epi16(1));
}
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
static inline Ints min_lanes(Ints a, Ints b) { return (Ints)_mm256_min_epi32(RAW(a), RAW(b)); }
static inline Ints max_lanes(Ints a, Ints b) { return (Ints)_mm256_max_epi32(RAW(a), RAW(b)); }
static inline Ints load_as_ints(const double *p, Mask m) {
    __m256d low =
        _mm256_maskload_pd(p, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(sign_bits(m))));
    __m256d high =
        _mm256_maskload_pd(p + 4, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(sign_bits(m >> 4))));
    return (Ints)_mm256_set_m128i(_mm256_cvttpd_epi32(high), _mm256_cvttpd_epi32(low));
}
static inline Floats masked_max(Mask m, Floats top, Floats v) {
    return _mm256_blendv_ps(top, _mm256_max_ps(v, top), (Floats)sign_bits(m));
}
static inline Floats max_floats(Floats top, Floats v) { return _mm256_max_ps(v, top); }
static inline float reduce_max(Floats v) {
    v = _mm256_max_ps(v, _mm256_permute2f128_ps(v, v, 1));
    v = _mm256_max_ps(v, _mm256_permute_ps(v, 0x4e));
    return _mm256_max_ps(v, _mm256_permute_ps(v, 0xb1))[0];
}

/* Lanes of 64 bits. */
#define WIDE_LANES 4
typedef double Doubles __attribute__((vector_size(32)));
typedef int64_t Longs __attribute__((vector_size(32)));
static inline Mask true_lanes(Longs v) { return _mm256_movemask_pd((Doubles)v); }
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return _mm256_min_pd(v, low); }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return _mm256_max_pd(v, high); }

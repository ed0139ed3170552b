/* The vector operations that need instructions of SSE4.2. Included by simd128.h. */
#include <nmmintrin.h>
#define RAW(v) ((__m128i)(v))

static inline int count_lanes(Mask m) { return __builtin_popcount(m); }
static inline Ints load_bytes(const uint8_t *p) {
    int32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return (Ints)_mm_cvtepu8_epi32(_mm_cvtsi32_si128(bytes));
}
static inline Mask negative(Ints v) { return _mm_movemask_ps((Floats)v); }
static inline Mask odd(Ints v) { return negative((Ints)_mm_slli_epi32(RAW(v), 31)); }
static inline Mask mask_of(Ints comparison) { return negative(comparison); }
static inline Ints blend_by_sign(Ints signs, Ints yes, Ints no) {
    return (Ints)_mm_blendv_ps((Floats)no, (Floats)yes, (Floats)signs);
}
static inline Ints choose_lanes(Ints comparison, Ints yes, Ints no) {
    return blend_by_sign(comparison, yes, no);
}
static inline Ints shuffle_bytes(Ints v, Ints from) {
    return (Ints)_mm_shuffle_epi8(RAW(v), RAW(from));
}
static inline Ints lookup_eight(Ints low, Ints high, Ints at) {
    Ints from = byte_indices(at); /* the shuffle ignores the bit that picks a half */
    return blend_by_sign(3 - at, shuffle_bytes(high, from), shuffle_bytes(low, from));
}
static inline Ints prefix_sum(Ints v) {
    __m128i pairs = _mm_add_epi32(RAW(v), _mm_slli_si128(RAW(v), 4));
    return (Ints)_mm_add_epi32(pairs, _mm_slli_si128(pairs, 8));
}
static inline Ints popcount_lanes(Ints v) {
    __m128i by_nibble = _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
    __m128i by_byte = _mm_add_epi8(_mm_shuffle_epi8(by_nibble, RAW(v & 0x0F0F0F0F)),
                                   _mm_shuffle_epi8(by_nibble, RAW(v >> 4 & 0x0F0F0F0F)));
    return (Ints)_mm_madd_epi16(_mm_maddubs_epi16(by_byte, _mm_set1_epi8(1)), _mm_set1_epi16(1));
}
static inline Ints min_lanes(Ints a, Ints b) { return (Ints)_mm_min_epi32(RAW(a), RAW(b)); }
static inline Ints max_lanes(Ints a, Ints b) { return (Ints)_mm_max_epi32(RAW(a), RAW(b)); }
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
static inline Floats max_floats(Floats top, Floats v) { return _mm_max_ps(v, top); }
static inline float reduce_max(Floats v) {
    v = _mm_max_ps(v, _mm_shuffle_ps(v, v, 0x4e));
    return _mm_max_ps(v, _mm_shuffle_ps(v, v, 0xb1))[0];
}
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return _mm_min_pd(v, low); }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return _mm_max_pd(v, high); }

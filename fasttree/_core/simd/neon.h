/* The vector operations that need instructions of ARM64's NEON. Included by simd128.h. */
#include <arm_neon.h>
#define RAW(v) ((int32x4_t)(v))

/* A nibble for each mask. Counting bits would take a trip through a vector register. */
static inline int count_lanes(Mask m) { return 0x4332322132212110ULL >> 4 * m & 15; }
static inline Ints load_bytes(const uint8_t *p) {
    uint32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return (Ints)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(bytes))));
}
static inline Mask mask_of(Ints comparison) {
    return vaddvq_s32(RAW(comparison & ((Ints){1, 2, 4, 8})));
}
static inline Mask negative(Ints v) { return mask_of(v < 0); }
static inline Mask odd(Ints v) { return mask_of((Ints)vtstq_s32(RAW(v), vdupq_n_s32(1))); }
static inline Ints choose_lanes(Ints comparison, Ints yes, Ints no) {
    return (Ints)vbslq_s32((uint32x4_t)comparison, RAW(yes), RAW(no));
}
static inline Ints blend_by_sign(Ints signs, Ints yes, Ints no) {
    return choose_lanes(signs < 0, yes, no);
}
static inline Ints shuffle_bytes(Ints v, Ints from) {
    return (Ints)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)from);
}
static inline Ints lookup_eight(Ints low, Ints high, Ints at) {
    uint8x16x2_t table = {{(uint8x16_t)low, (uint8x16_t)high}};
    return (Ints)vqtbl2q_u8(table, (uint8x16_t)byte_indices(at));
}
static inline Ints prefix_sum(Ints v) {
    uint32x4_t zero = vdupq_n_u32(0), pairs = (uint32x4_t)v + vextq_u32(zero, (uint32x4_t)v, 3);
    return (Ints)(pairs + vextq_u32(zero, pairs, 2));
}
static inline Ints popcount_lanes(Ints v) {
    return (Ints)vpaddlq_u16(vpaddlq_u8(vcntq_u8((uint8x16_t)v)));
}
static inline Ints min_lanes(Ints a, Ints b) { return (Ints)vminq_s32(RAW(a), RAW(b)); }
static inline Ints max_lanes(Ints a, Ints b) { return (Ints)vmaxq_s32(RAW(a), RAW(b)); }
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
static inline Floats max_floats(Floats top, Floats v) { return vmaxnmq_f32(top, v); }
static inline float reduce_max(Floats v) { return vmaxnmvq_f32(v); }
/* Not by vminnm, which skips only quiet NaNs: these two see the caller's own values. */
static inline Doubles min_skip_nan(Doubles v, Doubles low) {
    return vbslq_f64(vcltq_f64(v, low), v, low);
}
static inline Doubles max_skip_nan(Doubles v, Doubles high) {
    return vbslq_f64(vcgtq_f64(v, high), v, high);
}

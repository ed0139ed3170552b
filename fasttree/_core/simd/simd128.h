/* The vector operations for 128 bits: 4 lanes. Included by vectors.h.
 *
 * sse.h or neon.h gives those that need an instruction of their own. This file builds the rest.
 */
#define LANES 4
#define WIDE_LANES 2
#define REGISTER_TABLE_SIZE 8
typedef int32_t Ints __attribute__((vector_size(16)));
typedef float Floats __attribute__((vector_size(16)));
typedef double Doubles __attribute__((vector_size(16)));
typedef int64_t Longs __attribute__((vector_size(16)));

/* Turn the index of a lane into those of its four bytes. */
static inline Ints byte_indices(Ints lanes) { return lanes * 0x04040404 + 0x03020100; }

#if defined(__aarch64__)
#include "neon.h"
#else
#include "sse.h"
#endif

/* Tables by mask, for operations that have no instruction. */
static Ints compress_order[16], n_lanes_before[16], lanes_of_mask[16];

static inline Ints lane_indices(void) { return (Ints){0, 1, 2, 3}; }
static inline void init_simd(void) {
    for (int m = 0; m < 16; m++) {
        Ints order = {0};
        for (int lane = 0, seen = 0; lane < 4; seen += m >> lane & 1, lane++) {
            order[seen] = lane;
            n_lanes_before[m][lane] = seen;
            lanes_of_mask[m][lane] = -(m >> lane & 1);
        }
        compress_order[m] = byte_indices(order);
    }
}

/* Neither instruction set can mask a load or a store. A lane outside the mask is given a harmless
   address instead. */
static inline Ints load(const uint32_t *p, Mask m) {
    static const uint32_t zeros[4];
    Ints v;
    if (__builtin_expect(m == 15, 1)) return memcpy(&v, p, sizeof v), v;
    for (int lane = 0; lane < 4; lane++) v[lane] = (m >> lane & 1 ? p : zeros)[lane];
    return v;
}
static inline void store(uint32_t *p, Ints v, Mask m) {
    uint32_t ignored[4];
    if (__builtin_expect(m == 15, 1)) memcpy(p, &v, sizeof v);
    else for (int lane = 0; lane < 4; lane++) (m >> lane & 1 ? p : ignored)[lane] = v[lane];
}
static inline Ints load_as_ints(const double *p, Mask m) {
    static const double zeros[4];
    double __attribute__((vector_size(32))) v;
    if (__builtin_expect(m == 15, 1)) memcpy(&v, p, sizeof v);
    else for (int lane = 0; lane < 4; lane++) v[lane] = (m >> lane & 1 ? p : zeros)[lane];
    return __builtin_convertvector(v, Ints);
}
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) {
    if (__builtin_constant_p(size) && size <= REGISTER_TABLE_SIZE)
        return lookup_eight(load(table, 15), load(table + 4, 15), at);
    /* A lane at a time: Clang 20 to 22 miscompile reading two as one 64-bit word. */
    return (Ints){table[(uint32_t)at[0]], table[(uint32_t)at[1]], table[(uint32_t)at[2]],
                  table[(uint32_t)at[3]]};
}

static inline Mask true_lanes(Longs v) { return negative((Ints)v) >> 1 & 3; }
static inline Mask equal(Ints v, int32_t x) { return mask_of(v == x); }
static inline Mask greater_equal(Floats v, float x) { return mask_of(v >= x); }
static inline Ints blend(Mask m, Ints yes, Ints no) {
    return choose_lanes(lanes_of_mask[m & 15], yes, no);
}
static inline Ints compress(Ints v, Mask m) { return shuffle_bytes(v, compress_order[m]); }
static inline Ints lanes_before(Mask m) { return n_lanes_before[m]; }
static inline Ints shuffle(Ints v, Ints from) {
#if defined(__clang__)
    return shuffle_bytes(v, byte_indices(from));
#else /* Only in this form does GCC use a faster instruction for a constant order. */
    return __builtin_shuffle(v, from);
#endif
}
static inline Floats masked_max(Mask m, Floats top, Floats v) {
    return (Floats)blend(m, (Ints)max_floats(top, v), (Ints)top);
}

/* The vector operations for any CPU and compiler: one lane of plain C. Included by vectors.h. */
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
static inline Ints table_lookup(const uint32_t *table, int32_t size, Ints at) {
    return (Ints)table[at];
}
static inline Mask odd(Ints v) { return v & 1; }
static inline Mask negative(Ints v) { return v < 0; }
static inline Mask equal(Ints v, int32_t x) { return v == x; }
static inline Mask greater_equal(Floats v, float x) { return v >= x; }
static inline Ints blend(Mask m, Ints yes, Ints no) { return no ^ ((yes ^ no) & -(Ints)m); }
static inline Ints blend_by_sign(Ints signs, Ints yes, Ints no) {
    return blend(signs < 0, yes, no);
}
static inline Ints popcount_lanes(Ints v) {
    v -= v >> 1 & 0x55555555;
    v = (v & 0x33333333) + (v >> 2 & 0x33333333);
    v = (v + (v >> 4)) & 0x0F0F0F0F;
    v += v >> 8;
    return (v + (v >> 16)) & 63;
}
static inline Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
static inline Ints compress(Ints v, Mask m) { return v; }
static inline Ints lanes_before(Mask m) { return 0; }
static inline Ints prefix_sum(Ints v) { return v; }
static inline Ints shuffle(Ints v, Ints from) { return v; }
static inline Ints min_lanes(Ints a, Ints b) { return a < b ? a : b; }
static inline Ints max_lanes(Ints a, Ints b) { return a < b ? b : a; }
static inline Ints load_as_ints(const double *p, Mask m) { return m ? (Ints)*p : 0; }
static inline Floats masked_max(Mask m, Floats top, Floats v) { return m && v > top ? v : top; }
static inline Floats max_floats(Floats top, Floats v) { return v > top ? v : top; }
static inline float reduce_max(Floats v) { return v; }

/* Lanes of 64 bits. */
#define WIDE_LANES 1
typedef double Doubles;
typedef int64_t Longs;
static inline Mask true_lanes(Longs v) { return v & 1; }
static inline Doubles min_skip_nan(Doubles v, Doubles low) { return v < low ? v : low; }
static inline Doubles max_skip_nan(Doubles v, Doubles high) { return v > high ? v : high; }

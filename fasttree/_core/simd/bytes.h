/* Vectors of 16 signed bytes, for the bitmask predictor. Every supported CPU has that width, so
   the prediction module needs only one build. A compiler without vector types gets one lane.
   A comparison gives -1 in the lanes where it holds, and 0 elsewhere. */
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define BYTE_LANES 16
typedef int8_t Bytes __attribute__((vector_size(BYTE_LANES)));
static inline Bytes bytes_greater(Bytes a, Bytes b) { return (Bytes)(a > b); }
static inline Bytes bytes_equal(Bytes a, Bytes b) { return (Bytes)(a == b); }
#else
#define BYTE_LANES 1
typedef int8_t Bytes;
static inline Bytes bytes_greater(Bytes a, Bytes b) { return -(a > b); }
static inline Bytes bytes_equal(Bytes a, Bytes b) { return -(a == b); }
#endif

static inline Bytes broadcast_byte(int8_t x) { return x + (Bytes){0}; }
static inline Bytes load_bytes(const int8_t *p) { Bytes v; memcpy(&v, p, sizeof v); return v; }

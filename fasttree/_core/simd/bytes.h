/* Vectors of signed bytes, of a width that every CPU has, and their twin of one lane. */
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

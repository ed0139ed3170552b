/* The number of bits that an integer needs, as in Python's int.bit_length. */
#include <stdint.h>

#if defined(__GNUC__)
static inline int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }
#else
#include <intrin.h>
static inline int bit_length(uint64_t x) {
    unsigned long top;
    return _BitScanReverse64(&top, x) ? top + 1 : 0;
}
#endif

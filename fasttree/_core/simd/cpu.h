/* Whether this CPU has the instructions that setup.py compiles each x86-64 engine for.
 *
 * This asks the CPU itself, since __builtin_cpu_supports finds nothing in Zig's builds for Windows.
 */
#if defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>

/* The sets of registers that the operating system has to save, as bits of XCR0. */
enum { AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xE6 };

static inline int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static inline int runs(unsigned registers, unsigned wanted_in_ebx, unsigned wanted_in_ecx) {
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has_all(ecx, bit_OSXSAVE | bit_FMA)) return 0;
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    return has_all(eax, registers) && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)
           && has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2 | wanted_in_ebx)
           && has_all(ecx, wanted_in_ecx);
}
static inline int runs_avx2(void) { return runs(AVX_REGISTERS, 0, 0); }
static inline int runs_avx512(void) {
    return runs(AVX512_REGISTERS,
                bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL | bit_AVX512CD,
                bit_AVX512VPOPCNTDQ);
}
#else
static inline int runs_avx2(void) { return 0; }
static inline int runs_avx512(void) { return 0; }
#endif

/* Whether this CPU has the instructions that setup.py compiles each engine for. */
#if defined(__GNUC__) && defined(__x86_64__)
#define HAS __builtin_cpu_supports
#else
#define HAS(feature) 0
#endif

/* NumPy needs SSE4.2 itself, and every ARM64 CPU has NEON. */
static inline int runs_simd128(void) { return 1; }
static inline int runs_avx2(void) {
    return HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("fma");
}
static inline int runs_avx512(void) {
    return runs_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl")
           && HAS("avx512cd") && HAS("avx512vpopcntdq");
}

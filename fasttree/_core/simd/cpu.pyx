"""Which builds of the engine this CPU can run."""

cdef extern from *:
    """
    #if defined(FASTTREE_X86_BUILDS)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define RUNS_AVX2 (HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("fma") && HAS("popcnt"))
    #define RUNS_AVX512 (RUNS_AVX2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") \
                         && HAS("avx512vl") && HAS("avx512cd") && HAS("avx512vpopcntdq"))
    """
    const bint RUNS_AVX2, RUNS_AVX512


def instruction_sets():
    """Return the names of the usable builds, fastest first."""
    usable = {"avx512": RUNS_AVX512, "avx2": RUNS_AVX2, "portable": True}
    return [name for name in usable if usable[name]]

"""Which instruction sets this CPU can run."""

cdef extern from "simd/cpu.h":
    bint runs_avx512()
    bint runs_avx2()


def supported_sets():
    """Return the names of the engines that this CPU could run, fastest first."""
    # NumPy needs SSE4.2 itself, and every ARM64 CPU has NEON.
    supported = {"avx512": runs_avx512(), "avx2": runs_avx2(), "simd128": True, "portable": True}
    return [name for name in supported if supported[name]]

# Hints to the compiler and the CPU, which never change a result.
#
# Provides: prefetch, unlikely
# Uses: nothing

cdef extern from "simd/prefetch.h" nogil:
    void prefetch(const void* address)

cdef extern from * nogil:
    bint unlikely(bint condition)  # a macro that Cython puts in every module

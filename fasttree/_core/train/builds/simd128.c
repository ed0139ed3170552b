/* The engine for ARM64, and for x86-64 CPUs with SSE4.2. */
#define FASTTREE_SIMD128
#define PyInit_engine PyInit_simd128
#include "engine.c"

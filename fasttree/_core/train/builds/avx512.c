/* The engine for x86-64 CPUs with AVX-512. A universal build for macOS compiles it for ARM too. */
#if defined(__x86_64__)
#define FASTTREE_AVX512
#define PyInit_engine PyInit_avx512
#include "engine.c"
#endif

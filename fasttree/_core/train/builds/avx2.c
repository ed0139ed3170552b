/* The engine for x86-64 CPUs with AVX2. A universal build for macOS compiles it for ARM too. */
#if defined(__x86_64__)
#define FASTTREE_AVX2
#define PyInit_engine PyInit_avx2
#include "engine.c"
#endif

/* The engine for any CPU and compiler. */
#define PyInit_engine PyInit_portable
#include "engine.c"

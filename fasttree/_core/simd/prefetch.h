/* A hint that memory will be read soon. Any address is safe. */
#if defined(__GNUC__)
#define prefetch(address) __builtin_prefetch(address)
#else
#define prefetch(address) ((void)(address))
#endif

/* For a loop of masked loads, which the CPU does not run ahead of by itself. */
#define prefetch_ahead(address) prefetch((const char *)(address) + 2048)

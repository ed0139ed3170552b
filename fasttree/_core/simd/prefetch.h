/* A hint that memory will be read soon. Any address is safe. */
#if defined(__GNUC__)
#define prefetch(address) __builtin_prefetch(address)
#else
#define prefetch(address) ((void)(address))
#endif

/* For loops of masked loads, which the CPU's own prefetcher does not follow. */
#define prefetch_ahead(address) prefetch((const char *)(address) + 2048)

/* Asks Linux to back a large block with huge pages, whose first touch costs far less. */
#if defined(__linux__)
#include <sys/mman.h>
static inline void advise_huge_pages(void *block, size_t size) {
    size_t skipped = -(size_t)block % 4096;
    madvise((char *)block + skipped, size - skipped, MADV_HUGEPAGE);
}
#else
static inline void advise_huge_pages(void *block, size_t size) {}
#endif

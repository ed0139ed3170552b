/* Tells AddressSanitizer which bytes of a block are lent out. Other builds do nothing here. */
#if defined(FASTTREE_SANITIZE)
#include <sanitizer/asan_interface.h>
#define SANITIZED 1
#define forbid_access __asan_poison_memory_region
#define allow_access __asan_unpoison_memory_region
#else
#define SANITIZED 0
#define forbid_access(memory, size) ((void)0)
#define allow_access(memory, size) ((void)0)
#endif

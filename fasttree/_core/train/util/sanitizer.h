/* Hooks for the sanitizer build, which checks invariants and tells AddressSanitizer which bytes of
 * a pooled block are in use. In other builds they do nothing. */
#if defined(FASTTREE_SANITIZE)
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#define SANITIZED 1
#define check_invariant(holds) \
    ((holds) ? (void)0 : (fprintf(stderr, "Broken invariant in %s\n", __func__), abort()))
#define forbid_access __asan_poison_memory_region
#define allow_access __asan_unpoison_memory_region
#else
#define SANITIZED 0
#define check_invariant(holds) ((void)(holds))
#define forbid_access(memory, size) ((void)0)
#define allow_access(memory, size) ((void)0)
#endif

/* Atomic counters and a yield, with which threads hand over short jobs without sleeping. */
#include <stdint.h>

#if defined(_WIN32)
#include <windows.h>
static inline void let_others_run(void) { SwitchToThread(); }
#else
#include <sched.h>
static inline void let_others_run(void) { sched_yield(); }
#endif

#if defined(__GNUC__)
static inline int64_t fetch_and_add(int64_t *p, int64_t x) {
    return __atomic_fetch_add(p, x, __ATOMIC_SEQ_CST);
}
static inline int64_t fetch(int64_t *p) { return __atomic_load_n(p, __ATOMIC_SEQ_CST); }
#else
static inline int64_t fetch_and_add(int64_t *p, int64_t x) {
    return InterlockedExchangeAdd64(p, x);
}
static inline int64_t fetch(int64_t *p) { return InterlockedExchangeAdd64(p, 0); }
#endif

/* compiler.h: hints to the compiler, and small macros that every folder uses. */
#pragma once

#define MT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MT_INLINE static inline __attribute__((always_inline))
#define MT_NOINLINE __attribute__((noinline))
#define MT_COLD __attribute__((noinline, cold))
#define MT_HIDDEN __attribute__((visibility("hidden"))) /* on data, saves a load at each use */
#define MT_CACHE_ALIGNED _Alignas(64)

/* Any other model may call the loader, which allocates. */
#define MT_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define MT_COUNT(array) (sizeof(array) / sizeof(array)[0])
#define MT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MT_MAX(a, b) ((a) > (b) ? (a) : (b))

#define MT_GOLDEN 0x9e3779b97f4a7c15U /* 2^64 divided by the golden ratio: a multiplier for hashes */

/* clock.h: reading the time, and sleeping without being a cancellation point. */
#pragma once

#include "arch/compiler.h"
#include "common/syscall.h"

#include <stdint.h>
#include <time.h>

/* The system call, until the tracer has found the vDSO. Never clock_gettime(), which tests replace. */
extern MT_HIDDEN int (*mt_clock_source)(clockid_t clock, struct timespec *now);

MT_INLINE struct timespec mt_clock_read(clockid_t clock)
{
    struct timespec now;
    mt_clock_source(clock, &now);
    return now;
}

MT_INLINE uint64_t mt_clock_ns(clockid_t clock)
{
    struct timespec now = mt_clock_read(clock);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Between two looks at what another thread is doing. */
enum { MT_SHORT_NAP_NS = 50000 };

/* `ns` is less than a second. A signal may cut the sleep short. */
static inline void mt_nap(long ns)
{
    MT_SYSCALL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = ns}, NULL);
}

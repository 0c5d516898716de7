#include "common/clock.h"

static int ask_kernel(clockid_t clock, struct timespec *now)
{
    return (int)MT_SYSCALL(SYS_clock_gettime, clock, now);
}

int (*mt_clock_source)(clockid_t, struct timespec *) = ask_kernel;

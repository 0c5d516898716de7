#include "tracer/timing.h"

#include <time.h>

uint64_t mt_timing_read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The least that two reads in a row have differed by is the clock's own cost. */
uint64_t mt_timing_ns_since(uint64_t start)
{
    enum { CALIBRATIONS = 64 };
    static _Atomic uint64_t clock_cost;
    uint64_t spent = mt_timing_read_clock() - start, cost = clock_cost;
    if (!cost) {
        cost = UINT64_MAX;
        for (int i = 0; i < CALIBRATIONS; i++) {
            uint64_t first = mt_timing_read_clock(), apart = mt_timing_read_clock() - first;
            cost = MT_MIN(cost, apart);
        }
        clock_cost = cost;
    }
    return spent - MT_MIN(spent, cost);
}

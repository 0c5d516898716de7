/* The thread's CPU clock is a system call, whose cost varies by more than most allocations take. So a call is
 * timed by the monotonic clock, unless it took so long that the thread may have been off the processor. */
#include "tracer/timing.h"

#include <time.h>

enum { CALIBRATIONS = 64, SURELY_ON_CPU_NS = 10000 };

struct clock {
    clockid_t id;
    _Atomic uint64_t cost_ns; /* plus one; 0 until measured */
};

static struct clock monotonic = {.id = CLOCK_MONOTONIC}, on_cpu = {.id = CLOCK_THREAD_CPUTIME_ID};
static _Thread_local uint64_t on_cpu_start __attribute__((tls_model("initial-exec")));

static uint64_t read_clock(const struct clock *clock)
{
    struct timespec now;
    clock_gettime(clock->id, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The least that two reads in a row have differed by is the clock's own cost. */
static uint64_t less_own_cost(struct clock *clock, uint64_t ns)
{
    if (!clock->cost_ns) {
        uint64_t least = UINT64_MAX;
        for (int i = 0; i < CALIBRATIONS; i++) {
            uint64_t first = read_clock(clock), apart = read_clock(clock) - first;
            least = MT_MIN(least, apart);
        }
        clock->cost_ns = least + 1;
    }
    uint64_t cost_ns = clock->cost_ns - 1;
    return ns - MT_MIN(ns, cost_ns);
}

uint64_t mt_timing_read_clock(void)
{
    on_cpu_start = read_clock(&on_cpu);
    return read_clock(&monotonic);
}

uint64_t mt_timing_ns_since(uint64_t start)
{
    uint64_t elapsed = less_own_cost(&monotonic, read_clock(&monotonic) - start);
    if (elapsed < SURELY_ON_CPU_NS)
        return elapsed;
    uint64_t spent = less_own_cost(&on_cpu, read_clock(&on_cpu) - on_cpu_start);
    return MT_MIN(spent, elapsed);
}

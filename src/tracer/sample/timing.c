/* The thread's CPU clock is a system call, whose cost varies by more than most allocations take. So a call is
 * timed by the monotonic clock, unless it took so long that the thread may have been off the processor. */
#include "tracer/sample/timing.h"

#include "common/clock.h"
#include "tracer/state/after_fork.h"

enum { CALIBRATIONS = 64, SURELY_ON_CPU_NS = 10000 };

struct clock {
    clockid_t id;
    _Atomic uint64_t cost_ns; /* plus one; 0 until measured */
};

static struct clock monotonic = {.id = CLOCK_MONOTONIC}, on_cpu = {.id = CLOCK_THREAD_CPUTIME_ID};
static MT_THREAD_LOCAL uint64_t on_cpu_start;

MT_KEPT_AFTER_FORK(monotonic, on_cpu, on_cpu_start);

/* The least that two reads in a row have differed by is the clock's own cost. */
static uint64_t less_own_cost(struct clock *clock, uint64_t ns)
{
    if (!clock->cost_ns) {
        uint64_t least = UINT64_MAX;
        for (int i = 0; i < CALIBRATIONS; i++) {
            uint64_t first = mt_clock_ns(clock->id), apart = mt_clock_ns(clock->id) - first;
            least = MT_MIN(least, apart);
        }
        clock->cost_ns = least + 1;
    }
    uint64_t cost_ns = clock->cost_ns - 1;
    return ns - MT_MIN(ns, cost_ns);
}

uint64_t mt_timing_read_clock(void)
{
    on_cpu_start = mt_clock_ns(on_cpu.id);
    return mt_clock_ns(monotonic.id);
}

uint64_t mt_timing_ns_since(uint64_t start)
{
    uint64_t elapsed = less_own_cost(&monotonic, mt_clock_ns(monotonic.id) - start);
    if (elapsed < SURELY_ON_CPU_NS)
        return elapsed;
    uint64_t spent = less_own_cost(&on_cpu, mt_clock_ns(on_cpu.id) - on_cpu_start);
    return MT_MIN(spent, elapsed);
}

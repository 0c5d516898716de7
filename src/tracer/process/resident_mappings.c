#include "tracer/process/resident_mappings.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/definitions.h"
#include "tracer/output/fault.h"
#include "tracer/process/mappings.h"
#include "tracer/process/own_break.h"
#include "tracer/state/after_fork.h"

#include <sys/resource.h>

enum { LEAST_GROWTH_BYTES = 64 << 10, PEAK_PER_GROWTH = 32, QUICK_NS = 1000000, WAIT_PER_COST = 20 };

static _Atomic uint64_t most_bytes, touched_bytes_then, due_ns;

static void reset_after_fork(void)
{
    most_bytes = touched_bytes_then = due_ns = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);

static bool add_mapping(uintptr_t start, uintptr_t end, void *sum)
{
    /* Parts of the break share pages, so only whole ones count. */
    start = mt_page_round_up(start), end = mt_page_round_down(end);
    *(uint64_t *)sum += start < end ? mt_memory_resident_in(start, end - start) : 0;
    return true;
}

static uint64_t measure(void)
{
    uint64_t bytes = 0, most = most_bytes;
    mt_mappings_visit(add_mapping, &bytes);
    mt_own_break_visit(add_mapping, &bytes);
    while (bytes > most && !atomic_compare_exchange_weak(&most_bytes, &most, bytes)) {
    }
    return bytes;
}

static void measure_and_rest(void *unused)
{
    (void)unused;
    uint64_t before_ns = mt_tracer_now_ns();
    measure();
    uint64_t cost_ns = mt_tracer_now_ns() - before_ns;
    due_ns = cost_ns < QUICK_NS ? 0 : before_ns + cost_ns * WAIT_PER_COST;
}

/* Rises whenever a page becomes resident. A huge page is one fault, but shows in the peak. */
static uint64_t touched_bytes(void)
{
    struct rusage self = {0};
    MT_SYSCALL(SYS_getrusage, RUSAGE_SELF, &self);
    return (uint64_t)self.ru_minflt * mt_page_bytes() + ((uint64_t)self.ru_maxrss << 10);
}

void mt_resident_mappings_before_release(void)
{
    if (!mt_tracer.config.leaks || !mt_mappings_are_kept() || mt_tracer_now_ns() < due_ns)
        return;
    uint64_t touched = touched_bytes();
    if (touched - touched_bytes_then < MT_MAX(LEAST_GROWTH_BYTES, most_bytes / PEAK_PER_GROWTH))
        return;
    touched_bytes_then = touched;
    mt_private_stack_run(measure_and_rest, NULL);
}

void mt_resident_mappings_write(struct mt_stream *definitions)
{
    uint64_t bytes = measure();
    if (most_bytes && !mt_define_numbers(definitions, MT_RECORD_RESIDENT_MAPPINGS,
                                         (const uint64_t[]){bytes, most_bytes}, 2))
        mt_fault_count(&mt_tracer.status->lost_allocations);
}

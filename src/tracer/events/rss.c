#include "tracer/events/rss.h"

#include "common/encoding.h"
#include "common/line.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>

enum { SHORTEST_WAIT_NS = 4000000, LONGEST_WAIT_NS = 500000000, AGE_PER_WAIT = 16, WAIT_PER_COST = 1000 };

static _Atomic uint64_t due_ns;

MT_KEPT_AFTER_FORK(last_cost_ns);

static void reset_after_fork(void)
{
    due_ns = mt_tracer.start_ns + SHORTEST_WAIT_NS;
}
MT_RESET_AFTER_FORK(MT_FORK_JOINED, reset_after_fork);

bool mt_rss_is_due(uint64_t now_ns)
{
    uint64_t due = due_ns;
    uint64_t wait =
        MT_MIN(MT_MAX((now_ns - mt_tracer.start_ns) / AGE_PER_WAIT, SHORTEST_WAIT_NS), LONGEST_WAIT_NS);
    return now_ns >= due && atomic_compare_exchange_strong(&due_ns, &due, now_ns + wait);
}

static void sample_on_private_stack(void *argument)
{
    struct mt_stream *events = argument;
    uint64_t before_ns = mt_tracer_now_ns();
    char text[128] = "";
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    MT_SYSCALL(SYS_read, fd, text, sizeof text - 1);
    MT_SYSCALL(SYS_close, fd);

    uint64_t bytes[3]; /* mapped, resident, file-backed */
    const char *at = text;
    for (size_t i = 0; i < MT_COUNT(bytes); i++, at++)
        bytes[i] = mt_scan_number(&at, 10) * mt_page_bytes();
    if (bytes[1] <= bytes[2])
        return;
    uint64_t own = mt_memory_resident_bytes();
    mt_stream_commit(events, MT_PUT_RECORD(events->records + events->used, MT_RECORD_RSS, bytes[1], bytes[2],
                                           MT_MIN(own, bytes[1] - bytes[2])));
    /* The lesser of two, since one of them may include time off the processor. */
    static _Atomic uint64_t last_cost_ns;
    uint64_t cost_ns = mt_tracer_now_ns() - before_ns, earlier_ns = atomic_exchange(&last_cost_ns, cost_ns);
    uint64_t affordable_ns = before_ns + MT_MIN(cost_ns, earlier_ns) * WAIT_PER_COST;
    if (affordable_ns > due_ns)
        due_ns = affordable_ns;
}

void mt_rss_sample(struct mt_stream *events)
{
    mt_private_stack_run(sample_on_private_stack, events);
}

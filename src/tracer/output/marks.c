#include "tracer/output/marks.h"

#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum { MOST_MARKS = 1 << 18 };

static _Atomic uint64_t times[MOST_MARKS], seen_done, seen_begun;

/* Marks belong to the whole run. */
MT_KEPT_AFTER_FORK(times, seen_done, seen_begun);

void mt_marks_collect(void)
{
    struct mt_file_header *header = mt_tracer.header;
    uint64_t done = header->marks_done;
    if (done == seen_done)
        return;
    /* All of the ring, since a mark that had begun at the last look may have got its time since. */
    uint64_t begun = header->marks_begun;
    for (uint64_t number = begun - MT_MIN(begun, MT_RECENT_MARKS); number < begun; number++)
        atomic_store_explicit(&times[number % MOST_MARKS],
                              mt_run_mark_times(header)[number % MT_RECENT_MARKS], memory_order_relaxed);
    seen_begun = begun;
    seen_done = done;
}

uint64_t mt_marks_oldest(void)
{
    uint64_t end = seen_begun;
    return end - MT_MIN(end, MOST_MARKS);
}

uint64_t mt_marks_end(void)
{
    return seen_begun;
}

uint64_t mt_marks_time(uint64_t number)
{
    return atomic_load_explicit(&times[number % MOST_MARKS], memory_order_relaxed);
}

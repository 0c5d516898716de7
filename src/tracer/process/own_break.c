#include "tracer/process/own_break.h"

#include "tracer/os/memory.h"
#include "tracer/output/fault.h"
#include "tracer/state/after_fork.h"

#include <errno.h>

enum { MOST_PARTS = 1 << 18 };

static struct mt_range *parts; /* in rising order */
static _Atomic size_t count;   /* publishes `parts` to a scan that has paused this thread */

MT_KEPT_AFTER_FORK(parts, count);

static void give_back(uintptr_t from)
{
    while (count && parts[count - 1].start >= from)
        count--;
    if (count && parts[count - 1].end > from)
        parts[count - 1].end = from;
}

void mt_own_break_move(uintptr_t from, uintptr_t to)
{
    give_back(MT_MIN(from, to));
    if (to <= from)
        return;
    if (!parts)
        parts = mt_memory_map(MOST_PARTS * sizeof *parts);
    if (!parts || count == MOST_PARTS) {
        mt_fault_note(MT_FAULT_MEMORY, -ENOMEM);
        mt_fault_count(&mt_tracer.status->lost_allocations);
    } else if (count && parts[count - 1].end == from) {
        parts[count - 1].end = to;
    } else {
        parts[count] = (struct mt_range){from, to};
        count++;
    }
}

void mt_own_break_visit(mt_mapping_visitor *visit, void *context)
{
    for (size_t i = 0; i < count && visit(parts[i].start, parts[i].end, context); i++) {
    }
}

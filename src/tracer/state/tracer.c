#include "tracer/state/tracer.h"

#include "tracer/state/after_fork.h"

static struct mt_unforked not_started;

MT_THREAD_LOCAL struct mt_thread mt_thread;
struct mt_tracer mt_tracer = {.unforked = &not_started};

MT_KEPT_AFTER_FORK(mt_tracer, mt_thread, not_started);
MT_KEPT_AFTER_FORK(mt_tracer.resume, mt_tracer.config, mt_tracer.run, mt_tracer.scope, mt_tracer.unloads,
                   mt_tracer.loader_start, mt_tracer.loader_bytes, mt_tracer.watched_bytes, mt_tracer.next_id,
                   mt_tracer.next_thread);
MT_KEPT_AFTER_FORK(mt_thread.gap_after_last, mt_thread.stack_low, mt_thread.stack_high, mt_thread.stack_floor,
                   mt_thread.in_allocator);

/* Joining the run, or taking a writer, sets these. */
MT_KEPT_AFTER_FORK(mt_tracer.header, mt_tracer.status, mt_tracer.number, mt_tracer.lock_owner,
                   mt_tracer.first_id, mt_tracer.start_ns, mt_tracer.sampling, mt_thread.tid);

MT_COLD bool mt_tracer_resume(void)
{
    return mt_tracer.resume && mt_tracer.resume();
}

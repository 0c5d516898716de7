#include "hook.h"

#include "tracer/snapshot/triggers.h"

void mt_hook_record_watched(void *block, uint64_t size, enum mt_entry entry, const struct mt_origin *origin,
                            uint64_t cpu_time)
{
    if (!mt_tracer_is_tracing())
        return;
    mt_watch_before_record(block, size, entry);
    mt_record_allocation(block, size, entry, origin, cpu_time);
    mt_watch_after_record(block, origin->return_address);
    if (mt_tracer.config.snapshot)
        mt_triggers_poll(block);
}

static void end_resize(void *resized, size_t size, size_t kept_bytes, enum mt_entry entry)
{
    mt_watch_resize_end(resized, size, kept_bytes, entry);
    if (mt_tracer.config.snapshot && mt_tracer_is_on())
        mt_triggers_poll(resized);
}

void mt_hook_resize_end_watched(void *resized, size_t size, size_t kept_bytes, enum mt_entry entry)
{
    mt_arch_call_and_wipe((uintptr_t)resized, size, kept_bytes, entry, 0, end_resize);
}

void mt_hook_free_slow(void *block)
{
    if (block)
        mt_record_free(block, MT_CALLER());
    mt_next.free(block);
}

#include "hook.h"

void mt_hook_record_watched(void *block, uint64_t size, enum mt_entry entry, const struct mt_origin *origin,
                            uint64_t cpu_time)
{
    if (!mt_tracer_is_tracing())
        return;
    mt_watch_before_record(block, size, entry);
    mt_record_allocation(block, size, entry, origin, cpu_time);
    mt_watch_after_record(block, origin->return_address);
}

void mt_hook_free_slow(void *block)
{
    if (block)
        mt_record_free(block, MT_CALLER());
    mt_next.free(block);
}

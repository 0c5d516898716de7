/* record.h: what the hooks call once a fast path has not let a call by. */
#pragma once

#include "arch/cpu.h"
#include "tracer/events/writer.h"
#include "tracer/live/live_block.h"
#include "tracer/stack/walk.h"

/* Before the real allocator, so that its time hides some of the cache misses of recording. */
MT_INLINE void mt_record_prepare(enum mt_entry entry, const struct mt_origin *origin)
{
    const struct mt_writer *writer = mt_thread.writer;
    if (MT_LIKELY(writer))
        mt_walk_prefetch(&writer->recent_stacks, origin, entry);
}

/* After the real allocator has returned `block`, which may be NULL, for a call that mt_sampler_skips() did
 * not let by. The stack starts in `origin`'s caller. `cpu_time` is from timing.h. */
void mt_record_allocation(void *block, uint64_t size, enum mt_entry entry, const struct mt_origin *origin,
                          uint64_t cpu_time);

/* The same for an interpreter's own allocator. */
void mt_record_object(uint32_t heap, void *block, uint64_t size, const struct mt_origin *origin,
                      uint64_t cpu_time);
void mt_record_free_object(void *block);
void mt_record_move_object(void *from, void *to);

/* Before the real free. `caller` is the hook's return address. */
void mt_record_free(void *block, uintptr_t caller);

/* A resize takes its block out of the live table before the real call, and settles afterwards. */
struct mt_live_block mt_record_resize_begin(void *block);
void mt_record_resize_end(void *block, const struct mt_live_block *taken, bool released);

/* For heaps other than malloc's. `key` is as in live.h, or 0 for a block that is never freed. Without
 * `sampled`, the block is recorded for certain. Returns its id, or 0 if it was not recorded. */
uint64_t mt_record_in_heap(uint32_t heap, uintptr_t key, uint64_t size, bool sampled, enum mt_entry entry,
                           const struct mt_origin *origin);
void mt_record_free_key(uintptr_t key);

/* Set at start-up. In the modes that sample, it is called whenever malloc has taken the slow path. */
extern MT_HIDDEN void (*mt_record_on_look)(const void *new_block);

/* Of this process's own blocks. Kept only under `snapshot=SIZE`. */
extern MT_HIDDEN _Atomic int64_t mt_record_live_bytes;

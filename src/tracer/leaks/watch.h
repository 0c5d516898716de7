/* watch.h: what the hooks do so that a later scan can be right. For leak checks and snapshots every call is
 * watched. In mode `exact` only the loader's are, until the program first asks for a scan. */
#pragma once

#include "arch/cpu.h"
#include "tracer/leaks/quarantine.h"
#include "tracer/state/tracer.h"

/* Call once, on the private stack, before the first block is recorded. */
void mt_watch_start(void);

/* A leak check over an allocator without headers: a vector's end pointer would hold the next block. */
extern MT_HIDDEN bool mt_watch_needs_gaps;
void mt_watch_all_calls(void);

/* Relaxed: a thread may follow mt_watch_all_calls() late. */
MT_INLINE bool mt_watch_covers(uintptr_t caller)
{
    return MT_UNLIKELY(atomic_load_explicit(&mt_tracer.watched_bytes, memory_order_relaxed) >
                       caller - mt_tracer.loader_start);
}

MT_INLINE bool mt_watch_covers_all(void)
{
    return MT_UNLIKELY(atomic_load_explicit(&mt_tracer.watched_bytes, memory_order_relaxed) == UINTPTR_MAX);
}

/* Around the recording of a block. */
void mt_watch_before_record(void *block, size_t size, enum mt_entry entry);
void mt_watch_after_record(void *block, uintptr_t caller);

/* After recording a block of new[] that may be a header with no elements. A byte must have been allocated
 * past its end, so that a pointer to there is no pointer to the next block. */
void mt_watch_note_maybe_empty_array(void *block);

/* Around a resize, the recording included. The first returns `kept_bytes`. `resized` may be NULL. */
size_t mt_watch_resize_begin(void *block, enum mt_entry entry);
void mt_watch_resize_end(void *resized, size_t size, size_t kept_bytes, enum mt_entry entry);

/* What to call in place of the allocator's free. */
mt_free_fn *mt_watch_wrap_free(mt_free_fn *real);

/* Makes the block that holds `pointer` a root, for as long as it lives. */
void mt_watch_ignore(const void *pointer);

/* While disabled, the blocks that this thread allocates are roots. These nest. */
void mt_watch_disable(void);
void mt_watch_enable(void);

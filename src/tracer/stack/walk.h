/* walk.h: finds the caller's stack. Every read is checked, and code without unwind tables ends the stack. */
#pragma once

#include "tracer/arch.h"
#include "tracer/shortcut.h"
#include "tracer/sites.h"
#include "tracer/thread.h"

uint32_t mt_walk_slow(struct mt_path *path, struct mt_shortcuts *shortcuts, struct mt_stream *definitions,
                      const struct mt_origin *origin, uint64_t key);

MT_INLINE uint64_t mt_walk_key(const struct mt_origin *origin, enum mt_entry entry)
{
    return origin->return_address | (uint64_t)entry << MT_KEY_ENTRY_SHIFT;
}

/* Starts the first cache misses that a walk from `origin` will meet. */
MT_INLINE void mt_walk_prefetch(const struct mt_shortcuts *shortcuts, const struct mt_origin *origin,
                                enum mt_entry entry)
{
    uint64_t key = mt_walk_key(origin, entry);
    __builtin_prefetch(mt_shortcut_for(shortcuts, (uintptr_t)&origin->return_address, key));
    __builtin_prefetch(mt_cache_home(mt_cache_current(&mt_sites), key));
}

/* The node of the stack that starts in `origin`'s caller, or 0 if the trace has no room to define it. */
MT_INLINE uint32_t mt_walk(struct mt_path *path, struct mt_shortcuts *shortcuts,
                           struct mt_stream *definitions, const struct mt_origin *origin, enum mt_entry entry)
{
    uint64_t key = mt_walk_key(origin, entry);
    const struct mt_remembered *last = path->innermost;
    /* Only frames on the thread's own stack are remembered, so the checks can be read. */
    if (last->slot == (uintptr_t)&origin->return_address && last->key == key &&
        (!last->needs_bp || last->bp == origin->bp) && mt_path_holds(path, last->check_count))
        return last->node;
    return mt_walk_slow(path, shortcuts, definitions, origin, key);
}

/* shortcut.h: repeats a recent walk without walking.
 * Programs alternate between a few stacks that differ in their inner frames. A shortcut keeps the checks for
 * those frames, and the remembered frame that they hang from. It applies if that frame is still remembered
 * and all checks hold; a wrong guess at which shortcut to try costs only time. */
#pragma once

#include "tracer/path.h"

enum { MT_SHORTCUT_BITS = 6, MT_SHORTCUT_CHECKS = 20 };

struct mt_shortcut {
    uintptr_t slot, key, bp; /* of the innermost frame; `bp` counts if `needs_bp` */
    uintptr_t outer_bp;
    uint32_t node, outer_node;
    uint32_t outer_distance; /* from `slot` to the outer frame's */
    uint16_t outer_index;
    uint8_t check_count;
    bool needs_bp;
    uint16_t words_out[MT_SHORTCUT_CHECKS]; /* from `slot` */
    uintptr_t values[MT_SHORTCUT_CHECKS];
};

struct mt_shortcuts {
    MT_CACHE_ALIGNED struct mt_shortcut recent[1 << MT_SHORTCUT_BITS];
};

MT_INLINE struct mt_shortcut *mt_shortcut_for(struct mt_shortcuts *shortcuts, uintptr_t slot, uint64_t key)
{
    return &shortcuts->recent[(slot ^ key << 12) * MT_GOLDEN >> (64 - MT_SHORTCUT_BITS)];
}

/* The node of the stack whose innermost frame is given, or 0. */
MT_INLINE uint32_t mt_shortcut_take(const struct mt_shortcut *shortcut, const struct mt_path *path,
                                    uintptr_t slot, uint64_t key, uintptr_t bp)
{
    const struct mt_remembered *outer = path->frames + shortcut->outer_index;
    if (shortcut->slot != slot || shortcut->key != key || (shortcut->needs_bp && shortcut->bp != bp) ||
        outer > path->innermost || outer->node != shortcut->outer_node ||
        outer->slot != slot + shortcut->outer_distance ||
        (outer->needs_bp && outer->bp != shortcut->outer_bp))
        return 0;
    uintptr_t difference = 0;
    for (unsigned i = 0; i < shortcut->check_count; i++)
        difference |= ((const uintptr_t *)slot)[shortcut->words_out[i]] ^ shortcut->values[i];
    return !difference && mt_path_verify(path, outer->check_count) == outer->check_count ? shortcut->node : 0;
}

/* Keeps the frames inside `outer`, just after the path was extended by them. */
MT_INLINE void mt_shortcut_keep(struct mt_shortcut *shortcut, const struct mt_path *path,
                                const struct mt_remembered *outer)
{
    const struct mt_remembered *innermost = path->innermost;
    const struct mt_check *checks = path->checks + outer->check_count;
    unsigned count = (unsigned)(innermost->check_count - outer->check_count);
    if (innermost <= outer || count > MT_SHORTCUT_CHECKS ||
        outer->slot - innermost->slot > UINT16_MAX * sizeof(uintptr_t))
        return;
    shortcut->slot = 0; /* a longjmp from a signal handler must not leave half of one */
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->key = innermost->key;
    shortcut->bp = innermost->bp;
    shortcut->needs_bp = innermost->needs_bp;
    shortcut->node = innermost->node;
    shortcut->outer_bp = outer->bp;
    shortcut->outer_node = outer->node;
    shortcut->outer_distance = (uint32_t)(outer->slot - innermost->slot);
    shortcut->outer_index = (uint16_t)(outer - path->frames);
    shortcut->check_count = (uint8_t)count;
    for (unsigned i = 0; i < count; i++) {
        shortcut->words_out[i] = (uint16_t)(checks[i].address - (const uintptr_t *)innermost->slot);
        shortcut->values[i] = checks[i].value;
    }
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->slot = innermost->slot;
}

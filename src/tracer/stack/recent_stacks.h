/* shortcut.h: repeats a recent walk without walking.
 * Programs alternate between stacks that differ in their inner frames. A shortcut keeps the checks for those
 * frames, and the remembered frame that they hang from. It applies if that frame is still remembered and all
 * checks hold; a wrong guess at which shortcut to try costs only time. */
#pragma once

#include "tracer/path.h"

enum { MT_SHORTCUT_FIRST_BITS = 5, MT_SHORTCUT_CHECKS = 10, MT_SHORTCUT_VALUE_SHIFT = 16 };

/* Two cache lines. Most shortcuts use only the first. */
struct mt_shortcut {
    uintptr_t slot, key, bp; /* of the innermost frame; `bp` counts if `needs_bp` */
    uintptr_t outer_bp;
    uint32_t node, outer_node;
    uint16_t outer_words_out; /* from `slot` to the outer frame's */
    uint16_t outer_index;
    uint8_t check_count;
    bool needs_bp;
    uint64_t checks[MT_SHORTCUT_CHECKS]; /* value << MT_SHORTCUT_VALUE_SHIFT | words out from `slot` */
};

/* Every thread starts with a small table. A few that keep missing get a large one. */
struct mt_shortcuts {
    struct mt_shortcut *table;
    uint32_t mask;
    uint32_t kept;
    _Alignas(sizeof(struct mt_shortcut)) struct mt_shortcut first[1 << MT_SHORTCUT_FIRST_BITS];
};

void mt_shortcuts_init(struct mt_shortcuts *shortcuts);
void mt_shortcuts_forget(struct mt_shortcuts *shortcuts);

MT_INLINE struct mt_shortcut *mt_shortcut_for(const struct mt_shortcuts *shortcuts, uintptr_t slot,
                                              uint64_t key)
{
    return &shortcuts->table[(slot ^ key << 12) * MT_GOLDEN >> 48 & shortcuts->mask];
}

/* The node of the stack whose innermost frame is given, or 0. */
MT_INLINE uint32_t mt_shortcut_take(const struct mt_shortcut *shortcut, const struct mt_path *path,
                                    uintptr_t slot, uint64_t key, uintptr_t bp)
{
    const uintptr_t *words = (const uintptr_t *)slot;
    const struct mt_remembered *outer = path->frames + shortcut->outer_index;
    if (shortcut->slot != slot || shortcut->key != key || (shortcut->needs_bp && shortcut->bp != bp) ||
        outer > path->innermost || outer->node != shortcut->outer_node ||
        outer->slot != (uintptr_t)(words + shortcut->outer_words_out) ||
        (outer->needs_bp && outer->bp != shortcut->outer_bp))
        return 0;
    uintptr_t difference = 0;
    for (unsigned i = 0; i < shortcut->check_count; i++)
        difference |= words[(uint16_t)shortcut->checks[i]] ^ shortcut->checks[i] >> MT_SHORTCUT_VALUE_SHIFT;
    return !difference && mt_path_holds(path, outer->check_count) ? shortcut->node : 0;
}

/* Keeps the frames inside `outer`, just after the path was extended by them. */
void mt_shortcut_keep(struct mt_shortcuts *shortcuts, const struct mt_path *path,
                      const struct mt_remembered *outer);

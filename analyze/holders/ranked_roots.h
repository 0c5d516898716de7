/* ranked_roots.h: groups the pointers that lie outside all blocks into roots with names, and ranks them. */
#pragma once

#include "holders/graph_names.h"
#include "profile/profile.h"

/* A block belongs to the first tier that reaches it, and only roots of that tier can share it. So a leftover
 * pointer on a stack takes nothing from a variable. */
enum mt_tier {
    MT_TIER_VARIABLES,
    MT_TIER_STORAGE, /* mappings, thread keys, the environment, the kernel */
    MT_TIER_STACKS,
    MT_TIER_DECLARED,
    MT_TIER_UNREACHED, /* blocks that no root reaches, and that are no leaks either */
    MT_TIER_LEAKED,
};

struct mt_ranked_root {
    const struct mt_frame *frame;
    enum mt_tier tier;
    bool is_inner_frame; /* of the same thread as the root before it, which keeps whatever both reach */
    uint32_t first_target, target_count;
};

struct mt_ranked_roots {
    GArray *list;    /* struct mt_ranked_root, by tier. The last two tiers have one each, with no targets */
    GArray *targets; /* uint32_t: blocks */
};

void mt_ranked_roots_find(struct mt_ranked_roots *roots, const struct mt_heap_graph *graph,
                          const struct mt_graph_names *names, struct mt_symbols *symbols);
void mt_ranked_roots_clear(struct mt_ranked_roots *roots);

static inline const struct mt_ranked_root *mt_ranked_roots_at(const struct mt_ranked_roots *roots,
                                                              uint32_t index)
{
    return &g_array_index(roots->list, struct mt_ranked_root, index);
}

/* stack_resolver.h: from a process's node ids to raw stacks. Each recorded node is resolved once, when a
 * stack first needs it, and forked processes share that work with their parent. */
#pragma once

#include "stacks/trim.h"
#include "trace/trace.h"

struct mt_stack_resolver {
    struct mt_frame_table *frames;
    struct mt_prefix_tree tree;
    struct mt_prefix_tree simplified; /* empty until a pruner or the finished profile needs it */
    struct mt_trimmer trimmer;        /* in use if it has `functions` */
    GHashTable *caches;               /* by struct mt_definition_table */
    struct mt_resolved_ids *last_cache;
    GArray *site_frames; /* uint32_t: each resolved site's frames, outermost first, and then 0 */
    GArray *pending, *kept;
    uint64_t node_limit, steps_left;
    bool shortened; /* a limit was reached, and some stacks lack their outer frames */
};

struct mt_resolved_stack {
    uint32_t node;
    enum mt_entry entry;
    bool selected;  /* by the query's focus and ignore */
    bool undefined; /* part of it is not in the trace */
};

/* The limits on work and memory follow `file_bytes`. `inner_functions` is as in a query. */
void mt_stack_resolver_init(struct mt_stack_resolver *stacks, struct mt_frame_table *frames,
                            uint64_t file_bytes, unsigned inner_functions);
void mt_stack_resolver_clear(struct mt_stack_resolver *stacks);

/* The stack is never empty. */
struct mt_resolved_stack mt_stack_resolver_find(struct mt_stack_resolver *stacks,
                                                const struct mt_image *image, uint32_t node_id);

/* The same for frames that are named already, innermost first. */
struct mt_resolved_stack mt_stack_resolver_from_frames(struct mt_stack_resolver *stacks,
                                                       const GPtrArray *frames);

/* The frames of one recorded node, outermost first and ending in 0, and its entry point. NULL if its site is
 * not defined. Valid until the next call. */
const uint32_t *mt_stack_resolver_node_frames(struct mt_stack_resolver *stacks,
                                              const struct mt_definition_table *owner, uint32_t index,
                                              enum mt_entry *entry);

/* Counts a step of work against the limits. */
static inline bool mt_stack_resolver_may_step(struct mt_stack_resolver *stacks)
{
    bool allowed = stacks->steps_left > 0 && stacks->tree.count < stacks->node_limit;
    stacks->steps_left -= allowed;
    stacks->shortened |= !allowed;
    return allowed;
}

/* By the query's focus and ignore. */
static inline bool mt_stack_resolver_selects(const struct mt_stack_resolver *stacks, uint32_t node)
{
    unsigned matches = stacks->tree.nodes[node].matches;
    return (!stacks->frames->focus || (matches & MT_MATCH_FOCUS)) && !(matches & MT_MATCH_IGNORE);
}

const struct mt_module *mt_stack_resolver_module(struct mt_symbols *symbols,
                                                 const struct mt_module_definition *module);

/* A site's frames, innermost first. The tracer's own sites have none. `time_ns` is a dated node's, or 0. */
const struct mt_frame *mt_stack_resolver_site_frames(struct mt_symbols *symbols,
                                                     const struct mt_definition_table *owner,
                                                     const struct mt_site_definition *site, uint64_t time_ns,
                                                     size_t *count);

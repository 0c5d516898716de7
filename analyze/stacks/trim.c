#include "stacks/trim.h"

#include "symbols/interpreted.h"
#include "symbols/roles.h"

#define KEPT_WHOLE UINT32_MAX

enum { LONGEST_END = 64 }; /* frames. It bounds the work for each node */

struct node_info {
    uint32_t outer_end; /* or KEPT_WHOLE */
    uint32_t trimmed;   /* 0 until asked for */
};

void mt_trimmer_init(struct mt_trimmer *trimmer, struct mt_frame_table *frames, struct mt_prefix_tree *tree,
                     unsigned functions)
{
    GArray *infos = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct node_info)), 1);
    *trimmer = (struct mt_trimmer){frames, tree, functions, infos};
}

void mt_trimmer_clear(struct mt_trimmer *trimmer)
{
    g_array_unref(trimmer->infos);
}

static struct node_info *info_at(const struct mt_trimmer *trimmer, uint32_t node)
{
    return &g_array_index(trimmer->infos, struct node_info, node);
}

static void add_new_nodes(struct mt_trimmer *trimmer)
{
    uint32_t node = trimmer->infos->len;
    for (g_array_set_size(trimmer->infos, trimmer->tree->count); node < trimmer->tree->count; node++) {
        const struct mt_prefix_node *own = &trimmer->tree->nodes[node];
        const struct mt_frame_facts *facts = mt_frame_table_facts(trimmer->frames, own->frame);
        if (facts->role == MT_ROLE_MAIN || facts->role == MT_ROLE_STARTUP)
            info_at(trimmer, node)->outer_end = node;
        else if (!facts->frame->function || mt_frame_is_interpreted(facts->frame))
            info_at(trimmer, node)->outer_end = KEPT_WHOLE; /* the summary may look far for the user's line */
        else
            info_at(trimmer, node)->outer_end = info_at(trimmer, own->parent)->outer_end;
    }
}

/* Lists the frames of the inner end, innermost first. Returns 0 if it reaches the outer end or is
 * too long. */
static size_t list_inner_end(struct mt_trimmer *trimmer, uint32_t node, uint32_t outer_end,
                             uint32_t end[LONGEST_END])
{
    struct mt_frame_table *frames = trimmer->frames;
    uint32_t last_function = 0, functions = 0;
    for (size_t count = 0; node != outer_end && count < LONGEST_END;
         node = trimmer->tree->nodes[node].parent) {
        uint32_t frame = end[count++] = trimmer->tree->nodes[node].frame;
        const struct mt_frame_facts facts = *mt_frame_table_facts(frames, frame);
        if (facts.role == MT_ROLE_PROGRAM && !mt_frame_is_in_runtime(facts.frame)) {
            uint32_t function = mt_frame_table_function(frames, mt_frame_table_simplified(frames, frame));
            functions += function != last_function;
            last_function = function;
        }
        /* The depth limit counts whole machine frames. */
        if (functions >= trimmer->functions && !facts.frame->inlined)
            return count;
    }
    return 0;
}

static uint32_t function_at(struct mt_trimmer *trimmer, uint32_t node)
{
    uint32_t frame = trimmer->tree->nodes[node].frame;
    return mt_frame_table_facts(trimmer->frames, frame)->role == MT_ROLE_PROGRAM
               ? mt_frame_table_function(trimmer->frames, mt_frame_table_simplified(trimmer->frames, frame))
               : 0;
}

/* Simplifying keeps only the innermost frame of a recursion. */
static uint32_t skip_recursion(struct mt_trimmer *trimmer, uint32_t node, uint32_t outer_end)
{
    uint32_t function = node == outer_end ? 0 : function_at(trimmer, node);
    uint32_t caller = trimmer->tree->nodes[node].parent;
    while (function && caller != outer_end && function_at(trimmer, caller) == function)
        caller = trimmer->tree->nodes[caller].parent;
    return function ? mt_prefix_tree_child(trimmer->tree, caller, trimmer->tree->nodes[node].frame) : node;
}

static uint32_t join_ends(struct mt_trimmer *trimmer, uint32_t node, uint32_t outer_end)
{
    node = skip_recursion(trimmer, node, outer_end);
    uint32_t end[LONGEST_END];
    size_t count = list_inner_end(trimmer, node, outer_end, end);
    if (count == 0)
        return node;
    for (node = outer_end; count > 0;)
        node = mt_prefix_tree_child(trimmer->tree, node, end[--count]);
    return node;
}

static bool is_machinery(const struct mt_trimmer *trimmer, uint32_t node)
{
    return node &&
           mt_frame_table_facts(trimmer->frames, trimmer->tree->nodes[node].frame)->role == MT_ROLE_MACHINERY;
}

uint32_t mt_trimmer_trim(struct mt_trimmer *trimmer, uint32_t node)
{
    while (is_machinery(trimmer, node) && is_machinery(trimmer, trimmer->tree->nodes[node].parent))
        node = trimmer->tree->nodes[node].parent;
    if (node >= trimmer->infos->len)
        add_new_nodes(trimmer);
    struct node_info *node_info = info_at(trimmer, node);
    if (!node_info->trimmed)
        node_info->trimmed =
            node_info->outer_end == KEPT_WHOLE ? node : join_ends(trimmer, node, node_info->outer_end);
    return node_info->trimmed;
}

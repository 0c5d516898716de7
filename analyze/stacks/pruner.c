#include "stacks/pruner.h"

#include "stacks/simplify.h"
#include "symbols/interpreted.h"

enum { MEMO_BITS = 16, ROOT_PATH = 1 };

/* Where a raw stack has come to. */
struct raw_place {
    uint32_t node;     /* the last that is kept */
    uint32_t left_for; /* its innermost frame, if it has left the kept paths; else 0 */
};

/* Off the kept paths, a simplified stack's node stands for its innermost frame alone. */
struct walk {
    struct raw_place raw, before_entry; /* the second leaves out the entry points at the inner end */
    struct mt_simplified_stack simplified;
    uint32_t last_kept; /* simplified node */
    uint32_t depth;
    uint32_t class_frame; /* of a Ruby object. It comes last, and is added to the finished stack */
};

/* Walks are remembered for some recorded nodes. New stacks mostly branch from recent ones. */
struct mt_pruner_memo {
    const struct mt_definition_table *owner;
    uint32_t index;
    struct walk walk;
};

struct recorded_node {
    const struct mt_definition_table *owner;
    uint32_t index;
};

static struct mt_kept_paths paths_in(struct mt_prefix_tree *tree)
{
    GArray *of_nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return (struct mt_kept_paths){.tree = tree,
                                  .of_nodes = g_array_append_vals(of_nodes, &(uint32_t){ROOT_PATH}, 1),
                                  .lineless = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                                  .full_from = UINT32_MAX};
}

void mt_pruner_init(struct mt_pruner *pruner, struct mt_stack_resolver *stacks)
{
    struct mt_frame_table *frames = stacks->frames;
    *pruner = (struct mt_pruner){
        .stacks = stacks,
        .paths = {paths_in(&stacks->tree), paths_in(&stacks->simplified)},
        .labels = g_hash_table_new(g_str_hash, g_str_equal),
        .names = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        .memos = g_new0(struct mt_pruner_memo, 1 << MEMO_BITS),
        .pending = g_array_new(FALSE, FALSE, sizeof(struct recorded_node)),
        .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .ancestors = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .other_frame = mt_frame_table_number(frames, mt_symbols_marker(frames->symbols, MT_OTHER_LABEL)),
    };
    /* Its own name, which no frame of the program can share. */
    g_array_set_size(pruner->names, pruner->other_frame + 1);
    g_array_index(pruner->names, uint32_t, pruner->other_frame) = pruner->other_frame;
}

void mt_pruner_clear(struct mt_pruner *pruner)
{
    for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
        mt_pair_map_clear(&pruner->paths[style].children);
        g_array_unref(pruner->paths[style].of_nodes);
        g_array_unref(pruner->paths[style].lineless);
    }
    g_hash_table_unref(pruner->labels);
    g_array_unref(pruner->names);
    g_free(pruner->memos);
    g_array_unref(pruner->pending);
    g_array_unref(pruner->frames);
    g_array_unref(pruner->ancestors);
}

static uint32_t name_of(struct mt_pruner *pruner, uint32_t frame)
{
    if (frame >= pruner->names->len)
        g_array_set_size(pruner->names, frame + 1);
    uint32_t *name = &g_array_index(pruner->names, uint32_t, frame);
    if (!*name) {
        const char *label = mt_frame_table_facts(pruner->stacks->frames, frame)->frame->label;
        *name = GPOINTER_TO_UINT(g_hash_table_lookup(pruner->labels, label));
        if (!*name)
            g_hash_table_insert(pruner->labels, (char *)label, GUINT_TO_POINTER(*name = frame));
    }
    return *name;
}

static void add_new_nodes(struct mt_pruner *pruner, struct mt_kept_paths *paths)
{
    while (paths->of_nodes->len < paths->tree->count) {
        const struct mt_prefix_node *node = &paths->tree->nodes[paths->of_nodes->len];
        uint32_t parent = g_array_index(paths->of_nodes, uint32_t, node->parent);
        uint32_t name = name_of(pruner, node->frame);
        uint32_t path = parent ? mt_pair_map_get(&paths->children, parent, name) : 0;
        if (!path && !pruner->has_examples) {
            path = ROOT_PATH + 1 + (uint32_t)paths->children.count;
            mt_pair_map_add(&paths->children, parent, name, path);
        }
        g_array_append_val(paths->of_nodes, path);
    }
}

static bool is_kept(struct mt_pruner *pruner, enum mt_stack_style style, uint32_t node)
{
    struct mt_kept_paths *paths = &pruner->paths[style];
    if (node >= paths->of_nodes->len)
        add_new_nodes(pruner, paths);
    return g_array_index(paths->of_nodes, uint32_t, node);
}

void mt_pruner_end_examples(struct mt_pruner *pruner, uint32_t more_nodes)
{
    for (struct mt_kept_paths *paths = pruner->paths; paths < pruner->paths + MT_STACK_STYLE_COUNT; paths++) {
        add_new_nodes(pruner, paths);
        paths->full_from = paths->tree->count + more_nodes;
    }
    pruner->has_examples = true;
}

static uint32_t *lineless_at(const struct mt_kept_paths *paths, uint32_t node)
{
    if (node >= paths->lineless->len)
        g_array_set_size(paths->lineless, paths->tree->count);
    return &g_array_index(paths->lineless, uint32_t, node);
}

static uint32_t without_lines(struct mt_pruner *pruner, struct mt_kept_paths *paths, uint32_t node)
{
    struct mt_frame_table *frames = pruner->stacks->frames;
    for (g_array_set_size(pruner->ancestors, 0); node && !*lineless_at(paths, node);
         node = paths->tree->nodes[node].parent)
        g_array_append_val(pruner->ancestors, node);
    uint32_t plain = *lineless_at(paths, node);
    for (guint i = pruner->ancestors->len; i-- > 0;) {
        node = g_array_index(pruner->ancestors, uint32_t, i);
        uint32_t own = paths->tree->nodes[node].frame, function = mt_frame_table_function(frames, own);
        pruner->has_dropped_lines |= mt_frame_table_facts(frames, own)->frame->line > 0;
        const struct mt_frame *frame =
            mt_symbols_without_line(frames->symbols, mt_frame_table_facts(frames, function)->frame);
        plain = mt_prefix_tree_child(paths->tree, plain, mt_frame_table_number(frames, frame));
        *lineless_at(paths, plain) = plain;
        *lineless_at(paths, node) = plain;
    }
    return plain;
}

/* The node from which a stack that has reached this one goes on. */
static uint32_t as_caller(struct mt_pruner *pruner, enum mt_stack_style style, uint32_t node)
{
    struct mt_kept_paths *paths = &pruner->paths[style];
    return node >= paths->full_from && is_kept(pruner, style, node) ? without_lines(pruner, paths, node)
                                                                    : node;
}

static uint32_t by_way_of_other(struct mt_pruner *pruner, enum mt_stack_style style, uint32_t node,
                                uint32_t frame)
{
    struct mt_prefix_tree *tree = pruner->paths[style].tree;
    return mt_prefix_tree_child(tree, mt_prefix_tree_child(tree, node, pruner->other_frame), frame);
}

static struct raw_place step_raw(struct mt_pruner *pruner, struct raw_place place, uint32_t frame)
{
    if (place.left_for)
        return (struct raw_place){place.node, frame};
    uint32_t caller = as_caller(pruner, MT_STACKS_RAW, place.node);
    uint32_t child = mt_prefix_tree_child(&pruner->stacks->tree, caller, frame);
    return is_kept(pruner, MT_STACKS_RAW, child) ? (struct raw_place){child, 0}
                                                 : (struct raw_place){caller, frame};
}

/* Returns what stands for a simplified node that has just been reached. */
static uint32_t reach_simplified(struct mt_pruner *pruner, struct walk *walk, uint32_t node)
{
    if (is_kept(pruner, MT_STACKS_SIMPLIFIED, node))
        return node;
    struct mt_prefix_node own = pruner->stacks->simplified.nodes[node];
    if (is_kept(pruner, MT_STACKS_SIMPLIFIED, own.parent))
        walk->last_kept = own.parent;
    return by_way_of_other(pruner, MT_STACKS_SIMPLIFIED, 0, own.frame);
}

static void step(struct mt_pruner *pruner, struct walk *walk, uint32_t frame)
{
    struct mt_stack_resolver *stacks = pruner->stacks;
    const struct mt_frame_facts *facts = mt_frame_table_facts(stacks->frames, frame);
    walk->depth += mt_frame_counts_in_depth(facts);
    walk->class_frame = mt_frame_is_class(facts->frame) ? frame : 0;
    if (walk->class_frame)
        return;
    bool is_entry = facts->role == MT_ROLE_ENTRY;
    walk->raw = step_raw(pruner, walk->raw, frame);
    if (!is_entry)
        walk->before_entry = walk->raw;

    struct mt_simplified_stack from = walk->simplified;
    from.node = as_caller(pruner, MT_STACKS_SIMPLIFIED, from.node);
    struct mt_simplified_stack next = mt_simplify_step(stacks->frames, &stacks->simplified, from, frame);
    if (next.node == from.node) {
        next.node = walk->simplified.node;
    } else {
        uint32_t node = reach_simplified(pruner, walk, next.node);
        next.caller = next.caller == next.node ? node : next.caller;
        next.node = node;
    }
    walk->simplified = next;
}

static uint32_t raw_node_at(struct mt_pruner *pruner, struct raw_place raw)
{
    return raw.left_for ? by_way_of_other(pruner, MT_STACKS_RAW, raw.node, raw.left_for) : raw.node;
}

static uint32_t simplified_node_at(struct mt_pruner *pruner, const struct walk *walk, uint32_t node)
{
    return is_kept(pruner, MT_STACKS_SIMPLIFIED, node)
               ? node
               : by_way_of_other(pruner, MT_STACKS_SIMPLIFIED, walk->last_kept,
                                 pruner->stacks->simplified.nodes[node].frame);
}

/* The frame that made an object stays, as well as its class. */
static void finish_object(struct mt_pruner *pruner, const struct walk *walk, struct mt_pruned_stack *stack)
{
    struct mt_stack_resolver *stacks = pruner->stacks;
    uint32_t raw = raw_node_at(pruner, walk->raw),
             simplified = simplified_node_at(pruner, walk, walk->simplified.node);
    stack->node[MT_STACKS_RAW] = mt_prefix_tree_child(&stacks->tree, raw, walk->class_frame);
    stack->node[MT_STACKS_SIMPLIFIED] = mt_prefix_tree_child(
        &stacks->simplified, simplified, mt_frame_table_simplified(stacks->frames, walk->class_frame));
}

static void finish(struct mt_pruner *pruner, struct walk *walk, struct raw_place raw,
                   struct mt_pruned_stack *stack)
{
    if (walk->class_frame) {
        finish_object(pruner, walk, stack);
        return;
    }
    struct mt_stack_resolver *stacks = pruner->stacks;
    uint32_t innermost = raw.left_for ? raw.left_for : stacks->tree.nodes[raw.node].frame;
    uint32_t simplified =
        mt_simplify_finish(stacks->frames, &stacks->simplified, walk->simplified, innermost);
    simplified = reach_simplified(pruner, walk, simplified);
    stack->node[MT_STACKS_RAW] = raw_node_at(pruner, raw);
    stack->node[MT_STACKS_SIMPLIFIED] = simplified_node_at(pruner, walk, simplified);
}

static struct mt_pruner_memo *memo_for(const struct mt_pruner *pruner, struct recorded_node node)
{
    return &pruner->memos[(node.index + ((uintptr_t)node.owner >> 4)) & ((1 << MEMO_BITS) - 1)];
}

/* Lists the nodes from `id` outwards whose walks are not remembered, and gives the walk above them. Returns
 * false unless they lead to the root. */
static bool list_pending(struct mt_pruner *pruner, const struct mt_definition_table *definitions, uint32_t id,
                         struct walk *walk)
{
    g_array_set_size(pruner->pending, 0);
    while (id >= MT_FIRST_NODE) {
        struct mt_definition found = mt_definition_table_find(definitions, MT_ID_NODE, id);
        if (!found.owner)
            return false;
        for (uint32_t index = found.index + 1; index-- > found.run->index;) {
            struct recorded_node node = {found.owner, index};
            const struct mt_pruner_memo *memo = memo_for(pruner, node);
            if (memo->owner == node.owner && memo->index == index && pruner->pending->len > 0) {
                *walk = memo->walk;
                return true;
            }
            if (!mt_stack_resolver_may_step(pruner->stacks))
                return false;
            g_array_append_val(pruner->pending, node);
        }
        definitions = found.owner;
        id = found.run->parent;
    }
    return id == MT_NODE_ROOT;
}

/* Returns false for a stack that needs a marker, or cutting to the process's depth. */
static bool walk_recorded(struct mt_pruner *pruner, const struct mt_image *image, uint32_t id,
                          struct mt_pruned_stack *stack)
{
    struct walk walk = {0};
    if (!list_pending(pruner, &image->definitions, id, &walk))
        return false;
    for (guint i = pruner->pending->len; i-- > 0;) {
        struct recorded_node node = g_array_index(pruner->pending, struct recorded_node, i);
        const uint32_t *frames =
            mt_stack_resolver_node_frames(pruner->stacks, node.owner, node.index, &stack->entry);
        if (!frames)
            return false;
        for (; *frames; frames++)
            step(pruner, &walk, *frames);
        *memo_for(pruner, node) = (struct mt_pruner_memo){node.owner, node.index, walk};
    }
    if (walk.depth > image->depth || !(walk.before_entry.node | walk.before_entry.left_for))
        return false;
    finish(pruner, &walk, walk.before_entry, stack);
    return true;
}

static struct mt_pruned_stack walk_resolved(struct mt_pruner *pruner, struct mt_resolved_stack whole)
{
    const struct mt_prefix_tree *tree = &pruner->stacks->tree;
    g_array_set_size(pruner->frames, 0);
    for (uint32_t node = whole.node; node; node = tree->nodes[node].parent) {
        g_array_append_val(pruner->frames, tree->nodes[node].frame);
        if (!mt_stack_resolver_may_step(pruner->stacks))
            break;
    }
    struct walk walk = {0};
    for (guint i = pruner->frames->len; i-- > 0;)
        step(pruner, &walk, g_array_index(pruner->frames, uint32_t, i));
    struct mt_pruned_stack stack = {.entry = whole.entry, .undefined = whole.undefined};
    finish(pruner, &walk, walk.raw, &stack);
    return stack;
}

struct mt_pruned_stack mt_pruner_find(struct mt_pruner *pruner, const struct mt_image *image,
                                      uint32_t node_id)
{
    struct mt_pruned_stack stack = {0};
    return walk_recorded(pruner, image, node_id, &stack)
               ? stack
               : walk_resolved(pruner, mt_stack_resolver_find(pruner->stacks, image, node_id));
}

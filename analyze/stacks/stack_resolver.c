#include "stacks/stack_resolver.h"

enum {
    BASE_NODES = 4 << 20,
    NODES_PER_FILE_BYTE = 16,
    MOST_NODES = 1 << 28,
    BASE_STEPS = 64 << 20,
    STEPS_PER_FILE_BYTE = 256,
};

/* What is known of one process's own definitions, by index: uint32_t, 0 where nothing is. */
struct memo {
    const struct mt_definitions *owner;
    GArray *nodes; /* 1 + the raw node */
    GArray *sites; /* where its frames are in `site_frames` */
};

struct pending_node {
    struct memo *memo;
    uint32_t index;
};

static void free_memo(void *pointer)
{
    struct memo *memo = pointer;
    g_array_unref(memo->nodes);
    g_array_unref(memo->sites);
    g_free(memo);
}

void mt_stacks_init(struct mt_stacks *stacks, struct mt_frames *frames, uint64_t file_bytes,
                    unsigned inner_functions)
{
    *stacks = (struct mt_stacks){
        .frames = frames,
        .memos = g_hash_table_new_full(NULL, NULL, NULL, free_memo),
        .site_frames = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
        .pending = g_array_new(FALSE, FALSE, sizeof(struct pending_node)),
        .kept = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .node_limit = MIN(BASE_NODES + NODES_PER_FILE_BYTE * file_bytes, MOST_NODES),
        .steps_left = BASE_STEPS + STEPS_PER_FILE_BYTE * file_bytes,
    };
    mt_prefix_tree_init(&stacks->tree, frames);
    bool reads_all_frames = frames->focus || frames->ignore || frames->wrappers->len;
    mt_abridger_init(&stacks->abridger, frames, &stacks->tree, reads_all_frames ? 0 : inner_functions);
}

void mt_stacks_clear(struct mt_stacks *stacks)
{
    mt_prefix_tree_clear(&stacks->tree);
    mt_abridger_clear(&stacks->abridger);
    g_hash_table_unref(stacks->memos);
    g_array_unref(stacks->site_frames);
    g_array_unref(stacks->pending);
    g_array_unref(stacks->kept);
}

const struct mt_module *mt_stacks_module(struct mt_symbols *symbols,
                                         const struct mt_module_definition *module)
{
    struct mt_module_identity identity = {module->path, module->build_id, module->file_bytes,
                                          module->mtime_ns};
    return mt_symbols_module(symbols, &identity);
}

const struct mt_frame *mt_stacks_resolve_site(struct mt_symbols *symbols, const struct mt_definitions *owner,
                                              const struct mt_site_definition *site, size_t *count)
{
    *count = 1;
    if (site->function)
        return mt_symbols_named(symbols, site->function, *site->file ? site->file : NULL, site->line);
    const struct mt_module_definition *module =
        site->module ? mt_definitions_module(owner, site->module) : NULL;
    if (module && (module->flags & MT_MODULE_TRACER)) {
        *count = 0;
        return NULL;
    }
    return mt_symbols_resolve(symbols, module ? mt_stacks_module(symbols, module) : NULL, site->offset,
                              site->flags & MT_SITE_INTERRUPTED, count);
}

static struct memo *memo_for(struct mt_stacks *stacks, const struct mt_definitions *owner)
{
    struct memo *memo = g_hash_table_lookup(stacks->memos, owner);
    if (!memo) {
        memo = g_new(struct memo, 1);
        *memo = (struct memo){owner, g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                              g_array_new(FALSE, TRUE, sizeof(uint32_t))};
        g_hash_table_insert(stacks->memos, (void *)owner, memo);
    }
    if (memo->nodes->len < owner->node_sites->len || memo->sites->len < owner->sites->len) {
        g_array_set_size(memo->nodes, owner->node_sites->len);
        g_array_set_size(memo->sites, owner->sites->len);
    }
    return memo;
}

static uint32_t add_marker(struct mt_stacks *stacks, uint32_t parent, const char *label)
{
    const struct mt_frame *frame = mt_symbols_named(stacks->frames->symbols, label, NULL, 0);
    return mt_prefix_tree_child(&stacks->tree, parent, mt_frames_number(stacks->frames, frame));
}

static uint32_t cut_marker(struct mt_stacks *stacks)
{
    return add_marker(stacks, 0, "[cut]");
}

static uint32_t unknown_marker(struct mt_stacks *stacks, uint32_t parent)
{
    return add_marker(stacks, parent, "[unknown]");
}

static bool may_step(struct mt_stacks *stacks)
{
    bool allowed = stacks->steps_left > 0 && stacks->tree.count < stacks->node_limit;
    stacks->steps_left -= allowed;
    stacks->shortened |= !allowed;
    return allowed;
}

static struct mt_definition site_of(const struct mt_definitions *owner, uint32_t node_index)
{
    return mt_definitions_find(owner, MT_ID_SITE, g_array_index(owner->node_sites, uint32_t, node_index));
}

static const struct mt_site_definition *site_at(struct mt_definition site)
{
    return &g_array_index(site.owner->sites, struct mt_site_definition, site.index);
}

static const uint32_t *frames_of(struct mt_stacks *stacks, struct memo *memo, struct mt_definition site)
{
    if (memo->owner != site.owner)
        memo = memo_for(stacks, site.owner);
    uint32_t *start = &g_array_index(memo->sites, uint32_t, site.index);
    if (!*start) {
        size_t count;
        const struct mt_frame *frames =
            mt_stacks_resolve_site(stacks->frames->symbols, site.owner, site_at(site), &count);
        *start = stacks->site_frames->len;
        while (count > 0 && may_step(stacks)) {
            uint32_t number = mt_frames_number(stacks->frames, &frames[--count]);
            g_array_append_val(stacks->site_frames, number);
        }
        g_array_set_size(stacks->site_frames, stacks->site_frames->len + 1);
    }
    return &g_array_index(stacks->site_frames, uint32_t, *start);
}

static uint32_t extend(struct mt_stacks *stacks, uint32_t node, struct pending_node next,
                       struct mt_stack *stack)
{
    struct mt_definition site = site_of(next.memo->owner, next.index);
    if (!may_step(stacks))
        return cut_marker(stacks);
    if (!site.owner) {
        stack->undefined = true;
        return unknown_marker(stacks, node);
    }
    for (const uint32_t *frame = frames_of(stacks, next.memo, site); *frame; frame++)
        node = mt_prefix_tree_child(&stacks->tree, node, *frame);
    return stacks->abridger.functions ? mt_abridge(&stacks->abridger, node) : node;
}

/* Lists the nodes from `id` outwards that are not yet resolved, and returns the raw node above them. */
static uint32_t list_pending(struct mt_stacks *stacks, const struct mt_definitions *definitions, uint32_t id,
                             struct mt_stack *stack)
{
    g_array_set_size(stacks->pending, 0);
    for (bool innermost = true; id >= MT_FIRST_NODE; innermost = false) {
        struct mt_definition node = mt_definitions_find(definitions, MT_ID_NODE, id);
        if (!node.owner) {
            stack->undefined = true;
            return unknown_marker(stacks, 0);
        }
        if (innermost) {
            struct mt_definition site = site_of(node.owner, node.index);
            stack->entry = site.owner ? site_at(site)->entry : MT_ENTRY_NONE;
        }
        struct memo *memo = memo_for(stacks, node.owner);
        for (uint32_t index = node.index + 1; index-- > node.run->index;) {
            uint32_t known = g_array_index(memo->nodes, uint32_t, index);
            if (known)
                return known - 1;
            g_array_append_val(stacks->pending, ((struct pending_node){memo, index}));
        }
        definitions = node.owner;
        id = node.run->parent;
    }
    return id == MT_NODE_CUT ? cut_marker(stacks) : 0;
}

static uint32_t resolve_chain(struct mt_stacks *stacks, const struct mt_definitions *definitions, uint32_t id,
                              struct mt_stack *stack)
{
    uint32_t node = list_pending(stacks, definitions, id, stack);
    for (guint i = stacks->pending->len; i-- > 0;) {
        struct pending_node next = g_array_index(stacks->pending, struct pending_node, i);
        node = extend(stacks, node, next, stack);
        g_array_index(next.memo->nodes, uint32_t, next.index) = node + 1;
    }
    return node;
}

static uint32_t drop_entry_points(struct mt_stacks *stacks, uint32_t node)
{
    const struct mt_prefix_node *nodes = stacks->tree.nodes;
    while (nodes[node].parent && mt_frames_facts(stacks->frames, nodes[node].frame)->role == MT_ROLE_ENTRY &&
           may_step(stacks))
        node = nodes[node].parent;
    return node;
}

static uint32_t keep_innermost(struct mt_stacks *stacks, uint32_t node, uint32_t depth)
{
    const struct mt_prefix_node *nodes = stacks->tree.nodes;
    if (nodes[node].depth <= depth)
        return node;
    g_array_set_size(stacks->kept, 0);
    for (uint32_t left = depth; left > 0; node = nodes[node].parent) {
        g_array_append_val(stacks->kept, nodes[node].frame);
        left -= nodes[node].depth - nodes[nodes[node].parent].depth;
        if (!may_step(stacks))
            break;
    }
    node = cut_marker(stacks);
    for (guint i = stacks->kept->len; i-- > 0;)
        node = mt_prefix_tree_child(&stacks->tree, node, g_array_index(stacks->kept, uint32_t, i));
    return node;
}

/* The outermost wrapper counts as the allocator, and so does all that it calls. */
static uint32_t fold_wrappers(struct mt_stacks *stacks, uint32_t node)
{
    const struct mt_prefix_node *nodes = stacks->tree.nodes;
    while (nodes[node].parent && (nodes[node].matches & MT_MATCH_WRAPPER) && may_step(stacks))
        node = nodes[node].parent;
    return node;
}

struct mt_stack mt_stacks_find(struct mt_stacks *stacks, const struct mt_image *image, uint32_t node_id)
{
    struct mt_stack stack = {0};
    uint32_t node = resolve_chain(stacks, &image->definitions, node_id, &stack);
    node = node ? drop_entry_points(stacks, node) : unknown_marker(stacks, 0);
    node = keep_innermost(stacks, node, image->depth);
    unsigned matches = stacks->tree.nodes[node].matches;
    stack.selected = (!stacks->frames->focus || (matches & MT_MATCH_FOCUS)) && !(matches & MT_MATCH_IGNORE);
    stack.node = fold_wrappers(stacks, node);
    return stack;
}

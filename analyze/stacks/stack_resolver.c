#include "stacks/stack_resolver.h"

#include "symbols/generated_frames.h"
#include "symbols/roles.h"
#include "trace/generated_code.h"

enum {
    BASE_NODES = 4 << 20,
    NODES_PER_FILE_BYTE = 16,
    MOST_NODES = 1 << 27,
    BASE_STEPS = 64 << 20,
    STEPS_PER_FILE_BYTE = 256,
};

/* What is known of one process's own definitions, by index: uint32_t, 0 where nothing is. */
struct mt_resolved_ids {
    const struct mt_definition_table *owner;
    GArray *nodes; /* 1 + the raw node */
    GArray *sites; /* where its frames are in `site_frames` */
};

struct pending_node {
    struct mt_resolved_ids *cache;
    uint32_t index;
};

static void free_cache(void *pointer)
{
    struct mt_resolved_ids *cache = pointer;
    g_array_unref(cache->nodes);
    g_array_unref(cache->sites);
    g_free(cache);
}

void mt_stack_resolver_init(struct mt_stack_resolver *stacks, struct mt_frame_table *frames,
                            uint64_t file_bytes, unsigned inner_functions)
{
    *stacks = (struct mt_stack_resolver){
        .frames = frames,
        .caches = g_hash_table_new_full(NULL, NULL, NULL, free_cache),
        .site_frames = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
        .pending = g_array_new(FALSE, FALSE, sizeof(struct pending_node)),
        .kept = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .node_limit = MIN(BASE_NODES + NODES_PER_FILE_BYTE * file_bytes, MOST_NODES),
        .steps_left = BASE_STEPS + STEPS_PER_FILE_BYTE * file_bytes,
    };
    mt_prefix_tree_init(&stacks->tree, frames);
    mt_prefix_tree_init(&stacks->simplified, frames);
    bool reads_all_frames = frames->focus || frames->ignore || frames->wrappers->len;
    mt_trimmer_init(&stacks->trimmer, frames, &stacks->tree, reads_all_frames ? 0 : inner_functions);
}

void mt_stack_resolver_clear(struct mt_stack_resolver *stacks)
{
    mt_prefix_tree_clear(&stacks->tree);
    mt_prefix_tree_clear(&stacks->simplified);
    mt_trimmer_clear(&stacks->trimmer);
    g_hash_table_unref(stacks->caches);
    g_array_unref(stacks->site_frames);
    g_array_unref(stacks->pending);
    g_array_unref(stacks->kept);
}

const struct mt_module *mt_stack_resolver_module(struct mt_symbols *symbols,
                                                 const struct mt_module_definition *module)
{
    struct mt_module_identity identity = {module->path, module->build_id, module->file_bytes,
                                          module->mtime_ns};
    const struct mt_module *known = mt_symbols_module(symbols, &identity);
    if (module->language)
        mt_symbols_note_interpreter(symbols, known, module->language, module->version,
                                    module->flags & MT_MODULE_FRAMES_READ);
    return known;
}

const struct mt_frame *mt_stack_resolver_site_frames(struct mt_symbols *symbols,
                                                     const struct mt_definition_table *owner,
                                                     const struct mt_site_definition *site, uint64_t time_ns,
                                                     size_t *count)
{
    *count = 1;
    if (site->function)
        return mt_symbols_named(symbols, site->language, site->function, *site->file ? site->file : NULL,
                                site->line);
    const char *name = mt_generated_code_name(owner, site, time_ns);
    if (name)
        return mt_generated_frame(symbols, name);
    const struct mt_module_definition *module =
        site->module ? mt_definition_table_module(owner, site->module) : NULL;
    if (module && (module->flags & MT_MODULE_TRACER)) {
        *count = 0;
        return NULL;
    }
    return mt_symbols_resolve(symbols, module ? mt_stack_resolver_module(symbols, module) : NULL,
                              site->offset, site->flags & MT_SITE_INTERRUPTED, count);
}

static struct mt_resolved_ids *cache_for(struct mt_stack_resolver *stacks,
                                         const struct mt_definition_table *owner)
{
    struct mt_resolved_ids *cache = stacks->last_cache;
    if (!cache || cache->owner != owner)
        cache = g_hash_table_lookup(stacks->caches, owner);
    if (!cache) {
        cache = g_new(struct mt_resolved_ids, 1);
        *cache = (struct mt_resolved_ids){owner, g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                                          g_array_new(FALSE, TRUE, sizeof(uint32_t))};
        g_hash_table_insert(stacks->caches, (void *)owner, cache);
    }
    if (cache->sites->len < owner->sites->len)
        g_array_set_size(cache->sites, owner->sites->len);
    return stacks->last_cache = cache;
}

static uint32_t add_marker(struct mt_stack_resolver *stacks, uint32_t parent, const char *label)
{
    const struct mt_frame *frame = mt_symbols_marker(stacks->frames->symbols, label);
    return mt_prefix_tree_child(&stacks->tree, parent, mt_frame_table_number(stacks->frames, frame));
}

static uint32_t cut_marker(struct mt_stack_resolver *stacks)
{
    return add_marker(stacks, 0, "[cut]");
}

static uint32_t unknown_marker(struct mt_stack_resolver *stacks, uint32_t parent)
{
    return add_marker(stacks, parent, "[unknown]");
}

static struct mt_definition site_of(const struct mt_definition_table *owner, uint32_t node_index)
{
    return mt_definition_table_find(owner, MT_ID_SITE,
                                    g_array_index(owner->node_sites, uint32_t, node_index));
}

static const struct mt_site_definition *site_at(struct mt_definition site)
{
    return &g_array_index(site.owner->sites, struct mt_site_definition, site.index);
}

static const uint32_t *frames_of(struct mt_stack_resolver *stacks, struct mt_resolved_ids *cache,
                                 struct mt_definition site)
{
    if (cache->owner != site.owner)
        cache = cache_for(stacks, site.owner);
    uint32_t *start = &g_array_index(cache->sites, uint32_t, site.index);
    if (!*start) {
        size_t count;
        const struct mt_frame *frames =
            mt_stack_resolver_site_frames(stacks->frames->symbols, site.owner, site_at(site), 0, &count);
        *start = stacks->site_frames->len;
        while (count > 0 && mt_stack_resolver_may_step(stacks)) {
            uint32_t number = mt_frame_table_number(stacks->frames, &frames[--count]);
            g_array_append_val(stacks->site_frames, number);
        }
        g_array_set_size(stacks->site_frames, stacks->site_frames->len + 1);
    }
    return &g_array_index(stacks->site_frames, uint32_t, *start);
}

const uint32_t *mt_stack_resolver_node_frames(struct mt_stack_resolver *stacks,
                                              const struct mt_definition_table *owner, uint32_t index,
                                              enum mt_entry *entry)
{
    struct mt_definition site = site_of(owner, index);
    if (!site.owner)
        return NULL;
    *entry = site_at(site)->entry;
    return frames_of(stacks, cache_for(stacks, site.owner), site);
}

static uint32_t extend(struct mt_stack_resolver *stacks, uint32_t node, struct pending_node next,
                       uint64_t time_ns, struct mt_resolved_stack *stack)
{
    struct mt_definition site = site_of(next.cache->owner, next.index);
    if (!mt_stack_resolver_may_step(stacks))
        return cut_marker(stacks);
    if (!site.owner) {
        stack->undefined = true;
        return unknown_marker(stacks, node);
    }
    if (time_ns && mt_site_is_generated(site_at(site))) {
        size_t count;
        const struct mt_frame *frame = mt_stack_resolver_site_frames(stacks->frames->symbols, site.owner,
                                                                     site_at(site), time_ns, &count);
        node = mt_prefix_tree_child(&stacks->tree, node, mt_frame_table_number(stacks->frames, frame));
    } else {
        for (const uint32_t *frame = frames_of(stacks, next.cache, site); *frame; frame++)
            node = mt_prefix_tree_child(&stacks->tree, node, *frame);
    }
    return stacks->trimmer.functions ? mt_trimmer_trim(&stacks->trimmer, node) : node;
}

/* A whole stack may end without tables too: the loader's entry point has none, nor has the code in libc that
 * a context from makecontext() returns to. All else in those libraries has them. */
static bool starts_a_stack(const struct mt_frame_facts *facts)
{
    const struct mt_frame *frame = facts->frame;
    return facts->role == MT_ROLE_STARTUP ||
           (mt_frame_is_in_runtime(frame) && !frame->function && !frame->function_start);
}

/* The outermost frame of a pending node, counted from the outermost of those; or NULL. */
static const struct mt_frame_facts *pending_frame(struct mt_stack_resolver *stacks, guint from_outermost)
{
    if (from_outermost >= stacks->pending->len)
        return NULL;
    struct pending_node node =
        g_array_index(stacks->pending, struct pending_node, stacks->pending->len - 1 - from_outermost);
    struct mt_definition site = site_of(node.cache->owner, node.index);
    uint32_t frame = site.owner ? *frames_of(stacks, node.cache, site) : 0;
    return frame ? mt_frame_table_facts(stacks->frames, frame) : NULL;
}

/* What goes above the pending nodes, when the walk could not go on from the outermost. */
static uint32_t no_tables_marker(struct mt_stack_resolver *stacks)
{
    const struct mt_frame_facts *facts = pending_frame(stacks, 0);
    if (facts && starts_a_stack(facts))
        return 0;
    /* An AArch64 program that was linked with an old glibc has neither tables nor a size for _start. */
    facts = pending_frame(stacks, 1);
    if (facts && facts->role == MT_ROLE_STARTUP && g_str_has_prefix(facts->frame->label, "__libc_start_main"))
        return 0;
    return add_marker(stacks, 0, MT_NO_TABLES_LABEL);
}

/* Whether a node has a frame of the stack, and is not the root or that marker. */
static bool is_recorded(const struct mt_stack_resolver *stacks, uint32_t node)
{
    const struct mt_prefix_node *own = &stacks->tree.nodes[node];
    return node && (own->parent ||
                    !mt_frame_is_no_tables_marker(mt_frame_table_facts(stacks->frames, own->frame)->frame));
}

/* Lists the nodes from `id` outwards that are not yet resolved, and returns the raw node above them. */
static uint32_t list_pending(struct mt_stack_resolver *stacks, const struct mt_definition_table *definitions,
                             uint32_t id, bool is_dated, struct mt_resolved_stack *stack)
{
    g_array_set_size(stacks->pending, 0);
    for (bool innermost = true; id >= MT_FIRST_NODE; innermost = false) {
        struct mt_definition node = mt_definition_table_find(definitions, MT_ID_NODE, id);
        if (!node.owner) {
            stack->undefined = true;
            return unknown_marker(stacks, 0);
        }
        if (innermost) {
            struct mt_definition site = site_of(node.owner, node.index);
            stack->entry = site.owner ? site_at(site)->entry : MT_ENTRY_NONE;
        }
        struct mt_resolved_ids *cache = cache_for(stacks, node.owner);
        if (cache->nodes->len < node.owner->node_sites->len)
            g_array_set_size(cache->nodes, node.owner->node_sites->len);
        for (uint32_t index = node.index + 1; index-- > node.run->index;) {
            uint32_t known = g_array_index(cache->nodes, uint32_t, index);
            if (known && !is_dated)
                return known - 1;
            g_array_append_val(stacks->pending, ((struct pending_node){cache, index}));
        }
        definitions = node.owner;
        id = node.run->parent;
    }
    return id == MT_NODE_CUT ? cut_marker(stacks) : id == MT_NODE_NO_TABLES ? no_tables_marker(stacks) : 0;
}

static uint32_t resolve_chain(struct mt_stack_resolver *stacks, const struct mt_definition_table *definitions,
                              uint32_t id, struct mt_resolved_stack *stack)
{
    /* What is known of nodes holds for their sites' first names only. */
    struct mt_dated_node dated = mt_generated_code_undate(definitions, id);
    uint32_t node = list_pending(stacks, definitions, dated.node, dated.from_ns, stack);
    for (guint i = stacks->pending->len; i-- > 0;) {
        struct pending_node next = g_array_index(stacks->pending, struct pending_node, i);
        node = extend(stacks, node, next, dated.from_ns, stack);
        if (!dated.from_ns)
            g_array_index(next.cache->nodes, uint32_t, next.index) = node + 1;
    }
    return node;
}

static uint32_t drop_entry_points(struct mt_stack_resolver *stacks, uint32_t node)
{
    const struct mt_prefix_node *nodes = stacks->tree.nodes;
    while (!stacks->frames->keeps_entry_points && is_recorded(stacks, nodes[node].parent) &&
           mt_frame_table_facts(stacks->frames, nodes[node].frame)->role == MT_ROLE_ENTRY &&
           mt_stack_resolver_may_step(stacks))
        node = nodes[node].parent;
    return node;
}

static uint32_t keep_innermost(struct mt_stack_resolver *stacks, uint32_t node, uint32_t depth)
{
    const struct mt_prefix_node *nodes = stacks->tree.nodes;
    if (nodes[node].depth <= depth)
        return node;
    uint32_t innermost = node;
    g_array_set_size(stacks->kept, 0);
    for (uint32_t left = depth; left > 0; node = nodes[node].parent) {
        g_array_append_val(stacks->kept, nodes[node].frame);
        left -= nodes[node].depth - nodes[nodes[node].parent].depth;
        if (!mt_stack_resolver_may_step(stacks))
            break;
    }
    if (!is_recorded(stacks, node))
        return innermost;
    node = cut_marker(stacks);
    for (guint i = stacks->kept->len; i-- > 0;)
        node = mt_prefix_tree_child(&stacks->tree, node, g_array_index(stacks->kept, uint32_t, i));
    return node;
}

/* The outermost wrapper counts as the allocator, and so does all that it calls. */
static uint32_t fold_wrappers(struct mt_stack_resolver *stacks, uint32_t node)
{
    const struct mt_prefix_node *nodes = stacks->tree.nodes;
    while ((nodes[node].matches & MT_MATCH_WRAPPER) && is_recorded(stacks, nodes[node].parent) &&
           mt_stack_resolver_may_step(stacks))
        node = nodes[node].parent;
    return node;
}

static void apply_query(struct mt_stack_resolver *stacks, uint32_t node, struct mt_resolved_stack *stack)
{
    stack->selected = mt_stack_resolver_selects(stacks, node);
    stack->node = fold_wrappers(stacks, node);
}

struct mt_resolved_stack mt_stack_resolver_from_frames(struct mt_stack_resolver *stacks,
                                                       const GPtrArray *frames)
{
    struct mt_resolved_stack stack = {0};
    uint32_t node = 0;
    for (guint i = frames->len; i-- > 0;)
        node = mt_prefix_tree_child(&stacks->tree, node,
                                    mt_frame_table_number(stacks->frames, frames->pdata[i]));
    apply_query(stacks, node ? node : unknown_marker(stacks, 0), &stack);
    return stack;
}

struct mt_resolved_stack mt_stack_resolver_find(struct mt_stack_resolver *stacks,
                                                const struct mt_image *image, uint32_t node_id)
{
    struct mt_resolved_stack stack = {0};
    uint32_t node = resolve_chain(stacks, &image->definitions, node_id, &stack);
    node = node ? drop_entry_points(stacks, node) : unknown_marker(stacks, 0);
    apply_query(stacks, keep_innermost(stacks, node, image->depth), &stack);
    return stack;
}

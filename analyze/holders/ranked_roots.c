#include "holders/ranked_roots.h"

#include "stacks/stack_resolver.h"

/* Pointers that are equal up to `index` make one root. */
struct ranked_pointer {
    enum mt_tier tier;
    enum mt_root_kind kind;
    uint32_t owner; /* a variable or a thread, or 0 */
    uint64_t rank;  /* of a frame in its thread; of a module, for data with no name */
    uint32_t index; /* in the graph's roots */
};

struct root_finder {
    const struct mt_heap_graph *graph;
    const struct mt_graph_names *names;
    struct mt_symbols *symbols;
};

static const struct mt_module_definition *module_of(const struct root_finder *finder,
                                                    const struct mt_graph_root *pointer)
{
    const GArray *modules = finder->graph->modules;
    return pointer->module ? &g_array_index(modules, struct mt_module_definition, pointer->module - 1) : NULL;
}

/* The outermost of the program's own functions in a machine frame, or NULL. A thread's function is often
 * inlined into the library code that starts it. */
static const struct mt_frame *own_function(const struct root_finder *finder,
                                           const struct mt_graph_root *pointer)
{
    const struct mt_module_definition *module = module_of(finder, pointer);
    if (!module || module->flags & MT_MODULE_TRACER)
        return NULL;
    size_t count;
    const struct mt_frame *frames = mt_symbols_resolve(
        finder->symbols, mt_stack_resolver_module(finder->symbols, module), pointer->offset, false, &count);
    while (count-- > 0) {
        enum mt_frame_role role = mt_symbols_role(finder->symbols, &frames[count]);
        if (role == MT_ROLE_PROGRAM || role == MT_ROLE_MAIN)
            return mt_symbols_simplify(finder->symbols, &frames[count]);
    }
    return NULL;
}

static struct ranked_pointer rank_pointer(const struct root_finder *finder, uint32_t index)
{
    const struct mt_graph_root *pointer = &g_array_index(finder->graph->roots, struct mt_graph_root, index);
    struct ranked_pointer ranked = {MT_TIER_STORAGE, pointer->kind, .index = index};
    if (pointer->kind == MT_ROOT_DATA || pointer->kind == MT_ROOT_THREAD_LOCAL) {
        ranked.tier = MT_TIER_VARIABLES;
        ranked.owner = finder->names->root_variables[index];
        ranked.rank = ranked.owner ? 0 : pointer->module;
    } else if (pointer->kind == MT_ROOT_STACK) {
        /* Outermost first. Start-up code and libraries only pass on what the program gave them. */
        ranked.tier = MT_TIER_STACKS;
        ranked.owner = pointer->thread;
        ranked.rank = own_function(finder, pointer) ? UINT32_MAX - pointer->depth : UINT64_MAX;
    } else if (pointer->kind == MT_ROOT_THREAD_KEY) {
        ranked.owner = pointer->thread;
    } else if (pointer->kind == MT_ROOT_DECLARED) {
        ranked.tier = MT_TIER_DECLARED;
    }
    return ranked;
}

static int compare_roots(const struct ranked_pointer *a, const struct ranked_pointer *b)
{
    const uint64_t keys[][2] = {
        {a->tier, b->tier}, {a->kind, b->kind}, {a->owner, b->owner}, {a->rank, b->rank}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static int compare_pointers(const void *left, const void *right)
{
    return compare_roots(left, right);
}

static char *variable_name(const struct root_finder *finder, const struct mt_graph_root *pointer,
                           uint32_t variable)
{
    const char *remark = pointer->kind == MT_ROOT_THREAD_LOCAL ? " (thread-local)" : "";
    if (variable)
        return g_strconcat(finder->names->variables->pdata[variable], remark, NULL);
    const struct mt_module_definition *module = module_of(finder, pointer);
    return g_strdup_printf("[variables of %s]%s",
                           module ? mt_stack_resolver_module(finder->symbols, module)->name : "a module",
                           remark);
}

/* Without its tid, so that two runs can be compared. */
static char *thread_name(const struct root_finder *finder, const struct mt_graph_root *pointer)
{
    const GArray *threads = finder->graph->threads;
    const char *name =
        pointer->thread ? g_array_index(threads, struct mt_graph_thread, pointer->thread - 1).name : "";
    return *name ? g_strconcat("thread ", name, NULL) : g_strdup("a thread");
}

static char *root_name(const struct root_finder *finder, const struct ranked_pointer *ranked)
{
    static const char *const places[MT_ROOT_KIND_COUNT] = {
        [MT_ROOT_MAPPING] = "[mapped memory]",
        [MT_ROOT_ENVIRONMENT] = "[environment]",
        [MT_ROOT_KERNEL] = "[kernel]",
        [MT_ROOT_DECLARED] = "[kept on purpose]",
    };
    const struct mt_graph_root *pointer =
        &g_array_index(finder->graph->roots, struct mt_graph_root, ranked->index);
    if (ranked->tier == MT_TIER_VARIABLES)
        return variable_name(finder, pointer, ranked->owner);
    if (places[pointer->kind])
        return g_strdup(places[pointer->kind]);
    g_autofree char *thread = thread_name(finder, pointer);
    if (pointer->kind == MT_ROOT_THREAD_KEY)
        return g_strdup_printf("[keys and argument] (%s)", thread);
    const struct mt_frame *function = own_function(finder, pointer);
    return g_strdup_printf("%s (%s)", function ? function->label : "[stack]", thread);
}

static void add_root(struct mt_ranked_roots *roots, const struct mt_frame *frame, enum mt_tier tier,
                     bool is_inner_frame)
{
    struct mt_ranked_root root = {frame, tier, is_inner_frame, roots->targets->len, 0};
    g_array_append_val(roots->list, root);
}

void mt_ranked_roots_find(struct mt_ranked_roots *roots, const struct mt_heap_graph *graph,
                          const struct mt_graph_names *names, struct mt_symbols *symbols)
{
    struct root_finder finder = {graph, names, symbols};
    guint count = graph->roots->len;
    *roots = (struct mt_ranked_roots){g_array_new(FALSE, FALSE, sizeof(struct mt_ranked_root)),
                                      g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count)};
    g_autoptr(GArray) sorted = g_array_sized_new(FALSE, FALSE, sizeof(struct ranked_pointer), count);
    for (guint i = 0; i < count; i++) {
        struct ranked_pointer ranked = rank_pointer(&finder, i);
        g_array_append_val(sorted, ranked);
    }
    g_array_sort(sorted, compare_pointers);
    for (guint i = 0; i < count; i++) {
        const struct ranked_pointer *ranked = &g_array_index(sorted, struct ranked_pointer, i);
        if (i == 0 || compare_roots(ranked - 1, ranked) != 0) {
            g_autofree char *name = root_name(&finder, ranked);
            bool is_inner_frame = i > 0 && ranked->tier == MT_TIER_STACKS &&
                                  ranked[-1].tier == MT_TIER_STACKS && ranked[-1].owner == ranked->owner;
            add_root(roots, mt_symbols_marker(symbols, name), ranked->tier, is_inner_frame);
        }
        g_array_append_val(roots->targets,
                           g_array_index(graph->roots, struct mt_graph_root, ranked->index).target);
        g_array_index(roots->list, struct mt_ranked_root, roots->list->len - 1).target_count++;
    }
    add_root(roots, mt_symbols_marker(symbols, "[no pointer found]"), MT_TIER_UNREACHED, false);
    add_root(roots, mt_symbols_marker(symbols, MT_HOLDER_LEAKED), MT_TIER_LEAKED, false);
}

void mt_ranked_roots_clear(struct mt_ranked_roots *roots)
{
    g_clear_pointer(&roots->list, g_array_unref);
    g_clear_pointer(&roots->targets, g_array_unref);
}

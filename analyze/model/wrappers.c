#include "model/wrappers.h"

#include "stacks/stack_resolver.h"
#include "trace/event_reader.h"

enum {
    MOST_IMAGES = 8,      /* of a trace: those with the most events */
    MOST_EVENTS = 400000, /* of an image, from its start, where the most kinds of callers are */
    MOST_STACKS = 20000,  /* likewise */
    INNER_FRAMES = 4,
    LONGEST_WALK = 12,
    SIZES_AS_PROOF = 3,
};

struct sizes {
    uint64_t least, most, count;
};

/* A line that allocates or calls, with the sizes by the line that called its function. */
struct call {
    struct function *function;
    GHashTable *by_caller; /* from frame to struct sizes */
};

struct function {
    char *key;
    bool is_named_like_malloc, has_own_size;
    bool is_proven, passes;        /* by its own callers' sizes; or, as far as is known, in any way */
    GHashTable *callers, *callees; /* sets of functions */
};

struct search {
    struct mt_symbols *symbols;
    GHashTable *calls, *lines; /* struct call, by frame and by line */
    GHashTable *sites;         /* by definition: the result of frames_at() */
    GHashTable *functions;     /* by key */
};

static void free_call(void *call)
{
    g_hash_table_unref(((struct call *)call)->by_caller);
    g_free(call);
}

static void free_function(void *pointer)
{
    struct function *function = pointer;
    g_hash_table_unref(function->callers);
    g_hash_table_unref(function->callees);
    g_free(function->key);
    g_free(function);
}

static void add_sizes(GHashTable *table, const void *key, struct sizes more)
{
    struct sizes *sizes = g_hash_table_lookup(table, key);
    if (sizes)
        *sizes = (struct sizes){MIN(sizes->least, more.least), MAX(sizes->most, more.most),
                                sizes->count + more.count};
    else
        g_hash_table_insert(table, (void *)key, g_memdup2(&more, sizeof more));
}

static struct call *call_at(struct search *search, const struct mt_frame *frame)
{
    struct call *call = g_hash_table_lookup(search->calls, frame);
    if (call)
        return call;
    g_autofree char *key = mt_frame_table_wrapper_key(search->symbols, frame);
    struct function *function = g_hash_table_lookup(search->functions, key);
    if (!function) {
        function = g_new(struct function, 1);
        *function = (struct function){
            g_strdup(key), g_str_has_suffix(key, "alloc") || g_str_has_suffix(key, "Alloc"),
            .callers = g_hash_table_new(NULL, NULL), .callees = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(search->functions, function->key, function);
    }
    /* An inlined line has a frame in each of its callers. */
    g_autofree char *line =
        frame->line ? g_strdup_printf("%u %s", frame->line, key) : g_strdup_printf("%p", (const void *)frame);
    call = g_hash_table_lookup(search->lines, line);
    if (!call) {
        call = g_memdup2(&(struct call){function, g_hash_table_new_full(NULL, NULL, NULL, g_free)},
                         sizeof *call);
        g_hash_table_insert(search->lines, g_steal_pointer(&line), call);
    }
    g_hash_table_insert(search->calls, (void *)frame, call);
    return call;
}

/* A site's frames, innermost first, without those that are folded anyway. */
static const GPtrArray *frames_at(struct search *search, struct mt_definition site)
{
    const struct mt_site_definition *definition =
        &g_array_index(site.owner->sites, struct mt_site_definition, site.index);
    GPtrArray *kept = g_hash_table_lookup(search->sites, definition);
    if (kept)
        return kept;
    g_hash_table_insert(search->sites, (void *)definition, kept = g_ptr_array_new());
    size_t count;
    const struct mt_frame *frames =
        mt_stack_resolver_site_frames(search->symbols, site.owner, definition, 0, &count);
    for (size_t i = 0; i < count; i++) {
        enum mt_frame_role role = mt_symbols_role(search->symbols, &frames[i]);
        if (role != MT_ROLE_ENTRY && role != MT_ROLE_LIBRARY)
            g_ptr_array_add(kept, (void *)&frames[i]);
    }
    return kept;
}

/* The innermost frames of a stack, and then NULL. Most stacks share them with many others. */
struct inner_end {
    const struct mt_frame *frames[INNER_FRAMES];
};

static guint hash_end(const void *end)
{
    guint hash = 0;
    for (size_t i = 0; i < INNER_FRAMES; i++)
        hash = hash * 1000003 + g_direct_hash(((const struct inner_end *)end)->frames[i]);
    return hash;
}

static gboolean is_same_end(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct inner_end)) == 0;
}

static struct inner_end inner_end_of(struct search *search, const struct mt_definition_table *definitions,
                                     uint32_t id)
{
    struct inner_end end = {0};
    for (size_t step = 0, count = 0; step < LONGEST_WALK && count < INNER_FRAMES && id >= MT_FIRST_NODE;
         step++) {
        struct mt_definition node = mt_definition_table_find(definitions, MT_ID_NODE, id);
        if (!node.owner)
            break;
        struct mt_definition site = mt_definition_table_find(
            node.owner, MT_ID_SITE, g_array_index(node.owner->node_sites, uint32_t, node.index));
        if (!site.owner)
            break;
        const GPtrArray *frames = frames_at(search, site);
        for (guint i = 0; i < frames->len && count < INNER_FRAMES; i++)
            end.frames[count++] = frames->pdata[i];
        definitions = node.owner;
        id = node.index > node.run->index ? id - 1 : node.run->parent;
    }
    return end;
}

static void add_end(void *end, void *sizes, void *context)
{
    struct search *search = context;
    const struct mt_frame *const *inner = ((const struct inner_end *)end)->frames;
    for (size_t i = 0; i + 1 < INNER_FRAMES && inner[i + 1]; i++) {
        struct call *call = call_at(search, inner[i]);
        struct function *caller = call_at(search, inner[i + 1])->function;
        call->function->has_own_size |=
            !inner[i]->module || mt_symbols_role(search->symbols, inner[i]) != MT_ROLE_PROGRAM;
        add_sizes(call->by_caller, inner[i + 1], *(struct sizes *)sizes);
        g_hash_table_add(call->function->callers, caller);
        g_hash_table_add(caller->callees, call->function);
    }
}

static void add_stacks(struct search *search, const struct mt_image *image, GHashTable *by_node)
{
    g_autofree struct inner_end *ends = g_new(struct inner_end, g_hash_table_size(by_node) + 1);
    g_autoptr(GHashTable) by_end = g_hash_table_new_full(hash_end, is_same_end, NULL, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, by_node);
    for (void *node, *sizes; g_hash_table_iter_next(&each, &node, &sizes);) {
        struct inner_end *end = &ends[g_hash_table_size(by_end)];
        *end = inner_end_of(search, &image->definitions, GPOINTER_TO_UINT(node));
        add_sizes(by_end, end, *(struct sizes *)sizes);
    }
    g_hash_table_foreach(by_end, add_end, search);
}

static void add_image(struct search *search, struct mt_trace *trace, const struct mt_image *image)
{
    g_autoptr(GHashTable) by_node = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct mt_event_reader events;
    mt_event_reader_init(&events, trace, image);
    mt_event_reader_skip_condensed(&events);
    mt_event_reader_resume(&events);
    struct mt_event event;
    for (int count = 0; count < MOST_EVENTS && g_hash_table_size(by_node) < MOST_STACKS; count++) {
        enum mt_event_kind kind = mt_merge_next(&events.merge, &event);
        if (kind == MT_EVENT_END || kind == MT_EVENT_BROKEN)
            break;
        const struct mt_event_state *state = &mt_merge_stream(&events.merge)->state;
        if (kind == MT_EVENT_ALLOCATE && state->context.heap == MT_HEAP_MALLOC)
            add_sizes(by_node, GUINT_TO_POINTER(state->node), (struct sizes){event.bytes, event.bytes, 1});
    }
    mt_event_reader_clear(&events);
    add_stacks(search, image, by_node);
}

static int by_events(const void *a, const void *b)
{
    uint64_t first = mt_event_reader_raw_bytes(*(const struct mt_image *const *)a),
             second = mt_event_reader_raw_bytes(*(const struct mt_image *const *)b);
    return (first < second) - (first > second);
}

static gboolean is_odd_size(void *size, G_GNUC_UNUSED void *same, G_GNUC_UNUSED void *unused)
{
    return *(const uint64_t *)size % sizeof(int) != 0;
}

/* A line passes requests on if its callers each keep to a size of their own, as with sizeof. Sizes that are
 * mostly odd are the lengths of texts, which a function may well keep. A line that asks for the same size
 * whoever calls it has a block of its own. */
static void judge_call(G_GNUC_UNUSED void *line, void *value, G_GNUC_UNUSED void *unused)
{
    const struct call *call = value;
    g_autoptr(GHashTable) fixed = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t least = UINT64_MAX, most = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, call->by_caller);
    for (struct sizes *sizes; g_hash_table_iter_next(&each, NULL, (void **)&sizes);) {
        least = MIN(least, sizes->least);
        most = MAX(most, sizes->most);
        if (sizes->count > 1 && sizes->least == sizes->most)
            g_hash_table_add(fixed, &sizes->least);
    }
    struct function *function = call->function;
    bool has_callers = g_hash_table_size(call->by_caller) > 1;
    function->has_own_size |= least == most && (has_callers || g_hash_table_size(fixed));
    guint odd = g_hash_table_foreach_remove(fixed, is_odd_size, NULL);
    function->is_proven |= g_hash_table_size(fixed) >= SIZES_AS_PROOF * MAX(odd, 1) ||
                           (function->is_named_like_malloc && has_callers && least < most);
    function->passes = function->is_proven;
}

static gboolean fails_to_pass(void *function, G_GNUC_UNUSED void *same, G_GNUC_UNUSED void *unused)
{
    return !((const struct function *)function)->passes;
}

static gboolean passes(void *function, G_GNUC_UNUSED void *same, G_GNUC_UNUSED void *unused)
{
    return ((const struct function *)function)->passes;
}

/* What a wrapper calls passes the same requests on. */
static void vouch_for_helper(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *unused)
{
    struct function *function = value;
    function->passes |= g_hash_table_find(function->callers, passes, NULL) != NULL;
}

static void reject_if_more(G_GNUC_UNUSED void *key, void *value, void *has_changed)
{
    struct function *function = value;
    if (function->passes &&
        (function->has_own_size || g_hash_table_find(function->callees, fails_to_pass, NULL) ||
         (!function->is_proven && !g_hash_table_find(function->callers, passes, NULL)))) {
        function->passes = false;
        *(bool *)has_changed = true;
    }
}

static void add_if_wrapper(void *key, void *function, void *wrappers)
{
    if (((const struct function *)function)->passes)
        g_hash_table_add(wrappers, g_strdup(key));
}

GHashTable *mt_wrappers_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void mt_wrappers_find(struct mt_runs *runs, GHashTable *wrappers)
{
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_call);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_function);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    struct search search = {runs->symbols, calls, lines, sites, functions};
    for (guint t = 0; t < runs->traces->len; t++) {
        struct mt_trace *trace = mt_runs_trace(runs, t);
        g_autoptr(GPtrArray) images = g_ptr_array_new();
        g_ptr_array_extend(images, trace->images, NULL, NULL);
        g_ptr_array_sort(images, by_events);
        for (guint i = 0; i < MIN(images->len, MOST_IMAGES); i++)
            add_image(&search, trace, images->pdata[i]);
    }
    g_hash_table_foreach(lines, judge_call, NULL);
    for (int depth = 1; depth < INNER_FRAMES; depth++)
        g_hash_table_foreach(functions, vouch_for_helper, NULL);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        g_hash_table_foreach(functions, reject_if_more, &has_changed);
    }
    g_hash_table_foreach(functions, add_if_wrapper, wrappers);
}

static gboolean names_function(void *key, G_GNUC_UNUSED void *same, void *function)
{
    return g_str_equal(strchr(key, '/') + 1, function);
}

void mt_wrappers_exempt(GHashTable *wrappers, const char *function)
{
    g_hash_table_foreach_remove(wrappers, names_function, (void *)function);
}

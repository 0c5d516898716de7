#include "report/script_pairs.h"

#include "symbols/interpreted.h"

#include <glib.h>

enum side { NOW, BASE, SIDE_COUNT };
enum { MOST_PARTS = 16 }; /* of a path. It bounds the work */

struct script {
    const char *path;
    const char *name;     /* the shortest end of the path that no other has */
    struct script *newer; /* the newer run's, if that is the same file under another path */
    bool is_in[SIDE_COUNT], is_own;
};

struct mt_script_pairs {
    GHashTable *scripts;   /* by path */
    GHashTable *namesakes; /* the functions that one run has in several of the user's files */
};

static struct script *script_of(struct mt_script_pairs *pairs, const struct mt_frame *frame)
{
    struct script *script = g_hash_table_lookup(pairs->scripts, frame->file);
    if (!script) {
        script = g_new(struct script, 1);
        *script = (struct script){.path = frame->file, .is_own = mt_frame_is_users_own(frame)};
        g_hash_table_insert(pairs->scripts, (void *)frame->file, script);
    }
    return script;
}

static void add_run(struct mt_script_pairs *pairs, const struct mt_profile *profile, enum side side)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_function = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 1; i < profile->node_count[MT_STACKS_RAW]; i++) {
        const struct mt_frame *frame = profile->nodes[MT_STACKS_RAW][i].frame;
        if (!mt_frame_is_interpreted(frame) || !frame->file || !frame->function ||
            !g_hash_table_add(seen, (void *)frame))
            continue;
        struct script *script = script_of(pairs, frame);
        script->is_in[side] = true;
        if (!script->is_own)
            continue;
        const struct script *other = g_hash_table_lookup(by_function, frame->function);
        if (other && other != script)
            g_hash_table_add(pairs->namesakes, (void *)frame->function);
        g_hash_table_insert(by_function, (void *)frame->function, script);
    }
}

static int fewest_parts(const char *path)
{
    return g_str_has_suffix(path, "/__init__.py") ? 2 : 1;
}

static unsigned depth_of(const char *path)
{
    unsigned depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

struct candidates {
    struct script *last[SIDE_COUNT];
    unsigned count[SIDE_COUNT];
};

static void pair_if_alone(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *unused)
{
    struct candidates *found = value;
    if (found->count[NOW] != 1 || found->count[BASE] != 1)
        return;
    found->last[BASE]->newer = found->last[NOW];
    found->last[BASE]->is_in[NOW] = found->last[NOW]->is_in[BASE] = true;
}

/* `by_depth` settles a tie, as between new/util.py and new/a/util.py for old/util.py. */
static void pair_by_end(const GList *scripts, int parts, bool by_depth)
{
    g_autoptr(GHashTable) by_end = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (; scripts; scripts = scripts->next) {
        struct script *script = scripts->data;
        if ((script->is_in[NOW] && script->is_in[BASE]) || parts < fewest_parts(script->path))
            continue;
        g_autofree char *key =
            g_strdup_printf("%d %u %s", script->is_own, by_depth ? depth_of(script->path) : 0,
                            mt_path_end(script->path, parts));
        struct candidates *found = g_hash_table_lookup(by_end, key);
        if (!found) {
            found = g_new0(struct candidates, 1);
            g_hash_table_insert(by_end, g_steal_pointer(&key), found);
        }
        enum side side = script->is_in[NOW] ? NOW : BASE;
        found->last[side] = script;
        found->count[side]++;
    }
    g_hash_table_foreach(by_end, pair_if_alone, NULL);
}

static void name_by_end(const GList *scripts, int parts)
{
    g_autoptr(GHashTable) ends = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    for (const GList *at = scripts; at; at = at->next) {
        const struct script *script = at->data;
        void *end = (void *)mt_path_end(script->path, parts);
        if (!script->newer && !script->name && !g_hash_table_add(ends, end))
            g_hash_table_add(shared, end);
    }
    for (const GList *at = scripts; at; at = at->next) {
        struct script *script = at->data;
        const char *end = mt_path_end(script->path, parts);
        if (!script->name && parts >= fewest_parts(script->path) && !g_hash_table_contains(shared, end))
            script->name = end;
    }
}

struct mt_script_pairs *mt_script_pairs_new(const struct mt_profile *now, const struct mt_profile *base)
{
    struct mt_script_pairs *pairs = g_new(struct mt_script_pairs, 1);
    *pairs = (struct mt_script_pairs){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                                      g_hash_table_new(g_str_hash, g_str_equal)};
    add_run(pairs, now, NOW);
    add_run(pairs, base, BASE);
    g_autoptr(GList) scripts = g_hash_table_get_values(pairs->scripts);
    for (int parts = MOST_PARTS; parts > 0; parts--) {
        pair_by_end(scripts, parts, false);
        pair_by_end(scripts, parts, true);
    }
    for (int parts = 1; parts <= MOST_PARTS; parts++)
        name_by_end(scripts, parts);
    return pairs;
}

void mt_script_pairs_free(struct mt_script_pairs *pairs)
{
    g_hash_table_unref(pairs->scripts);
    g_hash_table_unref(pairs->namesakes);
    g_free(pairs);
}

char *mt_script_pairs_label(const struct mt_script_pairs *pairs, const struct mt_frame *frame)
{
    const struct script *script =
        frame->file && frame->function ? g_hash_table_lookup(pairs->scripts, frame->file) : NULL;
    if (!script)
        return g_strdup(frame->label);
    if (script->is_own && *frame->function != '<' &&
        !g_hash_table_contains(pairs->namesakes, frame->function))
        return g_strdup(frame->function);
    script = script->newer ? script->newer : script;
    return g_strdup_printf("%s (%s)", frame->function, script->name ? script->name : script->path);
}

#include "report/derive.h"

struct summing {
    const struct mt_call_tree *tree;
    const uint32_t *keys;
    uint32_t *open; /* by key: how often it is on the current path */
    struct mt_sum *sums;
};

static bool enter_sum(uint32_t node, void *context)
{
    struct summing *summing = context;
    uint32_t key = summing->keys[node];
    mt_tally_add(&summing->sums[key].self, mt_call_tree_self(summing->tree, node));
    if (summing->open[key]++ == 0)
        mt_tally_add(&summing->sums[key].total, &summing->tree->nodes[node].total);
    return true;
}

static void leave_sum(uint32_t node, void *context)
{
    struct summing *summing = context;
    summing->open[summing->keys[node]]--;
}

struct mt_sum *mt_derive_sums(const struct mt_call_tree *tree, const uint32_t *keys, uint32_t key_count)
{
    g_autofree uint32_t *open = g_new0(uint32_t, key_count + 1);
    struct summing summing = {tree, keys, open, g_new0(struct mt_sum, key_count + 1)};
    mt_call_tree_walk(tree, enter_sum, leave_sum, &summing);
    return summing.sums;
}

struct mt_sum *mt_derive_sums_by_name(const struct mt_call_tree *tree)
{
    g_autofree uint32_t *keys = g_new(uint32_t, tree->count);
    for (uint32_t i = 0; i < tree->count; i++)
        keys[i] = tree->nodes[i].name;
    return mt_derive_sums(tree, keys, mt_labels_count(tree->names));
}

/* A node of the source that is still to be merged into the derived tree, and its figures. */
struct node_cursor {
    uint32_t node;
    const struct mt_tally *tally;
};

/* The cursors that will make up the children of one derived node. */
struct cursor_group {
    uint32_t parent;
    GArray *cursors;
};

/* The cursors of one name within a group. */
struct bin {
    uint32_t round; /* the group for which the other fields hold */
    double size;
    uint32_t child;
    GArray *next;
};

struct merging {
    const struct mt_call_tree *source;
    struct mt_call_tree *merged;
    bool upward;
    struct mt_pruning pruning;
    struct bin *bins; /* by name */
    uint32_t round;
    GArray *pending;
};

static GArray *new_cursors(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct node_cursor));
}

static void add_cursor(GArray *cursors, uint32_t node, const struct mt_tally *tally)
{
    g_array_append_vals(cursors, &(struct node_cursor){node, tally}, 1);
}

static void advance(struct merging *merging, const struct node_cursor *cursor, const struct bin *bin)
{
    const struct mt_call_node *nodes = merging->source->nodes, *node = &nodes[cursor->node];
    mt_tally_add(&merging->merged->nodes[bin->child].total, cursor->tally);
    if (merging->upward && node->parent) {
        add_cursor(bin->next, node->parent, cursor->tally);
    } else if (merging->upward) {
        mt_tally_add(mt_call_tree_edit_self(merging->merged, bin->child), cursor->tally);
    } else {
        if (node->self)
            mt_tally_add(mt_call_tree_edit_self(merging->merged, bin->child),
                         mt_call_tree_self(merging->source, cursor->node));
        for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
            add_cursor(bin->next, child, &nodes[child].total);
    }
}

static void merge_group(struct merging *merging, struct cursor_group group)
{
    const struct mt_call_node *nodes = merging->source->nodes;
    const struct node_cursor *cursors = (const struct node_cursor *)group.cursors->data;
    merging->round++;
    for (guint i = 0; i < group.cursors->len; i++) {
        struct bin *bin = &merging->bins[nodes[cursors[i].node].name];
        if (bin->round != merging->round)
            *bin = (struct bin){.round = merging->round};
        if (merging->pruning.size)
            bin->size += merging->pruning.size(merging->source->report, cursors[i].tally);
    }
    for (guint i = 0; i < group.cursors->len; i++) {
        const struct mt_call_node *node = &nodes[cursors[i].node];
        struct bin *bin = &merging->bins[node->name];
        if (bin->size < merging->pruning.least)
            continue;
        if (!bin->child) {
            bin->child = mt_call_tree_append(merging->merged, group.parent, node->name, node->frame);
            bin->next = new_cursors();
            g_array_append_vals(merging->pending, &(struct cursor_group){bin->child, bin->next}, 1);
        }
        advance(merging, &cursors[i], bin);
    }
    g_array_unref(group.cursors);
}

/* Takes ownership of `seeds`. */
static struct mt_call_tree *merge(const struct mt_call_tree *tree, GArray *seeds, bool upward,
                                  struct mt_pruning pruning)
{
    g_autofree struct bin *bins = g_new0(struct bin, mt_labels_count(tree->names) + 1);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct cursor_group));
    struct merging merging = {tree, mt_call_tree_new_like(tree), upward, pruning, bins, 0, pending};
    for (guint i = 0; i < seeds->len; i++)
        mt_tally_add(&merging.merged->nodes[0].total, g_array_index(seeds, struct node_cursor, i).tally);
    merge_group(&merging, (struct cursor_group){0, seeds});
    while (pending->len) {
        struct cursor_group group = g_array_index(pending, struct cursor_group, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        merge_group(&merging, group);
    }
    return merging.merged;
}

struct mt_call_tree *mt_derive_inverted(const struct mt_call_tree *tree, struct mt_pruning pruning)
{
    GArray *seeds = new_cursors();
    for (uint32_t i = 1; i < tree->count; i++)
        if (tree->nodes[i].self)
            add_cursor(seeds, i, mt_call_tree_self(tree, i));
    return merge(tree, seeds, true, pruning);
}

static GArray *outermost(const struct mt_call_tree *tree, uint32_t name)
{
    GArray *seeds = new_cursors();
    g_autofree bool *inside = g_new0(bool, tree->count);
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct mt_call_node *node = &tree->nodes[i];
        inside[i] = inside[node->parent] || node->name == name;
        if (inside[i] && !inside[node->parent])
            add_cursor(seeds, i, &node->total);
    }
    return seeds;
}

struct mt_call_tree *mt_derive_callers(const struct mt_call_tree *tree, uint32_t name,
                                       struct mt_pruning pruning)
{
    return merge(tree, outermost(tree, name), true, pruning);
}

struct mt_call_tree *mt_derive_callees(const struct mt_call_tree *tree, uint32_t name)
{
    return merge(tree, outermost(tree, name), false, (struct mt_pruning){0});
}

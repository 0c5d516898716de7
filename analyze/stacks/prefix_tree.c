#include "stacks/prefix_tree.h"

#include "base/huge_pages.h"

void mt_prefix_tree_init(struct mt_prefix_tree *tree, const struct mt_frame_table *frames)
{
    *tree = (struct mt_prefix_tree){
        .frames = frames, .nodes = g_new0(struct mt_prefix_node, 1), .count = 1, .capacity = 1};
}

void mt_prefix_tree_clear(struct mt_prefix_tree *tree)
{
    g_free(tree->nodes);
    mt_map_clear(&tree->later_children);
    *tree = (struct mt_prefix_tree){0};
}

static uint32_t append(struct mt_prefix_tree *tree, uint32_t parent, uint32_t frame)
{
    if (tree->count == tree->capacity) {
        tree->capacity *= 2;
        tree->nodes = mt_huge_pages_for(g_renew(struct mt_prefix_node, tree->nodes, tree->capacity));
    }
    const struct mt_frame_facts *facts = mt_frame_table_facts(tree->frames, frame);
    tree->nodes[tree->count] = (struct mt_prefix_node){
        .parent = parent,
        .frame = frame,
        .depth = tree->nodes[parent].depth + mt_frame_counts_in_depth(facts),
        .matches = tree->nodes[parent].matches | facts->matches,
    };
    return tree->count++;
}

uint32_t mt_prefix_tree_child(struct mt_prefix_tree *tree, uint32_t parent, uint32_t frame)
{
    uint32_t first = tree->nodes[parent].first_child;
    if (!first) {
        first = append(tree, parent, frame);
        tree->nodes[parent].first_child = first;
    }
    if (tree->nodes[first].frame == frame)
        return first;
    uint64_t *child = mt_map_claim(&tree->later_children, mt_map_pair(parent, frame));
    if (!*child)
        *child = append(tree, parent, frame);
    return (uint32_t)*child;
}

/* For each node, whether it lies on the way to a row's stack in this style. For g_free(). */
static uint32_t *find_in_use(const struct mt_prefix_tree *tree, const GArray *rows, enum mt_stack_style style)
{
    uint32_t *in_use = mt_huge_pages_for(g_new0(uint32_t, tree->count));
    for (guint i = 0; i < rows->len; i++) {
        const struct mt_row *row = &g_array_index(rows, struct mt_row, i);
        in_use[row->node[style]] = in_use[row->origin[style]] = true;
    }
    for (uint32_t node = tree->count - 1; node > 0; node--)
        in_use[tree->nodes[node].parent] |= in_use[node];
    return in_use;
}

struct mt_node *mt_prefix_tree_export(struct mt_prefix_tree *tree, GArray *rows, enum mt_stack_style style,
                                      size_t *count)
{
    g_autofree uint32_t *numbers = find_in_use(tree, rows, style);
    /* There may be millions of nodes, so they are converted in place. */
    _Static_assert(sizeof(struct mt_node) <= sizeof *tree->nodes, "a node overwrites none that is unread");
    struct mt_node *nodes = (void *)tree->nodes;
    uint32_t kept = 1;
    memset(nodes, 0, sizeof *nodes);
    numbers[0] = 0;
    for (uint32_t i = 1; i < tree->count; i++) {
        if (!numbers[i])
            continue;
        struct mt_prefix_node old = tree->nodes[i];
        struct mt_node node = {numbers[old.parent], mt_frame_table_facts(tree->frames, old.frame)->frame};
        memcpy(&nodes[kept], &node, sizeof node);
        numbers[i] = kept++;
    }
    for (guint i = 0; i < rows->len; i++) {
        struct mt_row *row = &g_array_index(rows, struct mt_row, i);
        row->node[style] = numbers[row->node[style]];
        row->origin[style] = numbers[row->origin[style]];
    }
    *count = kept;
    tree->nodes = NULL;
    mt_prefix_tree_clear(tree);
    return g_renew(struct mt_node, nodes, kept);
}

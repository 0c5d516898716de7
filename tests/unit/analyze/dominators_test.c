#include "holders/dominators.h"
#include "holders/shortest.h"
#include "unit.h"

enum { GRAPHS = 3000, MOST_BLOCKS = 40, MOST_ROOTS = 6, NOTHING = MT_VERTEX_ROOT - 1 };

/* The naive side knows only this. Items are as in a holder tree. */
struct sample {
    uint32_t block_count;
    bool points[MOST_BLOCKS][MOST_BLOCKS];
    struct mt_ranked_roots roots;
};

static void add_root(struct mt_ranked_roots *roots, enum mt_tier tier, bool is_inner_frame)
{
    g_array_append_vals(roots->list,
                        &(struct mt_ranked_root){NULL, tier, is_inner_frame, roots->targets->len, 0}, 1);
}

static void add_target(struct mt_ranked_roots *roots, uint32_t block)
{
    g_array_append_val(roots->targets, block);
    g_array_index(roots->list, struct mt_ranked_root, roots->list->len - 1).target_count++;
}

static struct mt_ranked_roots new_roots(void)
{
    return (struct mt_ranked_roots){g_array_new(FALSE, FALSE, sizeof(struct mt_ranked_root)),
                                    g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

static void end_roots(struct mt_ranked_roots *roots)
{
    add_root(roots, MT_TIER_UNREACHED, false);
    add_root(roots, MT_TIER_LEAKED, false);
}

static struct mt_heap_graph new_graph(uint32_t blocks, uint32_t most_pointers)
{
    return (struct mt_heap_graph){.block_count = blocks,
                                  .blocks = g_new0(struct mt_graph_block, blocks),
                                  .first_pointer = g_new0(uint32_t, blocks + 1),
                                  .targets = g_new0(uint32_t, most_pointers + 1)};
}

static void walk_sample(struct sample *sample, GRand *random, struct mt_graph_walk *walk)
{
    uint32_t count = (uint32_t)g_rand_int_range(random, 1, MOST_BLOCKS + 1);
    *sample = (struct sample){count, .roots = new_roots()};
    struct mt_heap_graph graph = new_graph(count, count * count);
    double chance = g_rand_double_range(random, 0.5, 3) / count;
    for (uint32_t from = 0; from < count; from++) {
        for (uint32_t to = 0; to < count; to++) {
            sample->points[from][to] = from != to && g_rand_double(random) < chance;
            graph.targets[graph.pointer_count] = to;
            graph.pointer_count += sample->points[from][to];
        }
        graph.first_pointer[from + 1] = graph.pointer_count;
    }
    enum mt_tier tier = MT_TIER_VARIABLES;
    for (int left = g_rand_int_range(random, 1, MOST_ROOTS); left > 0; left--) {
        tier += tier < MT_TIER_DECLARED && g_rand_int_range(random, 0, 3) == 0;
        add_root(&sample->roots, tier, false);
        for (int targets = g_rand_int_range(random, 1, 3); targets > 0; targets--)
            add_target(&sample->roots, g_rand_int(random) % count);
    }
    end_roots(&sample->roots);
    mt_graph_walk_make(walk, &graph, &sample->roots);
    mt_heap_graph_clear(&graph);
}

/* Lowers the distances, which start at NOTHING, to those from one root. The item `without` is taken away. */
static void reach(const struct sample *sample, uint32_t index, uint32_t without, uint32_t *distances)
{
    const struct mt_ranked_root *root = mt_ranked_roots_at(&sample->roots, index);
    for (uint32_t i = 0; i < root->target_count && without != MT_VERTEX_ROOT + index; i++) {
        uint32_t block = g_array_index(sample->roots.targets, uint32_t, root->first_target + i);
        distances[block] = block == without ? NOTHING : 1;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t from = 0; from < sample->block_count; from++)
            for (uint32_t to = 0; to < sample->block_count && distances[from] != NOTHING; to++)
                if (sample->points[from][to] && to != without && distances[from] + 1 < distances[to]) {
                    distances[to] = distances[from] + 1;
                    has_changed = true;
                }
    }
}

/* By block, the first tier that reaches it. */
static void find_tiers(const struct sample *sample, uint32_t without, enum mt_tier *tiers)
{
    uint32_t distances[MOST_BLOCKS];
    for (uint32_t block = 0; block < sample->block_count; block++) {
        distances[block] = NOTHING;
        tiers[block] = MT_TIER_UNREACHED;
    }
    for (guint root = 0; root < sample->roots.list->len; root++) {
        reach(sample, root, without, distances);
        for (uint32_t block = 0; block < sample->block_count; block++)
            if (distances[block] != NOTHING)
                tiers[block] = MIN(tiers[block], mt_ranked_roots_at(&sample->roots, root)->tier);
    }
}

static bool is_above(const struct mt_holder_tree *tree, uint32_t upper, uint32_t vertex)
{
    while (vertex > upper)
        vertex = tree->parents[vertex];
    return vertex == upper;
}

/* One item dominates a block if, without it, the block's tier no longer reaches it. */
static void dominators_equal_those_found_by_removal(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(18);
    unsigned disagreements = 0, dominated = 0;
    for (int i = 0; i < GRAPHS; i++) {
        struct sample sample;
        struct mt_graph_walk walk;
        walk_sample(&sample, random, &walk);
        mt_dominators_find(&walk);
        const struct mt_holder_tree *tree = &walk.tree;
        disagreements += tree->count != 1 + sample.roots.list->len + sample.block_count;
        enum mt_tier tiers[MOST_BLOCKS], tiers_without[MOST_BLOCKS];
        find_tiers(&sample, NOTHING, tiers);
        for (uint32_t upper = 1; upper < tree->count; upper++) {
            find_tiers(&sample, tree->items[upper], tiers_without);
            for (uint32_t vertex = 1; vertex < tree->count; vertex++) {
                uint32_t block = tree->items[vertex];
                if (block >= MT_VERTEX_ROOT || tiers[block] == MT_TIER_UNREACHED)
                    continue;
                disagreements += is_above(tree, upper, vertex) != (tiers_without[block] != tiers[block]);
                dominated += upper != vertex && tiers_without[block] != tiers[block];
            }
        }
        mt_graph_walk_clear(&walk);
        mt_ranked_roots_clear(&sample.roots);
    }
    CU_ASSERT_EQUAL(disagreements, 0);
    CU_ASSERT(dominated > 10 * GRAPHS);
}

/* `context` has the distances by root and block. */
static void note_distances(const struct mt_holder_tree *tree, void *context)
{
    uint32_t *distances = ((uint32_t(*)[MOST_BLOCKS])context)[tree->items[1] - MT_VERTEX_ROOT];
    for (uint32_t vertex = 2; vertex < tree->count; vertex++)
        distances[tree->items[vertex]] =
            tree->parents[vertex] == 1 ? 1 : distances[tree->items[tree->parents[vertex]]] + 1;
}

static void each_root_gets_its_shortest_paths(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(19);
    unsigned disagreements = 0, paths = 0;
    for (int i = 0; i < GRAPHS; i++) {
        struct sample sample;
        struct mt_graph_walk walk;
        walk_sample(&sample, random, &walk);
        bool is_wanted[MOST_BLOCKS];
        for (uint32_t block = 0; block < MOST_BLOCKS; block++)
            is_wanted[block] = g_rand_int_range(random, 0, 4) == 0;
        uint32_t found[MOST_ROOTS + 2][MOST_BLOCKS] = {0}, expected[MOST_BLOCKS];
        disagreements += !mt_shortest_find(&walk, &sample.roots, is_wanted, note_distances, found);
        enum mt_tier tiers[MOST_BLOCKS];
        find_tiers(&sample, NOTHING, tiers);
        for (guint root = 0; root + 2 < sample.roots.list->len; root++) {
            for (uint32_t block = 0; block < MOST_BLOCKS; block++)
                expected[block] = NOTHING;
            reach(&sample, root, NOTHING, expected);
            for (uint32_t block = 0; block < sample.block_count; block++) {
                bool is_held = expected[block] != NOTHING &&
                               tiers[block] == mt_ranked_roots_at(&sample.roots, root)->tier;
                disagreements += is_wanted[block] && found[root][block] != (is_held ? expected[block] : 0);
                paths += is_wanted[block] && is_held;
            }
        }
        mt_graph_walk_clear(&walk);
        mt_ranked_roots_clear(&sample.roots);
    }
    CU_ASSERT_EQUAL(disagreements, 0);
    CU_ASSERT(paths > GRAPHS);
}

/* Blocks 0 to 2 are a list, and so are 3 and 4. */
static void a_threads_outermost_frame_keeps_what_others_point_into(void)
{
    struct mt_heap_graph graph = new_graph(5, 3);
    memcpy(graph.first_pointer, (uint32_t[]){0, 1, 2, 2, 3, 3}, 6 * sizeof(uint32_t));
    memcpy(graph.targets, (uint32_t[]){1, 2, 4}, 3 * sizeof(uint32_t));
    graph.pointer_count = 3;
    struct mt_ranked_roots roots = new_roots();
    const uint32_t frames[][2] = {{0, 0}, {2, 3}, {4, 4}};
    for (int i = 0; i < 3; i++) {
        add_root(&roots, MT_TIER_STACKS, i == 1);
        add_target(&roots, frames[i][0]);
        add_target(&roots, frames[i][1]);
    }
    end_roots(&roots);
    struct mt_graph_walk walk;
    mt_graph_walk_make(&walk, &graph, &roots);
    mt_dominators_find(&walk);
    const uint32_t holders[] = {MT_VERTEX_ROOT, 0, 1, MT_VERTEX_ROOT + 1, NOTHING};
    for (uint32_t vertex = 1; vertex < walk.tree.count; vertex++) {
        uint32_t parent = walk.tree.parents[vertex], item = walk.tree.items[vertex];
        CU_ASSERT(item >= MT_VERTEX_ROOT || holders[item] == (parent ? walk.tree.items[parent] : NOTHING));
    }
    mt_graph_walk_clear(&walk);
    mt_ranked_roots_clear(&roots);
    mt_heap_graph_clear(&graph);
}

/* Its last node points back to the first, so the search for dominators also goes the whole way down. */
static void a_long_list_needs_no_stack(void)
{
    enum { NODES = 2000000 };
    struct mt_heap_graph graph = new_graph(NODES, NODES);
    for (uint32_t block = 0; block + 1 < NODES; block++) {
        graph.first_pointer[block + 1] = block + 1;
        graph.targets[block] = block + 1;
    }
    graph.targets[NODES - 1] = 0;
    graph.first_pointer[NODES] = graph.pointer_count = NODES;
    struct mt_ranked_roots roots = new_roots();
    add_root(&roots, MT_TIER_VARIABLES, false);
    add_target(&roots, 0);
    end_roots(&roots);
    struct mt_graph_walk walk;
    mt_graph_walk_make(&walk, &graph, &roots);
    mt_dominators_find(&walk);
    uint32_t chained = 0;
    for (uint32_t vertex = 2; vertex < NODES + 2; vertex++)
        chained += walk.tree.parents[vertex] == vertex - 1;
    CU_ASSERT_EQUAL(chained, NODES);
    mt_graph_walk_clear(&walk);
    mt_ranked_roots_clear(&roots);
    mt_heap_graph_clear(&graph);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(dominators_equal_those_found_by_removal),
    UNIT_TEST(each_root_gets_its_shortest_paths),
    UNIT_TEST(a_threads_outermost_frame_keeps_what_others_point_into),
    UNIT_TEST(a_long_list_needs_no_stack),
    CU_TEST_INFO_NULL,
};

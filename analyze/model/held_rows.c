/* held_rows.c: gives a snapshot's blocks rows whose stacks are paths of holders: their dominators, or for
 * --why the shortest paths to them. */
#include "base/huge_pages.h"
#include "holders/dominators.h"
#include "holders/paths.h"
#include "holders/shortest.h"
#include "holders/weak_pointers.h"
#include "model/snapshot_reading.h"
#include "stacks/function_search.h"
#include "stacks/simplify.h"

struct held_collector {
    struct mt_snapshot_reading *reading;
    struct mt_paths paths;
    struct mt_map rows[2]; /* of malloc and python: path and stack to 1 + row */
    bool *is_wanted;       /* by block */
    bool *is_counted;      /* likewise: it is in its heap's total, which has no block twice */
    bool keeps_stacks;
};

static struct mt_row *row_for(struct held_collector *collector, uint32_t block, uint32_t path)
{
    const struct mt_snapshot_reading *reading = collector->reading;
    GArray *rows = reading->builder->rows;
    uint32_t heap = mt_snapshot_reading_heap(reading, block);
    uint32_t stack = collector->keeps_stacks ? reading->origins[reading->graph.blocks[block].origin].node : 0;
    uint64_t *index = mt_map_claim(&collector->rows[heap != reading->heaps[0]], mt_map_pair(path, stack));
    if (!*index) {
        struct mt_row fresh = {.node[MT_STACKS_RAW] = path,
                               .origin[MT_STACKS_RAW] = stack,
                               .process = reading->builder->processes->len - 1,
                               .heap = heap};
        *index = g_array_append_val(rows, fresh)->len;
    }
    return &g_array_index(rows, struct mt_row, *index - 1);
}

static void add_block(struct held_collector *collector, uint32_t block, uint32_t path)
{
    const struct mt_snapshot_reading *reading = collector->reading;
    if (!mt_stack_resolver_selects(reading->stacks, path))
        return;
    struct mt_amount amount = mt_amount_of((double)reading->graph.blocks[block].bytes, 1);
    struct mt_row *row = row_for(collector, block, path);
    mt_row_add(row, MT_METRIC_HELD, &amount);
    if (!collector->is_counted[block])
        mt_amount_add(&mt_heaps_at(&reading->builder->heaps, row->heap)->totals[MT_METRIC_HELD], &amount);
    collector->is_counted[block] = true;
}

static void add_tree(const struct mt_holder_tree *tree, void *context)
{
    struct held_collector *collector = context;
    g_autofree uint32_t *paths = mt_paths_follow(&collector->paths, tree);
    for (uint32_t vertex = 1; vertex < tree->count; vertex++) {
        uint32_t ahead = mt_holder_tree_block_ahead(tree, vertex);
        __builtin_prefetch(&collector->reading->graph.blocks[ahead]);
        __builtin_prefetch(&collector->is_wanted[ahead]);
        __builtin_prefetch(&collector->is_counted[ahead]);
        if (tree->items[vertex] < MT_VERTEX_ROOT && collector->is_wanted[tree->items[vertex]])
            add_block(collector, tree->items[vertex], paths[vertex]);
    }
}

/* By origin, whether --why asks about it. */
static bool *match_origins(const struct mt_snapshot_reading *reading)
{
    const char *why = reading->query->why;
    bool *matches = g_new(bool, reading->graph.origins->len + 1), any = false;
    struct mt_function_search search = {reading->stacks, .function = why};
    for (guint i = 0; i < reading->graph.origins->len; i++)
        any |= matches[i] = !why || mt_function_search_stack(&search, reading->origins[i].node);
    if (why && !reading->builder->profile.knows_why)
        reading->builder->profile.knows_why =
            any || mt_function_search_image(&search, reading->replay->image);
    mt_function_search_clear(&search);
    return matches;
}

static bool *want_blocks(const struct mt_snapshot_reading *reading)
{
    g_autofree bool *matches = match_origins(reading);
    bool *is_wanted = mt_huge_pages_for(g_new(bool, reading->graph.block_count + 1));
    for (uint32_t block = 0; block < reading->graph.block_count; block++)
        is_wanted[block] =
            mt_snapshot_reading_counts(reading, block) && matches[reading->graph.blocks[block].origin];
    return is_wanted;
}

static uint32_t *functions_of_origins(const struct mt_snapshot_reading *reading)
{
    const GArray *origins = reading->graph.origins;
    uint32_t *functions = g_new(uint32_t, origins->len + 1);
    for (guint i = 0; i < origins->len; i++)
        functions[i] = g_array_index(origins, struct mt_graph_origin, i).node ? reading->origins[i].node : 0;
    mt_simplify_to_callers(reading->stacks->frames, &reading->stacks->tree, functions, origins->len);
    return functions;
}

/* Stacks multiply the rows, and serve only summaries and reports that set holders beside other metrics. */
static bool reads_stacks(const struct mt_query *query)
{
    return !query->why && (query->metrics != 1U << MT_METRIC_HELD || query->inner_functions);
}

void mt_snapshot_reading_add_held(struct mt_snapshot_reading *reading)
{
    struct mt_heap_graph *graph = &reading->graph;
    struct mt_frame_table *frames = reading->stacks->frames;
    struct mt_graph_names names;
    mt_graph_names_find(&names, graph, reading->snapshot, frames->symbols);
    for (guint i = 0; i < graph->modules->len; i++)
        mt_warnings_about_holders(&reading->builder->warnings,
                                  g_array_index(graph->modules, struct mt_module_definition, i).path,
                                  names.sources[i]);
    g_clear_pointer(&graph->offsets, g_free);
    g_clear_pointer(&graph->target_offsets, g_free);
    mt_weak_pointers_drop(graph, &names);
    struct mt_ranked_roots roots;
    mt_ranked_roots_find(&roots, graph, &names, frames->symbols);
    struct mt_graph_walk walk;
    mt_graph_walk_make(&walk, graph, &roots);

    g_autofree uint32_t *functions = functions_of_origins(reading);
    g_autofree bool *is_wanted = want_blocks(reading),
                    *is_counted = mt_huge_pages_for(g_new0(bool, graph->block_count + 1));
    struct held_collector collector = {reading, .is_wanted = is_wanted, .is_counted = is_counted,
                                       .keeps_stacks = reads_stacks(reading->query)};
    mt_paths_init(&collector.paths,
                  &(struct mt_paths_input){graph, &names, &roots, functions, frames, &reading->stacks->tree});
    if (reading->query->why) {
        reading->builder->profile.why_is_partial |=
            !mt_shortest_find(&walk, &roots, is_wanted, add_tree, &collector);
    } else {
        mt_dominators_find(&walk);
        add_tree(&walk.tree, &collector);
    }

    mt_map_clear(&collector.rows[0]);
    mt_map_clear(&collector.rows[1]);
    mt_paths_clear(&collector.paths);
    mt_graph_walk_clear(&walk);
    mt_ranked_roots_clear(&roots);
    mt_graph_names_clear(&names);
}

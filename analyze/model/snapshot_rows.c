/* snapshot_rows.c: reads the snapshot that a query chooses for a process: its facts, its leaks and the pages
 * that its blocks pin. held_rows.c adds their holders. */
#include "model/snapshot_choice.h"
#include "model/snapshot_reading.h"

#include <errno.h>
#include <malloc.h>

static bool wants(const struct mt_query *query, enum mt_metric metric)
{
    return !query->metrics || (query->metrics >> metric & 1);
}

static struct mt_process *last_process(const struct mt_profile_builder *builder)
{
    return &g_array_index(builder->processes, struct mt_process, builder->processes->len - 1);
}

/* Keeps the first reason. Takes the text. */
static void note_problem(struct mt_profile_builder *builder, char *text)
{
    if (!builder->profile.snapshot_problem)
        builder->profile.snapshot_problem = g_string_chunk_insert(builder->strings, text);
    g_free(text);
}

static void add_facts(struct mt_profile_builder *builder, const struct mt_snapshot *snapshot)
{
    struct mt_snapshot_summary own = {g_string_chunk_insert_const(builder->strings, snapshot->name),
                                      snapshot->facts};
    last_process(builder)->snapshot = own;
    struct mt_snapshot_summary *all = &builder->profile.snapshot;
    if (!all->name) {
        *all = own;
        return;
    }
    all->name = own.facts.time_ns > all->facts.time_ns ? own.name : all->name;
    all->facts.time_ns = MAX(all->facts.time_ns, own.facts.time_ns);
    all->facts.pause_ns = MAX(all->facts.pause_ns, own.facts.pause_ns);
    all->facts.flags = (all->facts.flags & own.facts.flags) |
                       ((all->facts.flags | own.facts.flags) & MT_SNAPSHOT_USED_IS_LEAST);
    all->facts.rounding_bytes += own.facts.rounding_bytes;
    all->facts.pinned_bytes += own.facts.pinned_bytes;
    all->facts.empty_bytes += own.facts.empty_bytes;
    all->facts.used_bytes += own.facts.used_bytes;
    all->facts.free_bytes += own.facts.free_bytes;
}

static void choose_heaps(struct mt_snapshot_reading *reading)
{
    const struct mt_plan *plan = &reading->replay->plan;
    unsigned asked = mt_heaps_number(plan->heap), used = 0;
    for (uint32_t block = 0; block < reading->graph.block_count; block++)
        used |= reading->graph.blocks[block].flags;
    for (int i = 0; i < 2; i++) {
        unsigned number = i ? MT_HEAP_PYTHON : MT_HEAP_MALLOC;
        bool is_wanted = plan->all_heaps || number == asked || mt_heap_is_part(number, asked);
        reading->heaps[i] = is_wanted && (!i || used & MT_BLOCK_PYTHON)
                                ? mt_heaps_index(plan->heaps, mt_heaps_name(plan->heaps, number, NULL))
                                : UINT32_MAX;
    }
}

static void select_blocks(struct mt_snapshot_reading *reading)
{
    struct mt_heap_graph *graph = &reading->graph;
    const struct mt_plan *plan = &reading->replay->plan;
    choose_heaps(reading);
    reading->is_selected = g_new(bool, graph->block_count + 1);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        const struct mt_graph_origin *origin =
            &g_array_index(graph->origins, struct mt_graph_origin, graph->blocks[block].origin);
        reading->is_selected[block] =
            mt_snapshot_reading_heap(reading, block) != UINT32_MAX &&
            (!plan->threads || mt_map_get(plan->threads, origin->thread)) &&
            (!reading->query->since || graph->born_ns[block] > plan->since.time_ns) &&
            (!reading->query->until || graph->born_ns[block] <= plan->until.time_ns);
    }
    g_clear_pointer(&graph->born_ns, g_free);
}

static void resolve_origins(struct mt_snapshot_reading *reading)
{
    const GArray *origins = reading->graph.origins;
    g_autoptr(GPtrArray) unrecorded = g_ptr_array_new();
    g_ptr_array_add(unrecorded,
                    (void *)mt_symbols_marker(reading->stacks->frames->symbols, MT_HOLDER_UNRECORDED));
    reading->origins = g_new(struct mt_resolved_stack, origins->len + 1);
    for (guint i = 0; i < origins->len; i++) {
        uint32_t node = g_array_index(origins, struct mt_graph_origin, i).node;
        reading->origins[i] = node ? mt_stack_resolver_find(reading->stacks, reading->replay->image, node)
                                   : mt_stack_resolver_from_frames(reading->stacks, unrecorded);
        reading->replay->undefined |= reading->origins[i].undefined;
    }
}

static struct mt_row new_row(struct mt_snapshot_reading *reading, uint32_t block, enum mt_leak_kind kind)
{
    uint32_t origin = reading->graph.blocks[block].origin;
    uint32_t scope = g_array_index(reading->graph.origins, struct mt_graph_origin, origin).scope;
    const char *test =
        scope >= MT_FIRST_NAME ? mt_definition_table_name(&reading->replay->image->definitions, scope) : NULL;
    return (struct mt_row){
        .node[MT_STACKS_RAW] = reading->origins[origin].node,
        .process = reading->builder->processes->len - 1,
        .heap = mt_snapshot_reading_heap(reading, block),
        .entry = reading->origins[origin].entry,
        .leak_kind = kind,
        .test = test ? g_string_chunk_insert_const(reading->builder->strings, test) : NULL,
    };
}

/* For the metrics leaked and pinned, which go by the stack that allocated. */
static void add_by_origin(struct mt_snapshot_reading *reading, enum mt_metric metric)
{
    struct mt_profile_builder *builder = reading->builder;
    struct mt_map rows = {0};
    for (uint32_t i = 0; i < reading->graph.block_count; i++) {
        struct mt_graph_block block = reading->graph.blocks[i];
        unsigned verdict = metric == MT_METRIC_LEAKED ? block.flags & MT_BLOCK_VERDICT_MASK : 0;
        bool counts = metric == MT_METRIC_LEAKED ? verdict && mt_snapshot_reading_counts(reading, i)
                                                 : reading->graph.pinned_bytes[i] && reading->is_selected[i];
        if (!counts || !reading->origins[block.origin].selected)
            continue;
        uint64_t *index =
            mt_map_claim(&rows, mt_map_pair(block.origin, verdict | (block.flags & MT_BLOCK_PYTHON)));
        if (!*index) {
            struct mt_row fresh = new_row(reading, i,
                                          !verdict                         ? MT_LEAK_NONE
                                          : verdict == MT_VERDICT_INDIRECT ? MT_LEAK_INDIRECT
                                                                           : MT_LEAK_DIRECT);
            *index = g_array_append_val(builder->rows, fresh)->len;
        }
        struct mt_row *row = &g_array_index(builder->rows, struct mt_row, *index - 1);
        struct mt_amount amount =
            mt_amount_of(verdict ? (double)block.bytes : reading->graph.pinned_bytes[i], 1);
        mt_row_add(row, metric, &amount);
        mt_amount_add(&mt_heaps_at(&builder->heaps, row->heap)->totals[metric], &amount);
    }
    mt_map_clear(&rows);
}

/* A bit for each metric that the query wants and the snapshot can give. */
static unsigned metrics_of(const struct mt_snapshot_reading *reading)
{
    const struct mt_query *query = reading->query;
    bool has_pages = reading->snapshot->facts.flags & MT_SNAPSHOT_HAS_PAGES;
    bool has_leaks = mt_profile_builder_prefers_snapshot(reading->replay, query);
    return (unsigned)wants(query, MT_METRIC_HELD) << MT_METRIC_HELD |
           (unsigned)(wants(query, MT_METRIC_PINNED) && has_pages) << MT_METRIC_PINNED |
           (unsigned)(wants(query, MT_METRIC_LEAKED) && has_leaks) << MT_METRIC_LEAKED;
}

static int read_blocks(struct mt_snapshot_reading *reading, unsigned metrics)
{
    unsigned columns = (reading->query->since || reading->query->until ? MT_GRAPH_TIMES : 0) |
                       (metrics >> MT_METRIC_PINNED & 1 ? MT_GRAPH_PINNED : 0) |
                       (metrics >> MT_METRIC_HELD & 1 ? MT_GRAPH_OFFSETS : 0);
    /* The replay's blocks were in small pieces, which the graph's columns cannot reuse. */
    malloc_trim(0);
    int rc = mt_heap_graph_load(&reading->graph, reading->replay->trace, reading->snapshot, columns);
    if (rc < 0)
        return rc;
    select_blocks(reading);
    resolve_origins(reading);
    if (metrics >> MT_METRIC_LEAKED & 1)
        add_by_origin(reading, MT_METRIC_LEAKED);
    if (metrics >> MT_METRIC_PINNED & 1)
        add_by_origin(reading, MT_METRIC_PINNED);
    g_clear_pointer(&reading->graph.pinned_bytes, g_free);
    if (metrics >> MT_METRIC_HELD & 1)
        mt_snapshot_reading_add_held(reading);
    return 0;
}

/* Why the snapshot's blocks cannot answer the query, for g_free(); or NULL. */
static char *obstacle(const struct mt_plan *plan, const struct mt_query *query,
                      const struct mt_snapshot *snapshot)
{
    if (snapshot->facts.failure)
        return g_strdup_printf("the snapshot %s failed: %s", snapshot->name,
                               mt_snapshot_failure_text(snapshot->facts.failure));
    if (!mt_snapshot_has_blocks(&snapshot->facts))
        return g_strdup_printf(
            "the snapshot %s has only the allocator's totals, and no blocks: " MT_SNAPSHOT_ADVICE,
            snapshot->name);
    if ((query->since && plan->since.allocations != UINT64_MAX) || plan->until.allocations != UINT64_MAX)
        return g_strdup("a snapshot does not know which blocks came before the peak: give a time or a mark");
    return NULL;
}

bool mt_profile_builder_prefers_snapshot(const struct mt_replay *replay, const struct mt_query *query)
{
    const struct mt_snapshot *snapshot =
        query->snapshots ? mt_snapshot_choose(replay->image, query->at) : NULL;
    const struct mt_scan_summary *scan = &replay->scan_results.scan;
    return snapshot && mt_snapshot_has_blocks(&snapshot->facts) &&
           (!scan->has_verdicts || !scan->is_last || mt_snapshot_named(replay->image, query->at));
}

void mt_profile_builder_add_snapshot(struct mt_profile_builder *builder, struct mt_replay *replay,
                                     struct mt_stack_resolver *stacks, const struct mt_query *query)
{
    const struct mt_snapshot *snapshot =
        query->snapshots ? mt_snapshot_choose(replay->image, query->at) : NULL;
    if (!snapshot) {
        if (query->snapshots)
            mt_warnings_about_snapshots(&builder->warnings, replay, NULL, false, 0);
        return;
    }
    if (!snapshot->facts.failure)
        add_facts(builder, snapshot);
    struct mt_snapshot_reading reading = {builder, replay, stacks, .query = query, .snapshot = snapshot};
    char *problem = obstacle(&replay->plan, query, snapshot);
    unsigned metrics = problem ? 0 : metrics_of(&reading);
    int rc = metrics ? read_blocks(&reading, metrics) : 0;
    if (rc < 0)
        problem = g_strdup_printf("the snapshot %s %s", snapshot->name,
                                  rc == -ENOMEM ? "is too large for the memory here" : "is damaged");
    else if (!problem && !(snapshot->facts.flags & MT_SNAPSHOT_HAS_PAGES))
        problem = g_strdup_printf("the snapshot %s does not tell which pages were resident", snapshot->name);
    if (problem)
        note_problem(builder, problem);
    last_process(builder)->snapshot_metrics = rc < 0 ? 0 : metrics;
    builder->profile.snapshot_metrics |= last_process(builder)->snapshot_metrics;
    mt_warnings_about_snapshots(&builder->warnings, replay, snapshot, metrics != 0, rc);
    mt_heap_graph_clear(&reading.graph);
    g_free(reading.origins);
    g_free(reading.is_selected);
}

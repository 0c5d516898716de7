/* callgrind.c: self costs by line, and calls with their inclusive costs. Readers take a function's total from
 * the calls into it, so a call back into a function that is already on the stack costs nothing here. */
#include "common/version.h"
#include "report/derive.h"
#include "report/export/exporters.h"
#include "report/string_table.h"
#include "report/wording.h"

#include <inttypes.h>

#define NO_CALLEE UINT32_MAX
enum { MOST_EVENTS = 4 };
enum table { OBJECTS, FILES, FUNCTIONS, TABLE_COUNT };

struct function {
    uint32_t ids[TABLE_COUNT];
    uint32_t open; /* how often it is on the current path */
};

struct cost {
    uint32_t line; /* a name in the tree */
    uint32_t function, callee;
    struct mt_tally tally;
};

struct graph {
    const struct mt_call_tree *tree;
    FILE *out;
    struct mt_string_table tables[TABLE_COUNT], cost_numbers;
    GHashTable *spelled[TABLE_COUNT];
    uint32_t *function_of; /* by name */
    GArray *functions, *costs;
    double carries[2][MOST_EVENTS]; /* for self costs and for calls */
};

static void number_functions(struct graph *graph)
{
    const struct mt_call_tree *tree = graph->tree;
    g_auto(mt_string_table) numbers = mt_string_table_new();
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++) {
        const struct mt_label *label = mt_labels_get(tree->names, i);
        const struct mt_frame *frame = label->frame;
        const char *texts[] = {frame->module ? frame->module->identity.path : NULL, frame->file,
                               label->label};
        struct function function = {0};
        for (enum table table = 0; table < TABLE_COUNT; table++)
            function.ids[table] = mt_string_table_add_printable(
                &graph->tables[table], texts[table] && *texts[table] ? texts[table] : "???");
        gboolean is_new;
        graph->function_of[i] =
            mt_string_table_add_pair(&numbers, function.ids[FILES], function.ids[FUNCTIONS], &is_new);
        if (is_new)
            g_array_append_val(graph->functions, function);
    }
}

static struct mt_tally *cost_of(struct graph *graph, uint32_t line, uint32_t callee)
{
    gboolean is_new;
    uint32_t number = mt_string_table_add_pair(&graph->cost_numbers, line, callee, &is_new);
    if (is_new)
        g_array_append_vals(
            graph->costs,
            &(struct cost){.line = line, .function = graph->function_of[line], .callee = callee}, 1);
    return &g_array_index(graph->costs, struct cost, number).tally;
}

static bool enter(uint32_t node, void *context)
{
    struct graph *graph = context;
    const struct mt_call_node *nodes = graph->tree->nodes, *call_node = &nodes[node];
    uint32_t function = graph->function_of[call_node->name];
    bool outermost = g_array_index(graph->functions, struct function, function).open++ == 0;
    if (call_node->self)
        mt_tally_add(cost_of(graph, call_node->name, NO_CALLEE), mt_call_tree_self(graph->tree, node));
    struct mt_tally *call =
        call_node->parent ? cost_of(graph, nodes[call_node->parent].name, function) : NULL;
    if (call && outermost)
        mt_tally_add(call, &call_node->total);
    return true;
}

static void leave(uint32_t node, void *context)
{
    struct graph *graph = context;
    g_array_index(graph->functions, struct function, graph->function_of[graph->tree->nodes[node].name])
        .open--;
}

static void print_function(struct graph *graph, uint32_t number, bool called)
{
    static const char *const keys[2][TABLE_COUNT] = {{"ob", "fl", "fn"}, {"cob", "cfi", "cfn"}};
    const struct function *function = &g_array_index(graph->functions, struct function, number);
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        uint32_t id = function->ids[table];
        fprintf(graph->out, "%s=(%u)", keys[called][table], id + 1);
        if (g_hash_table_add(graph->spelled[table], GUINT_TO_POINTER(id)))
            fprintf(graph->out, " %s", (const char *)graph->tables[table].texts->pdata[id]);
        fputc('\n', graph->out);
    }
}

static void print_events(const struct graph *graph, const struct mt_tally *tally, double *carries)
{
    const double values[MOST_EVENTS] = {tally->now.bytes, tally->now.blocks, tally->base.bytes,
                                        tally->base.blocks};
    for (size_t i = 0; i < (graph->tree->report->base ? 4 : 2); i++)
        fprintf(graph->out, " %" PRId64, mt_tally_round(values[i], &carries[i]));
    fputc('\n', graph->out);
}

static void print_head(const struct graph *graph)
{
    const struct mt_report *report = graph->tree->report;
    const struct mt_process *process = mt_wording_main_process(report->profile);
    g_autofree char *command = process ? mt_wording_command(process) : g_strdup("");
    fprintf(graph->out, "# callgrind format\nversion: 1\ncreator: memtrace " MT_VERSION "\ncmd: %s\n",
            command);
    g_auto(GStrv) lines = mt_wording_lines(report);
    for (char **line = lines; *line; line++)
        fprintf(graph->out, "desc: Note: %s\n", *line);
    const char *unit = report->metric == MT_METRIC_CPU ? "Nanoseconds" : "Bytes";
    fprintf(graph->out, "positions: line\nevents: %s Blocks", unit);
    if (report->base)
        fprintf(graph->out, " Base%s BaseBlocks", unit);
    fputs("\nsummary:", graph->out);
    print_events(graph, &graph->tree->nodes[0].total, (double[MOST_EVENTS]){0});
}

static int by_function(const void *first, const void *second)
{
    const struct cost *a = first, *b = second;
    return (a->function > b->function) - (a->function < b->function);
}

static void print_costs(struct graph *graph)
{
    g_array_sort(graph->costs, by_function);
    for (guint i = 0; i < graph->costs->len; i++) {
        const struct cost *cost = &g_array_index(graph->costs, struct cost, i);
        bool is_call = cost->callee != NO_CALLEE;
        if (i == 0 || cost[-1].function != cost->function) {
            fputc('\n', graph->out);
            print_function(graph, cost->function, false);
        }
        if (is_call) {
            print_function(graph, cost->callee, true);
            /* With a count of 0, readers would count the cost as the caller's own. */
            fprintf(graph->out, "calls=%.0f 0\n", MAX(cost->tally.now.blocks, 1));
        }
        const struct mt_frame *frame = mt_labels_get(graph->tree->names, cost->line)->frame;
        fprintf(graph->out, "%u", graph->tree->report->base ? 0 : frame->line);
        print_events(graph, &cost->tally, graph->carries[is_call]);
    }
    fputs("\ntotals:", graph->out);
    print_events(graph, &graph->tree->nodes[0].total, (double[MOST_EVENTS]){0});
}

int mt_write_callgrind(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(report, report->base ? MT_BY_FUNCTION : MT_BY_LINE);
    g_autofree uint32_t *function_of = g_new0(uint32_t, mt_labels_count(tree->names) + 1);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct function));
    g_autoptr(GArray) costs = g_array_new(FALSE, FALSE, sizeof(struct cost));
    struct graph graph = {.tree = tree,
                          .out = out,
                          .cost_numbers = mt_string_table_new(),
                          .function_of = function_of,
                          .functions = functions,
                          .costs = costs};
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        graph.tables[table] = mt_string_table_new();
        graph.spelled[table] = g_hash_table_new(NULL, NULL);
    }
    number_functions(&graph);
    mt_call_tree_walk(tree, enter, leave, &graph);
    print_head(&graph);
    print_costs(&graph);
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        mt_string_table_clear(&graph.tables[table]);
        g_hash_table_unref(graph.spelled[table]);
    }
    mt_string_table_clear(&graph.cost_numbers);
    return 0;
}

/* firefox.c: the document, the tables that threads share, and the memory track. */
#include "report/export/firefox.h"

#include "report/export/delta.h"
#include "report/export/exporters.h"
#include "report/wording.h"

#include <math.h>

struct stack_row {
    double frame, prefix;
};

struct frame_tables {
    json_t *sources, *functions, *frames;
    struct mt_string_table source_numbers, function_numbers;
    GHashTable *frame_numbers; /* to the number + 1 */
};

void mt_firefox_print_column(FILE *out, const char *name, GArray *rows, size_t offset)
{
    fprintf(out, ", \"%s\": [", name);
    for (guint i = 0; i < rows->len; i++) {
        double value = *(const double *)(rows->data + (size_t)i * g_array_get_element_size(rows) + offset);
        fputs(i ? "," : "", out);
        if (isnan(value))
            fputs("null", out);
        else if (value == floor(value))
            fprintf(out, "%lld", (long long)value);
        else
            fprintf(out, "%.6f", value);
    }
    fputc(']', out);
}

static json_t *new_table(const char *columns)
{
    json_t *table = json_pack("{si}", "length", 0);
    g_auto(GStrv) names = g_strsplit(columns, " ", -1);
    for (char **name = names; *name; name++)
        json_object_set_new(table, *name, json_array());
    return table;
}

/* Takes over an array with one value for each column. */
static void add_row(json_t *table, json_t *row)
{
    void *column = json_object_iter(table);
    json_t *length = json_object_iter_value(column);
    for (size_t i = 0; (column = json_object_iter_next(table, column)); i++)
        json_array_append(json_object_iter_value(column), json_array_get(row, i));
    json_integer_set(length, json_integer_value(length) + 1);
    json_decref(row);
}

static uint32_t function_number(struct mt_firefox *firefox, struct frame_tables *tables,
                                const struct mt_frame *frame)
{
    uint32_t name = mt_string_table_add_printable(&firefox->strings, frame->label);
    uint32_t file = mt_string_table_add_printable(&firefox->strings, frame->file);
    gboolean is_new;
    uint32_t source = mt_string_table_add_pair(&tables->source_numbers, file, 0, &is_new);
    if (is_new)
        add_row(tables->sources, json_pack("[ni]", file));
    uint32_t number = mt_string_table_add_pair(&tables->function_numbers, name, file, &is_new);
    if (is_new)
        add_row(tables->functions, json_pack("[ibbionn]", name, frame->language != MT_LANGUAGE_NATIVE, false,
                                             -1, frame->file ? json_integer(source) : json_null()));
    return number;
}

static uint32_t frame_number(struct mt_firefox *firefox, struct frame_tables *tables,
                             const struct mt_frame *frame)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(tables->frame_numbers, frame));
    if (known)
        return known - 1;
    add_row(tables->frames, json_pack("[ioniiiini]", function_number(firefox, tables, frame),
                                      frame->line ? json_integer(frame->line) : json_null(), -1, 0, 0, 0, 0));
    uint32_t number = g_hash_table_size(tables->frame_numbers);
    g_hash_table_insert(tables->frame_numbers, (void *)frame, GUINT_TO_POINTER(number + 1));
    return number;
}

static void print_shared(struct mt_firefox *firefox)
{
    static const struct mt_frame no_stack = {.label = "[no stack]"};
    g_autoptr(GHashTable) frame_numbers = g_hash_table_new(NULL, NULL);
    struct frame_tables tables = {
        new_table("uuid filename"),
        new_table("name isJS relevantForJS resource source lineNumber columnNumber"),
        new_table("func line column address inlineDepth category subcategory nativeSymbol innerWindowID"),
        mt_string_table_new(),
        mt_string_table_new(),
        frame_numbers};
    const struct mt_node *nodes = firefox->profile->nodes[firefox->report->stacks];
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(struct stack_row));
    for (size_t i = 0; i < firefox->profile->node_count[firefox->report->stacks]; i++) {
        struct stack_row row = {frame_number(firefox, &tables, i ? nodes[i].frame : &no_stack),
                                i && nodes[i].parent ? (double)nodes[i].parent : NAN};
        g_array_append_val(stacks, row);
    }
    fprintf(firefox->out, ",\n\"shared\": {\"stackTable\": {\"length\": %u", stacks->len);
    mt_firefox_print_column(firefox->out, "frame", stacks, offsetof(struct stack_row, frame));
    mt_firefox_print_column(firefox->out, "prefix", stacks, offsetof(struct stack_row, prefix));
    fputs("},\n", firefox->out);
    json_t *strings = json_array();
    for (guint i = 0; i < firefox->strings.texts->len; i++)
        json_array_append_new(strings, json_string(firefox->strings.texts->pdata[i]));
    mt_json_print_members(json_pack("{so so so so so so}", "stringArray", strings, "sources", tables.sources,
                                    "funcTable", tables.functions, "frameTable", tables.frames,
                                    "resourceTable", new_table("lib name host type"), "nativeSymbols",
                                    new_table("libIndex address name functionSize")),
                          firefox->out);
    fputc('}', firefox->out);
    mt_string_table_clear(&tables.source_numbers);
    mt_string_table_clear(&tables.function_numbers);
}

/* Counts are differences, and the viewer takes the first as 0. */
static json_t *counters_json(const struct mt_profile *profile)
{
    if (!profile->point_count || !profile->process_count)
        return json_array();
    json_t *samples = new_table("time count");
    add_row(samples, json_pack("[ii]", 0, 0));
    for (size_t i = 0; i < profile->point_count; i++) {
        const struct mt_point *point = &profile->timeline[i];
        add_row(samples, json_pack("[ff]", (double)point->time_ns / 1e6,
                                   round(point->heap_bytes) - (i ? round(point[-1].heap_bytes) : 0)));
    }
    g_autofree char *pid = g_strdup_printf("%d", profile->processes[0].pid);
    return json_pack("[{so ss ss ss si so}]", "name", mt_json_text(profile->heaps[profile->heap].name),
                     "category", "Memory", "description", "Retained bytes, in all processes", "pid", pid,
                     "mainThreadIndex", 0, "samples", samples);
}

static json_t *fact_json(const char *label, const char *value)
{
    return json_pack("{so ss so}", "label", mt_json_text(label), "format", "string", "value",
                     mt_json_text(value));
}

static json_t *meta_json(const struct mt_report *report)
{
    g_auto(GStrv) lines = mt_wording_lines(report);
    json_t *facts = json_array();
    for (char **line = lines + 1; *line; line++)
        json_array_append_new(facts, fact_json(line == lines + 1 ? "Total" : "Note", *line));
    const struct mt_process *process = mt_wording_main_process(report->profile);
    for (const char *const *pair = process ? process->meta : NULL; pair && *pair; pair += 2)
        json_array_append_new(facts, fact_json(pair[0], pair[1]));
    json_t *schema =
        json_pack("[{ss s[ssss] ss s[{ss ss ss}]}]", "name", "Mark", "display", "marker-chart",
                  "marker-table", "timeline-overview", "timeline-memory", "tableLabel", "{marker.data.text}",
                  "fields", "key", "text", "label", "Name", "format", "string");
    json_t *categories =
        json_pack("[{ss ss s[s]}]", "name", "Other", "color", "grey", "subcategories", "Other");
    return json_pack("{si si ss si sf si si sb sb sb so so s[{ss so}]}", "version", 32,
                     "preprocessedProfileVersion", 60, "product", lines[0], "interval", 1, "startTime",
                     (double)report->profile->start_unix_ns / 1e6, "processType", 0, "stackwalk", 1,
                     "symbolicated", true, "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox", true,
                     "categories", categories, "markerSchema", schema, "extra", "label", "memtrace",
                     "entries", facts);
}

void mt_ask_firefox(G_GNUC_UNUSED const struct mt_report *report, struct mt_query *query)
{
    query->metrics |= 1 << MT_METRIC_RETAINED | 1 << MT_METRIC_ALLOCATED;
    query->moments = MAX(query->moments, 100);
}

int mt_write_firefox(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_delta) delta = report->base ? mt_delta_new(report) : NULL;
    struct mt_firefox firefox = {report, delta ? &delta->profile : report->profile, mt_string_table_new(),
                                 out};
    fputc('{', out);
    mt_json_print_members(json_pack("{so s[] so}", "meta", meta_json(report), "libs", "counters",
                                    counters_json(firefox.profile)),
                          out);
    mt_firefox_print_threads(&firefox);
    print_shared(&firefox);
    fputs("}\n", out);
    mt_string_table_clear(&firefox.strings);
    return 0;
}

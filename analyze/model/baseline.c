#include "model/baseline.h"

#include "model/baseline_frames.h"
#include "profile/amount.h"

#include <errno.h>
#include <sys/stat.h>

enum { MOST_BYTES = 256 << 20 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reading {
    const char *path;
    const struct mt_baseline_request *request;
    struct mt_profile_builder *builder;
    struct mt_stack_resolver stacks;
    struct mt_baseline_frames frames;
    struct mt_amount total, listed;
    bool is_exact;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

static const char *after_byte_order_mark(const char *text)
{
    return text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

bool mt_baseline_is_json(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return S_ISFIFO(status.st_mode);
    char start[256] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        start[fread(start, 1, sizeof start - 1, file)] = '\0';
        fclose(file);
    }
    const char *text = after_byte_order_mark(start);
    return text[strspn(text, " \t\r\n")] == '{';
}

static int load(const char *path, json_t **report, struct mt_error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > MOST_BYTES)
        return mt_fail(err, -EFBIG, "%s is over 256 MiB: write it with --limit, or use the trace", path);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error))
        return mt_fail(err, -EIO, "%s", error->message);
    json_error_t fault;
    *report = json_loads(after_byte_order_mark(text), 0, &fault);
    return *report ? 0 : mt_fail(err, -EBADMSG, "%s:%d: %s", path, fault.line, fault.text);
}

static int check_subject(const struct reading *reading, json_t *report, struct mt_error *err)
{
    const struct mt_baseline_request *request = reading->request;
    const char *path = reading->path, *metric, *heap, *style = "raw";
    const char *wanted_heap = request->now->heaps[request->now->heap].name;
    json_t *total, *stacks;
    int schema;
    if (json_unpack(report, "{si ss ss s?s so so}", "schema", &schema, "metric", &metric, "heap", &heap,
                    "stack_style", &style, "total", &total, "stacks", &stacks) < 0 ||
        schema != 1 || !json_is_array(stacks))
        return mt_fail(err, -EBADMSG, "%s is not a report from memtrace-report --format json", path);
    if (json_object_get(total, "base_bytes"))
        return mt_fail(err, -EINVAL, "%s is itself a comparison: write it without --base", path);
    if (!g_str_equal(metric, request->metric_name))
        return mt_fail(err, -EINVAL, "%s has only the metric %s, not %s: add --metric %s", path, metric,
                       request->metric_name, metric);
    if (!g_str_equal(heap, wanted_heap))
        return mt_fail(err, -EINVAL, "%s has only the heap %s, not %s: add --heap %s", path, heap,
                       wanted_heap, heap);
    if (!g_str_equal(style, "raw"))
        return mt_fail(err, -EINVAL, "%s has simplified stacks: write it without --stacks", path);
    if (!reading->is_exact && !json_object_get(total, "variance"))
        return mt_fail(err, -EINVAL, "%s is sampled, and too old to hold its sampling error: write it again",
                       path);
    return 0;
}

static bool read_amount(json_t *figures, struct mt_amount *amount)
{
    *amount = (struct mt_amount){0};
    if (json_unpack(figures, "{sF sF}", "bytes", &amount->bytes, "blocks", &amount->blocks) < 0)
        return false;
    amount->seen_bytes = amount->bytes;
    amount->samples = amount->blocks;
    return json_unpack(figures, "{s?F s?F s?F}", "seen_bytes", &amount->seen_bytes, "variance",
                       &amount->variance, "samples", &amount->samples) == 0 &&
           MIN(MIN(amount->bytes, amount->blocks), MIN(amount->seen_bytes, amount->variance)) >= 0;
}

static void add_row(struct reading *reading, const GPtrArray *frames, const struct mt_amount *amount)
{
    struct mt_profile_builder *builder = reading->builder;
    struct mt_resolved_stack stack = mt_stack_resolver_from_frames(&reading->stacks, frames);
    struct mt_row row = {.node[MT_STACKS_RAW] = stack.node, .heap = builder->profile.heap};
    mt_row_add(&row, reading->request->metric, amount);
    if (!stack.selected)
        return;
    g_array_append_val(builder->rows, row);
    mt_amount_add(&mt_heaps_at(&builder->heaps, row.heap)->totals[reading->request->metric], amount);
}

static bool add_stack(struct reading *reading, json_t *stack)
{
    struct mt_amount amount;
    json_t *listed = json_object_get(stack, "frames");
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    if (!read_amount(stack, &amount) || !json_is_array(listed))
        return false;
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (!mt_baseline_frames_add(&reading->frames, json_array_get(listed, i), frames))
            return false;
    mt_amount_add(&reading->listed, &amount);
    add_row(reading, frames, &amount);
    return true;
}

/* What --limit left out still counts in the total. */
static void add_rest(struct reading *reading)
{
    struct mt_amount rest = reading->total;
    mt_amount_subtract(&rest, &reading->listed);
    if (rest.bytes < 2 && rest.blocks < 2 && !(reading->is_exact && rest.blocks > 0)) /* rounding */
        return;
    rest.variance = MAX(rest.variance, 0);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    g_ptr_array_add(frames, (void *)mt_symbols_marker(reading->frames.symbols, "[not listed]"));
    add_row(reading, frames, &rest);
    mt_warnings_add(&reading->builder->warnings,
                    "the report lists only some stacks, so the others look new here, beside [not listed]");
}

static void warn_of_other_selection(struct reading *reading, json_t *report)
{
    struct mt_query_selection given = mt_query_selection(reading->request->query);
    for (size_t i = 0; i < G_N_ELEMENTS(given.flags); i++) {
        struct mt_query_flag flag = given.flags[i];
        const char *used =
            json_string_value(json_object_get(json_object_get(report, "selection"), flag.name));
        if (g_strcmp0(used, flag.value) == 0 || (!used && flag.is_by_stack))
            continue;
        g_autofree char *line =
            g_strdup_printf("the report was written with%s --%s %s, so it covers other blocks",
                            used ? "" : "out", flag.name, used ? used : flag.value);
        mt_warnings_add(&reading->builder->warnings, line);
    }
}

static void describe(struct reading *reading, json_t *report)
{
    static const char *const no_words[] = {NULL};
    struct mt_profile_builder *builder = reading->builder;
    struct mt_profile *profile = &builder->profile;
    const struct mt_profile *now = reading->request->now;
    profile->duration_ns = profile->at_ns = profile->until_ns =
        (uint64_t)json_integer_value(json_object_get(report, "duration_ns"));
    profile->lost_events = (uint64_t)json_integer_value(json_object_get(report, "lost_events"));
    profile->has_why = json_object_get(json_object_get(report, "selection"), "why") != NULL;
    profile->missing_metrics = ~(1U << reading->request->metric);
    const struct mt_heap *wanted = &now->heaps[now->heap];
    bool is_pool = wanted->number == MT_FIRST_NAME; /* other names are constants */
    profile->heap = mt_heaps_index(
        &builder->heaps, is_pool ? g_string_chunk_insert(builder->strings, wanted->name) : wanted->name);
    struct mt_heap *heap = mt_heaps_at(&builder->heaps, profile->heap);
    heap->exact = reading->is_exact;
    heap->most_bytes = json_number_value(json_object_get(report, "most_bytes"));
    heap->unseen_bytes = heap->unseen_cpu_ns =
        MAX(json_number_value(json_object_get(report, "unseen_bytes")), 0);
    struct mt_process process = {.name = profile->name,
                                 .executable = "",
                                 .allocator = "",
                                 .command = no_words,
                                 .meta = no_words,
                                 .mode = reading->is_exact ? MT_MODE_EXACT : MT_MODE_AUTO};
    if (json_array_size(json_object_get(report, "processes")))
        g_array_append_val(builder->processes, process);
    builder->warnings.incomplete = !json_is_true(json_object_get(report, "complete"));
    if (builder->warnings.incomplete)
        mt_warnings_add(&builder->warnings, "the report is of a trace that was incomplete");
    warn_of_other_selection(reading, report);
}

static int read_report(struct reading *reading, json_t *report, struct mt_error *err)
{
    int rc = check_subject(reading, report, err);
    if (rc < 0)
        return rc;
    if (!read_amount(json_object_get(report, "total"), &reading->total))
        return mt_fail(err, -EBADMSG, "%s: the total is malformed", reading->path);
    describe(reading, report);
    json_t *stacks = json_object_get(report, "stacks");
    for (size_t i = 0; i < json_array_size(stacks); i++)
        if (!add_stack(reading, json_array_get(stacks, i)))
            return mt_fail(err, -EBADMSG, "%s: stack %zu is malformed", reading->path, i + 1);
    if (reading->builder->profile.has_why)
        mt_heaps_at(&reading->builder->heaps, reading->builder->profile.heap)->totals[MT_METRIC_HELD] =
            reading->total;
    add_rest(reading);
    mt_profile_builder_finish(reading->builder, &reading->stacks);
    return 0;
}

int mt_baseline_read(const char *path, struct mt_symbols *symbols, const struct mt_baseline_request *request,
                     struct mt_profile **out, struct mt_error *err)
{
    g_autoptr(json_t) report = NULL;
    int rc = load(path, &report, err);
    if (rc < 0)
        return rc;
    struct mt_frame_table table;
    struct reading reading = {path, request, mt_profile_builder_new_empty(path),
                              .is_exact = json_is_true(json_object_get(report, "exact"))};
    struct mt_query query = *request->query;
    if (request->metric == MT_METRIC_HELD)
        query.alloc_fn_regexes = NULL; /* its frames are holders, not callers */
    rc = mt_frame_table_init(&table, symbols, &query, err);
    mt_stack_resolver_init(&reading.stacks, &table, MOST_BYTES, 0);
    mt_baseline_frames_init(&reading.frames, reading.builder, symbols, request->now,
                            json_object_get(report, "modules"));
    if (rc == 0)
        rc = read_report(&reading, report, err);
    mt_baseline_frames_clear(&reading.frames);
    mt_stack_resolver_clear(&reading.stacks);
    mt_frame_table_clear(&table);
    if (rc == 0)
        *out = &reading.builder->profile;
    else
        mt_profile_builder_free(reading.builder);
    return rc;
}

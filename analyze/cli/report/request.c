/* request.c: one table gives each option's spelling, help and meaning. */
#include "cli/report/request.h"

#include "common/options.h"
#include "report/wording.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <string.h>

struct setting;
typedef int parse_fn(const struct setting *, const char *value, struct mt_report_request *,
                     struct mt_error *);

struct setting {
    const char *name;       /* NULL for a heading */
    const char *value_name; /* NULL if it takes none */
    parse_fn *parse;
    size_t target; /* an offset in the request, or a view */
    const char *help;
};

static void *field(const struct setting *setting, struct mt_report_request *request)
{
    return (char *)request + setting->target;
}

static int set_flag(const struct setting *setting, G_GNUC_UNUSED const char *value,
                    struct mt_report_request *request, G_GNUC_UNUSED struct mt_error *err)
{
    *(bool *)field(setting, request) = true;
    return 0;
}

static int set_text(const struct setting *setting, const char *value, struct mt_report_request *request,
                    G_GNUC_UNUSED struct mt_error *err)
{
    *(const char **)field(setting, request) = value;
    return 0;
}

static int add_text(const struct setting *setting, const char *value, struct mt_report_request *request,
                    G_GNUC_UNUSED struct mt_error *err)
{
    g_ptr_array_add(*(GPtrArray **)field(setting, request), (void *)value);
    return 0;
}

static int set_number(const struct setting *setting, const char *value, struct mt_report_request *request,
                      struct mt_error *err)
{
    g_autofree char *text = g_strstrip(g_strdup(value));
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &number, NULL))
        return mt_fail(err, -EINVAL, "--%s takes a whole number from 1 up, not '%s'", setting->name, value);
    *(int *)field(setting, request) = (int)number;
    return 0;
}

/* Returns the word's index, or -EINVAL. */
static int choose(const struct setting *setting, const char *value, const char *const *words,
                  struct mt_error *err)
{
    g_autofree char *word = g_strstrip(g_strdup(value));
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(word, words[i]) == 0)
            return i;
    g_autofree char *valid = g_strjoinv(", ", (char **)words);
    return mt_fail(err, -EINVAL, "--%s takes one of %s; not '%s'", setting->name, valid, value);
}

static int set_metric(const struct setting *setting, const char *value, struct mt_report_request *request,
                      struct mt_error *err)
{
    int index = choose(setting, value, mt_metric_names, err);
    request->report.metric = MAX(index, 0);
    request->metric_chosen = true;
    return MIN(index, 0);
}

static int set_stacks(const struct setting *setting, const char *value, struct mt_report_request *request,
                      struct mt_error *err)
{
    int index = choose(setting, value, mt_stack_style_names, err);
    request->report.stacks = MAX(index, 0);
    request->stacks_chosen = true;
    return MIN(index, 0);
}

static int set_sort(const struct setting *setting, const char *value, struct mt_report_request *request,
                    struct mt_error *err)
{
    int index = choose(setting, value, (const char *const[]){"self", "total", NULL}, err);
    request->report.by_self = index == 0;
    return MIN(index, 0);
}

static int set_format(const struct setting *setting, const char *value, struct mt_report_request *request,
                      struct mt_error *err)
{
    g_autofree const char **names = g_new0(const char *, mt_output_format_count + 1);
    for (size_t i = 0; i < mt_output_format_count; i++)
        names[i] = mt_output_formats[i].name;
    int index = choose(setting, value, names, err);
    request->format = &mt_output_formats[MAX(index, 0)];
    return MIN(index, 0);
}

static int set_view(const struct setting *setting, const char *value, struct mt_report_request *request,
                    struct mt_error *err)
{
    struct mt_report *report = &request->report;
    if (report->view != MT_VIEW_SUMMARY && report->view != setting->target)
        return mt_fail(err, -EINVAL, "--%s follows another view: choose one at a time", setting->name);
    report->view = setting->target;
    if (report->view != MT_VIEW_HISTOGRAM) {
        report->function = value;
        return 0;
    }
    int index = choose(setting, value, mt_histogram_names, err);
    report->histogram = MAX(index, 0);
    return MIN(index, 0);
}

static int set_growth(const struct setting *setting, const char *value, struct mt_report_request *request,
                      struct mt_error *err)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);
    g_autofree char *text = g_strstrip(g_strdup(value)), *unit = g_strstrip(g_strdup(end));
    uint64_t bytes;
    if (end != value && strcmp(unit, "%") == 0 && isfinite(percent) && percent >= 0)
        request->max_growth = (struct mt_growth_limit){value, percent, true};
    else if (mt_parse_size((struct mt_span){text, strlen(text)}, &bytes) == 0)
        request->max_growth = (struct mt_growth_limit){value, (double)bytes, false};
    else
        return mt_fail(err, -EINVAL, "--%s takes a size such as 512k or a percentage such as 5%%, not '%s'",
                       setting->name, value);
    return 0;
}

#define AT(member) offsetof(struct mt_report_request, member)

static const struct setting settings[] = {
    {.help = "What is measured"},
    {"metric", "METRIC", set_metric, 0, "retained (default), peak, allocated, temporary, leaked or cpu"},
    {"count", NULL, set_flag, AT(report.by_count), "rank by blocks, not by bytes"},
    {"heap", "HEAP", set_text, AT(query.heap), "malloc (default), mmap, custom or a pool's name"},
    {.help = "When (WHEN is 1.5s, 200ms, a mark's name, peak or end)"},
    {"at", "WHEN", set_text, AT(query.at), "the moment looked at (default: end)"},
    {"since", "WHEN", set_text, AT(query.since), "only blocks allocated after it"},
    {"until", "WHEN", set_text, AT(query.until), "only blocks allocated up to it"},
    {.help = "Whose"},
    {"pid", "N", set_number, AT(query.pid), "only this process"},
    {"exe", "GLOB", set_text, AT(query.exe_glob), "only processes that run this program"},
    {"thread", "GLOB", set_text, AT(query.thread_glob), "only blocks allocated by threads of this name"},
    {"focus", "REGEX", set_text, AT(query.focus_regex), "only stacks with a matching frame"},
    {"ignore", "REGEX", set_text, AT(query.ignore_regex), "only stacks with no matching frame"},
    {.help = "Frames"},
    {"stacks", "STYLE", set_stacks, 0, "simplified (default for text, svg and html) or raw"},
    {"alloc-fn", "REGEX", add_text, AT(alloc_fns), "charge a wrapper such as xmalloc to its caller"},
    {.help = "Compare"},
    {"base", "TRACE", add_text, AT(bases), "show the change from this trace"},
    {"max-growth", "LIMIT", set_growth, 0, "exit with 23 on growth beyond a size (1M) or a share (5%)"},
    {"forward", NULL, set_flag, AT(report.forward),
     "svg, folded: widths from the base, to see what vanished"},
    {.help = "View"},
    {"top", NULL, set_view, MT_VIEW_TOP, "functions, with total and self"},
    {"tree", NULL, set_view, MT_VIEW_TREE, "the call tree"},
    {"butterfly", "FUNCTION", set_view, MT_VIEW_BUTTERFLY, "a function's callers and callees"},
    {"source", "FUNCTION", set_view, MT_VIEW_SOURCE, "a function's source lines, with total and self"},
    {"files", NULL, set_view, MT_VIEW_FILES, "source files, with total and self"},
    {"histogram", "KIND", set_view, MT_VIEW_HISTOGRAM, "size, lifetime or cpu, for each allocating function"},
    {"timeline", NULL, set_view, MT_VIEW_TIMELINE, "the heap and RSS over time, with marks"},
    {"limit", "N", set_number, AT(report.limit), "the most rows, stacks or nodes to show"},
    {"sort", "KEY", set_sort, 0, "total (default) or self, for --top and --files"},
    {"icicle", NULL, set_flag, AT(report.icicle), "svg, --tree: merge from the leaf, with callers below"},
    {.help = "Output"},
    {"format", "FORMAT", set_format, 0, "text, json, folded, svg, html, pprof, firefox, callgrind, dot"},
    {"output", "FILE", set_text, AT(output), "write here; the file's ending picks the format"},
    {"bundle", "DIR", set_text, AT(bundle), "write all flamegraphs, icicles and stacks into a folder"},
    {.help = "Symbols (DEBUGINFOD_URLS is honoured too)"},
    {"sysroot", "DIR", set_text, AT(report.sysroot), "look for the traced machine's files under this folder"},
    {"debug-dir", "DIR", add_text, AT(debug_dirs), "look for separate debug files here too"},
    {"embed-symbols", NULL, set_flag, AT(embed_symbols),
     "store names in the trace, so that it reads anywhere"},
    {.help = "About"},
    {"help", NULL, set_flag, AT(help), "print this help"},
    {"version", NULL, set_flag, AT(version), "print the version"},
};

enum { FIRST_LONG = 256 };

static int short_form(const struct setting *setting)
{
    return strcmp(setting->name, "output") == 0 ? 'o' : strcmp(setting->name, "help") == 0 ? 'h' : 0;
}

void mt_report_request_print_help(FILE *out)
{
    fputs("Usage: memtrace-report [OPTION]... [TRACE]...\n"
          "Shows which call stacks hold a traced program's memory. TRACE defaults to trace.bin; several are\n"
          "summed. With no format, output or view: prints a summary and writes a flamegraph beside the "
          "trace.\n",
          out);
    for (const struct setting *setting = settings; setting < settings + G_N_ELEMENTS(settings); setting++) {
        if (!setting->name) {
            fprintf(out, "\n%s:\n", setting->help);
            continue;
        }
        char letter[] = {'-', (char)short_form(setting), ',', ' ', 0};
        g_autofree char *usage = g_strdup_printf("%s--%s %s", letter[1] ? letter : "", setting->name,
                                                 setting->value_name ? setting->value_name : "");
        fprintf(out, "  %-22s%s\n", usage, setting->help);
    }
    fputs("\nExit status: 0; 1 if a trace cannot be read or an output cannot be written; 2 for bad usage;\n"
          "23 for a broken --max-growth.\n",
          out);
}

static const struct setting *setting_of(int code)
{
    if (code >= FIRST_LONG)
        return &settings[code - FIRST_LONG];
    for (size_t i = 0; code && i < G_N_ELEMENTS(settings); i++)
        if (settings[i].name && short_form(&settings[i]) == code)
            return &settings[i];
    return NULL;
}

static int apply(int code, const char *word, struct mt_report_request *request, struct mt_error *err)
{
    const struct setting *setting = setting_of(code == '?' || code == ':' ? optopt : code);
    if (!setting && optopt)
        return mt_fail(err, -EINVAL, "unknown option '-%c'; see --help", optopt);
    if (!setting)
        return mt_fail(err, -EINVAL, "unknown or ambiguous option '%s'; see --help", word);
    if (code == '?')
        return mt_fail(err, -EINVAL, "--%s takes no value", setting->name);
    if (code == ':' || (setting->value_name && !*optarg))
        return mt_fail(err, -EINVAL, "--%s needs a value: %s", setting->name, setting->value_name);
    return setting->parse(setting, optarg, request, err);
}

int mt_report_request_parse(int argc, char **argv, struct mt_report_request *request, struct mt_error *err)
{
    *request = (struct mt_report_request){.traces = g_ptr_array_new(),
                                          .bases = g_ptr_array_new(),
                                          .alloc_fns = g_ptr_array_new(),
                                          .debug_dirs = g_ptr_array_new()};
    struct option options[G_N_ELEMENTS(settings) + 1] = {0}, *next = options;
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        if (settings[i].name)
            *next++ =
                (struct option){settings[i].name, settings[i].value_name != NULL, NULL, FIRST_LONG + (int)i};
    for (int code; (code = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        int rc = apply(code, argv[optind - 1], request, err);
        if (rc < 0)
            return rc;
    }
    for (int i = optind; i < argc; i++)
        g_ptr_array_add(request->traces, argv[i]);
    if (!request->traces->len)
        g_ptr_array_add(request->traces, "trace.bin");
    g_ptr_array_add(request->alloc_fns, NULL);
    g_ptr_array_add(request->debug_dirs, NULL);
    request->report.query = &request->query;
    request->report.trace_paths = request->traces;
    request->report.base_paths = request->bases;
    request->query.alloc_fn_regexes = (const char *const *)request->alloc_fns->pdata;
    return 0;
}

void mt_report_request_clear(struct mt_report_request *request)
{
    g_ptr_array_unref(request->traces);
    g_ptr_array_unref(request->bases);
    g_ptr_array_unref(request->alloc_fns);
    g_ptr_array_unref(request->debug_dirs);
}

/* request.c: memtrace-report's table of flags. */
#include "cli/report/request.h"

#include "cli/completion.h"
#include "common/options.h"
#include "report/wording.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { USAGE_COLUMNS = 21 };

static int take_metric(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_report_request *request = use->request;
    int index = mt_flag_choose(use, err);
    request->report.metric = MAX(index, 0);
    request->metric_chosen = true;
    return MIN(index, 0);
}

static int take_stacks(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_report_request *request = use->request;
    int index = mt_flag_choose(use, err);
    request->report.stacks = MAX(index, 0);
    request->stacks_chosen = true;
    return MIN(index, 0);
}

static int take_sort(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_report_request *request = use->request;
    int index = mt_flag_choose(use, err);
    request->report.by_self = index == 0;
    request->sort_chosen = true;
    return MIN(index, 0);
}

static int take_format(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_report_request *request = use->request;
    int index = mt_flag_choose(use, err);
    request->format = &mt_output_formats[MAX(index, 0)];
    return MIN(index, 0);
}

/* The flag's target is its view. */
static int take_view(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_report *report = &((struct mt_report_request *)use->request)->report;
    if (report->view != MT_VIEW_SUMMARY && report->view != use->flag->target)
        return mt_fail(err, -EINVAL, "--%s follows another view: choose one at a time", use->flag->name);
    report->view = use->flag->target;
    if (report->view != MT_VIEW_HISTOGRAM) {
        report->function = use->value;
        return 0;
    }
    int index = mt_flag_choose(use, err);
    report->histogram = MAX(index, 0);
    return MIN(index, 0);
}

static int take_holders(struct mt_flag_use *use, struct mt_error *err)
{
    ((struct mt_report_request *)use->request)->wants_holders = true;
    return take_view(use, err);
}

static int take_growth(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_report_request *request = use->request;
    const char *value = use->value;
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
                       use->flag->name, value);
    return 0;
}

#define AT(member) offsetof(struct mt_report_request, member)

static const char *const heaps[] = {"malloc", "mmap", "python", "ruby", "all", "custom", NULL};
static const char *const times[] = {"peak", "end", "now", NULL};
static const char *const sort_keys[] = {"self", "total", NULL};

/* clang-format off */
static const struct mt_flag flags[] = {
    {.help = "What is measured"},
    {"metric", "METRIC", "retained (default), peak, allocated, temporary, leaked, cpu, held, pinned",
     .take = take_metric, .words = mt_metric_names},
    {"count", NULL, "rank by blocks, not by bytes", .take = mt_flag_set_true, .target = AT(report.by_count)},
    {"heap", "HEAP", "malloc, mmap, python, ruby, all, custom or a pool's name",
     .take = mt_flag_set_text, .target = AT(query.heap), .words = heaps},

    {.help = "When (WHEN is 1.5s, 200ms, a mark's name, peak, now or end)"},
    {"at", "WHEN", "the moment looked at (default: end)",
     .take = mt_flag_set_text, .target = AT(query.at), .words = times},
    {"since", "WHEN", "only blocks allocated after it",
     .take = mt_flag_set_text, .target = AT(query.since), .words = times},
    {"until", "WHEN", "only blocks allocated up to it",
     .take = mt_flag_set_text, .target = AT(query.until), .words = times},

    {.help = "Whose"},
    {"pid", "N", "only this process", .take = mt_flag_set_number, .target = AT(query.pid)},
    {"exe", "GLOB", "only processes that run this program",
     .take = mt_flag_set_text, .target = AT(query.exe_glob)},
    {"thread", "GLOB", "only blocks allocated by threads of this name",
     .take = mt_flag_set_text, .target = AT(query.thread_glob)},
    {"focus", "REGEX", "only stacks with a matching frame",
     .take = mt_flag_set_text, .target = AT(query.focus_regex)},
    {"ignore", "REGEX", "only stacks with no matching frame",
     .take = mt_flag_set_text, .target = AT(query.ignore_regex)},
    {"unsuppressed", NULL, "only the leaks that memtrace check did not suppress",
     .take = mt_flag_set_true, .target = AT(query.unsuppressed)},

    {.help = "Frames"},
    {"stacks", "STYLE", "simplified (default for text, svg and html) or raw",
     .take = take_stacks, .words = mt_stack_style_names},
    {"alloc-fn", "REGEX", "charge a wrapper such as xmalloc to its caller",
     .take = mt_flag_add_text, .target = AT(alloc_fns)},

    {.help = "Compare"},
    {"base", "TRACE", "show the change from this trace, or from a JSON report",
     .take = mt_flag_add_text, .target = AT(bases)},
    {"max-growth", "LIMIT", "exit with 23 on growth beyond a size (1M) or a share (5%)", .take = take_growth},
    {"forward", NULL, "svg, folded: widths from the base, to see what vanished",
     .take = mt_flag_set_true, .target = AT(report.forward)},

    {.help = "View"},
    {"top", NULL, "functions, with total and self", .take = take_view, .target = MT_VIEW_TOP},
    {"tree", NULL, "the call tree", .take = take_view, .target = MT_VIEW_TREE},
    {"holders", NULL, "what holds a snapshot's blocks: --metric held --tree", .take = take_holders, .target = MT_VIEW_TREE},
    {"why", "FUNCTION", "the shortest paths to the blocks that a function allocated",
     .take = mt_flag_set_text, .target = AT(query.why)},
    {"butterfly", "FUNCTION", "a function's callers and callees",
     .take = take_view, .target = MT_VIEW_BUTTERFLY},
    {"source", "FUNCTION", "a function's source lines, with total and self",
     .take = take_view, .target = MT_VIEW_SOURCE},
    {"files", NULL, "source files, with total and self", .take = take_view, .target = MT_VIEW_FILES},
    {"lines", NULL, "source lines, ranked by what they allocate themselves",
     .take = take_view, .target = MT_VIEW_LINES},
    {"histogram", "KIND", "size, lifetime or cpu, for each allocating function",
     .take = take_view, .target = MT_VIEW_HISTOGRAM, .words = mt_histogram_names},
    {"timeline", NULL, "the heap and RSS over time, with marks",
     .take = take_view, .target = MT_VIEW_TIMELINE},
    {"limit", "N", "the most rows, stacks or nodes to show", .take = mt_flag_set_number, .target = AT(report.limit)},
    {"sort", "KEY", "total (default) or self, for --top, --files and --lines", .take = take_sort, .words = sort_keys},
    {"icicle", NULL, "svg, --tree: merge from the leaf, with callers below",
     .take = mt_flag_set_true, .target = AT(report.icicle)},

    {.help = "Output"},
    {"format", "FORMAT", NULL, .take = take_format, .list_words = mt_output_format_names},
    {"output", "FILE", "write here; the file's ending picks the format",
     .take = mt_flag_set_text, .target = AT(output), .letter = 'o'},
    {"bundle", "DIR", "write all flamegraphs, icicles and stacks into a folder",
     .take = mt_flag_set_text, .target = AT(bundle)},

    {.help = "Symbols (DEBUGINFOD_URLS is honoured too)"},
    {"sysroot", "DIR", "look for the traced machine's files under this folder",
     .take = mt_flag_set_text, .target = AT(report.sysroot)},
    {"debug-dir", "DIR", "look for separate debug files here too",
     .take = mt_flag_add_text, .target = AT(debug_dirs)},
    {"embed-symbols", NULL, "store names in the trace, so that it reads anywhere",
     .take = mt_flag_set_true, .target = AT(embed_symbols)},

    {.help = "About"},
    {"help", NULL, "print this help", .take = mt_flag_set_true, .target = AT(help), .letter = 'h'},
    {"version", NULL, "print the version", .take = mt_flag_set_true, .target = AT(version)},
    {0},
};
/* clang-format on */

static int refuse_unknown(const char *word, struct mt_error *err)
{
    bool is_long = word[1] == '-' && word[2];
    return mt_fail(err, -EINVAL, "unknown%s option '%s'; see --help", is_long ? " or ambiguous" : "", word);
}

static const struct mt_flag_set flag_set = {MT_SYNTAX_GNU, {flags}, .refuse_unknown = refuse_unknown};

void mt_report_request_print_help(FILE *out)
{
    fputs("Usage: memtrace-report [OPTION]... [TRACE]...\n"
          "Shows which call stacks hold a traced program's memory. TRACE defaults to trace.bin; several are\n"
          "summed. With no format, output or view: prints a summary and writes a flamegraph beside the "
          "trace.\n",
          out);
    mt_flags_print_help(&flag_set, USAGE_COLUMNS, out);
    fputs("\nExit status: 0; 1 if a trace cannot be read or an output cannot be written; 2 for bad usage;\n"
          "23 for a broken --max-growth.\n",
          out);
}

void mt_report_request_print_completions(char **words, FILE *out)
{
    mt_completion_print(&flag_set, MT_OPERANDS_FILES, words, out);
}

/* As with getopt_long(), flags may follow traces unless POSIXLY_CORRECT is set. */
static int take_words(char **words, struct mt_report_request *request, struct mt_error *err)
{
    for (bool flags_ended = false; *words;) {
        int rc = flags_ended ? MT_FLAGS_ENDED : mt_flags_parse(&flag_set, &words, request, err);
        if (rc < 0)
            return rc;
        flags_ended = rc == MT_FLAGS_ENDED || g_getenv("POSIXLY_CORRECT");
        if (*words)
            g_ptr_array_add(request->traces, *words++);
    }
    return 0;
}

int mt_report_request_parse(char **words, struct mt_report_request *request, struct mt_error *err)
{
    *request = (struct mt_report_request){.traces = g_ptr_array_new(),
                                          .bases = g_ptr_array_new(),
                                          .alloc_fns = g_ptr_array_new(),
                                          .debug_dirs = g_ptr_array_new()};
    int rc = take_words(words, request, err);
    if (rc < 0)
        return rc;
    if (!request->traces->len)
        g_ptr_array_add(request->traces, "trace.bin");
    g_ptr_array_add(request->alloc_fns, NULL);
    g_ptr_array_add(request->debug_dirs, NULL);
    request->report.query = &request->query;
    request->report.trace_paths = request->traces;
    request->report.base_paths = request->bases;
    request->report.debug_dirs = (const char *const *)request->debug_dirs->pdata;
    request->query.alloc_fn_regexes = (const char *const *)request->alloc_fns->pdata;
    return 0;
}

void mt_report_request_clear(struct mt_report_request *request)
{
    g_ptr_array_unref(request->traces);
    g_ptr_array_unref(request->bases);
    g_ptr_array_unref(request->alloc_fns);
    g_ptr_array_unref(request->debug_dirs);
    g_clear_pointer(&request->query.found_wrappers, g_hash_table_unref);
}

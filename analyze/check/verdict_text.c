/* verdict_text.c: a result as people read it. */
#include "check/result_output.h"

#include "base/text.h"
#include "report/text/terminal.h"

enum { MOST_LEAK_STACKS = 20, MOST_OVER_LIMIT_STACKS = 5, MOST_UNUSED = 20 };
enum { MOST_EXAMPLES = 5, MOST_REACHABLE_STACKS = 5, LIST_COLUMNS = 110 };

static char *describe(double bytes, const char *verb, double blocks)
{
    g_autofree char *size = mt_text_bytes(bytes);
    g_autofree char *count = mt_text_count(blocks);
    return g_strdup_printf("%s%s in %s block%s", size, verb, count, blocks == 1 ? "" : "s");
}

char *mt_verdict_headline(const struct mt_finding *finding)
{
    if (finding->metric == MT_METRIC_LEAKED)
        return describe(finding->bytes, " leaked", finding->blocks);
    bool peak = finding->metric == MT_METRIC_PEAK;
    g_autofree char *held = describe(finding->bytes, peak ? " at the peak" : " retained", finding->blocks);
    g_autofree char *over = mt_text_bytes(finding->bytes - (double)finding->limit_bytes);
    g_autofree char *limit = mt_text_bytes((double)finding->limit_bytes);
    return g_strdup_printf("%s, %s over --max-%s %s", held, over, peak ? "peak" : "retained", limit);
}

static void append_stack(GString *text, const struct mt_finding_stack *entry, bool with_amount)
{
    g_autofree char *amount = describe(entry->bytes, "", entry->blocks);
    const char *kind = entry->indirect ? ", indirect" : "";
    if (strchr(entry->stack, '\n')) {
        g_autoptr(GString) frames = g_string_new(entry->stack);
        g_string_replace(frames, "\n", "\n    ", 0);
        g_string_append_printf(text, "  %s%s:\n    %s\n", amount, kind, frames->str);
    } else if (with_amount || entry->indirect || entry->is_example) {
        g_string_append_printf(text, "  %s (%s%s%s)\n", entry->stack, amount, kind,
                               entry->is_example ? ", from this and similar stacks" : "");
    } else {
        g_string_append_printf(text, "  %s\n", entry->stack);
    }
}

char *mt_verdict_stacks(const struct mt_finding *finding, unsigned most)
{
    GString *text = g_string_new(NULL);
    struct mt_amount rest = {0};
    for (guint i = 0; i < finding->stacks->len; i++) {
        const struct mt_finding_stack *entry = finding->stacks->pdata[i];
        if (i >= most)
            mt_amount_add(&rest, &(struct mt_amount){.bytes = entry->bytes, .blocks = entry->blocks});
        else
            append_stack(text, entry, finding->stacks->len > 1 || finding->held.blocks > 0);
    }
    if (finding->stacks->len > most) {
        g_autofree char *amount = describe(rest.bytes, "", rest.blocks);
        g_string_append_printf(text, "  and %u more (%s)\n", finding->stacks->len - most, amount);
    }
    if (finding->held.blocks > 0) {
        g_autofree char *amount = describe(finding->held.bytes, "", finding->held.blocks);
        g_string_append_printf(text, "  and what those blocks point to (%s, indirect)\n", amount);
    }
    return g_string_free(text, FALSE);
}

static void add_program(struct mt_terminal *terminal, const struct mt_check_result *result,
                        const struct mt_finding *finding)
{
    if (result->several_programs && !finding->is_program)
        mt_terminal_add(terminal, MT_DIM " (%s)" MT_PLAIN, finding->program);
}

enum { MOST_LIST_LINES = 40 };

static void print_affected(FILE *out, const struct mt_check_result *result, const GPtrArray *tests)
{
    g_autoptr(GString) line = g_string_new("  Tests:");
    for (guint i = 0, lines = 0; i < tests->len; i++) {
        const struct mt_finding *test = tests->pdata[i];
        if (i && line->len + strlen(test->name) > LIST_COLUMNS) {
            fprintf(out, "%s\n", line->str);
            g_string_assign(line, "   ");
            if (++lines == MOST_LIST_LINES) {
                g_string_append_printf(line, " and %u more; --show-stacks and --junit name them all",
                                       tests->len - i);
                break;
            }
        }
        g_string_append_printf(line, " %s", test->name);
        if (result->several_programs && !test->is_program)
            g_string_append_printf(line, " (%s)", test->program);
        g_string_append(line, i + 1 < tests->len ? "," : "");
    }
    fprintf(out, "%s\n", line->str);
}

static bool print_failures(struct mt_terminal *terminal, const struct mt_check_result *result,
                           const GPtrArray *findings, unsigned most)
{
    bool whole = true;
    for (guint i = 0; i < findings->len; i++) {
        const struct mt_finding *finding = findings->pdata[i];
        if (finding->blocks == 0)
            continue;
        mt_terminal_add(terminal, MT_RED "FAIL" MT_PLAIN " " MT_BOLD "%s" MT_PLAIN ": %s", finding->name,
                        mt_terminal_keep(terminal, mt_verdict_headline(finding)));
        add_program(terminal, result, finding);
        mt_terminal_end(terminal);
        unsigned shown = finding->tests ? MOST_EXAMPLES : most;
        fputs(mt_terminal_keep(terminal, mt_verdict_stacks(finding, shown)), terminal->out);
        if (finding->tests)
            print_affected(terminal->out, result, finding->tests);
        whole &= finding->stacks->len <= shown;
    }
    return whole;
}

static void print_reachable(struct mt_terminal *terminal, const struct mt_check_result *result, unsigned most)
{
    for (guint i = 0; i < result->reachable->len; i++) {
        const struct mt_finding *test = result->reachable->pdata[i];
        if (test->blocks == 0)
            continue;
        mt_terminal_add(terminal, "KEPT " MT_BOLD "%s" MT_PLAIN ": %s", test->name,
                        mt_terminal_keep(terminal, describe(test->bytes, " still reachable", test->blocks)));
        add_program(terminal, result, test);
        mt_terminal_end(terminal);
        fputs(mt_terminal_keep(terminal, mt_verdict_stacks(test, most)), terminal->out);
    }
}

static void print_unused(struct mt_terminal *terminal, const GPtrArray *suppressions)
{
    unsigned count = 0;
    for (guint i = 0; i < suppressions->len; i++) {
        const struct mt_suppression *suppression = suppressions->pdata[i];
        if (suppression->used || ++count > MOST_UNUSED)
            continue;
        mt_terminal_add(terminal, "Unused suppression %s: %s%s",
                        mt_terminal_safe(terminal, suppression->origin),
                        suppression->dialect == MT_DIALECT_LSAN ? "leak:" : "",
                        mt_terminal_safe(terminal, suppression->text));
        mt_terminal_end(terminal);
    }
    if (count > MOST_UNUSED)
        fprintf(terminal->out, "and %u more unused suppressions\n", count - MOST_UNUSED);
}

static void print_footer(struct mt_terminal *terminal, const struct mt_check_result *result)
{
    if (result->judged_any)
        mt_terminal_add(terminal, "Still reachable: %s.",
                        mt_terminal_bytes(terminal, result->reachable_bytes));
    if (result->suppressed_blocks > 0)
        mt_terminal_add(
            terminal, " Suppressed: %s.",
            mt_terminal_keep(terminal, describe(result->suppressed_bytes, "", result->suppressed_blocks)));
    for (guint i = 0; i < result->not_judged->len; i++)
        mt_terminal_add(terminal, "%s%s",
                        i                    ? ", "
                        : result->judged_any ? " Not judged: "
                                             : "Not judged: ",
                        (const char *)result->not_judged->pdata[i]);
    if (terminal->line->len)
        mt_terminal_end(terminal);
}

char *mt_verdict_tally(const struct mt_check_result *result)
{
    size_t judged = 0;
    for (size_t i = 0; i < result->profile->process_count; i++)
        judged += result->judged[i];
    g_autofree char *processes = mt_text_count((double)judged);
    g_autofree char *leaks = mt_text_count(result->suppressed_blocks);
    return g_strdup_printf("%s process%s judged, %s leak%s suppressed", processes, judged == 1 ? "" : "es",
                           leaks, result->suppressed_blocks == 1 ? "" : "s");
}

bool mt_verdict_print(const struct mt_check_result *result, const struct mt_check_config *config, FILE *out)
{
    struct mt_report report = {0};
    mt_report_fit(&report, out);
    report.columns = 0; /* a cut line would lose the test's own frame */
    g_auto(mt_terminal) terminal = mt_terminal_open(&report, out);
    bool whole = config->whole_stacks ? print_failures(&terminal, result, result->tests, UINT_MAX)
                                      : print_failures(&terminal, result, result->failures, MOST_LEAK_STACKS);
    print_failures(&terminal, result, result->over_limit, MOST_OVER_LIMIT_STACKS);
    for (guint i = 0; i < result->doubts->len; i++) {
        const struct mt_doubt *doubt = result->doubts->pdata[i];
        mt_terminal_add(&terminal, MT_YELLOW "ERROR" MT_PLAIN " " MT_BOLD "%s" MT_PLAIN ": %s",
                        doubt->subject, doubt->reason);
        mt_terminal_end(&terminal);
    }
    print_reachable(&terminal, result, config->whole_stacks ? UINT_MAX : MOST_REACHABLE_STACKS);
    bool asked_or_failed = config->reachable || mt_check_result_fails(result) || result->doubts->len;
    /* One process of many has no use for most suppressions, and its stderr is the program's own. */
    if (config->pid && !asked_or_failed)
        return whole;
    for (guint i = 0; i < result->notes->len; i++)
        fprintf(out, "%s\n", (const char *)result->notes->pdata[i]);
    if (result->judged_any)
        print_unused(&terminal, config->suppressions);
    if (asked_or_failed)
        print_footer(&terminal, result);
    /* The list has pushed the errors out of sight. The CMake package looks for this line too. */
    if (config->reachable && result->doubts->len)
        fputs("The leak check is incomplete: see ERROR above.\n", out);
    return whole;
}

/* verdict_text.c: a result as people read it. */
#include "check/result_output.h"

#include "base/text.h"
#include "report/text/terminal.h"

enum { MOST_LEAK_STACKS = 20, MOST_OVER_LIMIT_STACKS = 5, MOST_UNUSED = 20 };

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

char *mt_verdict_stacks(const struct mt_finding *finding, unsigned most)
{
    GString *text = g_string_new(NULL);
    struct mt_amount rest = {0};
    for (guint i = 0; i < finding->stacks->len; i++) {
        const struct mt_finding_stack *entry = finding->stacks->pdata[i];
        g_autofree char *amount = describe(entry->bytes, "", entry->blocks);
        if (i >= most)
            mt_amount_add(&rest, &(struct mt_amount){.bytes = entry->bytes, .blocks = entry->blocks});
        else if (finding->stacks->len > 1 || entry->indirect)
            g_string_append_printf(text, "  %s (%s%s)\n", entry->stack, amount,
                                   entry->indirect ? ", indirect" : "");
        else
            g_string_append_printf(text, "  %s\n", entry->stack);
    }
    if (finding->stacks->len > most) {
        g_autofree char *amount = describe(rest.bytes, "", rest.blocks);
        g_string_append_printf(text, "  and %u more (%s)\n", finding->stacks->len - most, amount);
    }
    return g_string_free(text, FALSE);
}

static void add_program(struct mt_terminal *terminal, const struct mt_check_result *result,
                        const struct mt_finding *finding)
{
    if (result->several_programs && !finding->is_program)
        mt_terminal_add(terminal, MT_DIM " (%s)" MT_PLAIN, finding->program);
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
        fputs(mt_terminal_keep(terminal, mt_verdict_stacks(finding, most)), terminal->out);
        whole &= finding->stacks->len <= most;
    }
    return whole;
}

static int compare_reachable(const void *left, const void *right)
{
    const struct mt_finding *a = *(struct mt_finding *const *)left, *b = *(struct mt_finding *const *)right;
    return (a->reachable_bytes < b->reachable_bytes) - (a->reachable_bytes > b->reachable_bytes);
}

static void print_reachable(struct mt_terminal *terminal, const struct mt_check_result *result)
{
    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    g_ptr_array_extend(tests, result->tests, NULL, NULL);
    g_ptr_array_sort(tests, compare_reachable);
    for (guint i = 0; i < tests->len; i++) {
        const struct mt_finding *test = tests->pdata[i];
        if (test->reachable_blocks == 0)
            continue;
        mt_terminal_add(terminal, "KEPT " MT_BOLD "%s" MT_PLAIN ": %s", test->name,
                        mt_terminal_keep(terminal, describe(test->reachable_bytes, " still reachable",
                                                            test->reachable_blocks)));
        add_program(terminal, result, test);
        mt_terminal_end(terminal);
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

bool mt_verdict_print(const struct mt_check_result *result, const struct mt_check_config *config, FILE *out)
{
    struct mt_report report = {0};
    mt_report_fit(&report, out);
    report.columns = 0; /* a cut line would lose the test's own frame */
    g_auto(mt_terminal) terminal = mt_terminal_open(&report, out);
    bool whole = print_failures(&terminal, result, result->tests, MOST_LEAK_STACKS);
    print_failures(&terminal, result, result->over_limit, MOST_OVER_LIMIT_STACKS);
    for (guint i = 0; i < result->doubts->len; i++) {
        const struct mt_doubt *doubt = result->doubts->pdata[i];
        mt_terminal_add(&terminal, MT_YELLOW "ERROR" MT_PLAIN " " MT_BOLD "%s" MT_PLAIN ": %s",
                        doubt->subject, doubt->reason);
        mt_terminal_end(&terminal);
    }
    if (config->reachable)
        print_reachable(&terminal, result);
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
    return whole;
}

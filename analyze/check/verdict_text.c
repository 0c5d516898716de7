/* verdict_text.c: a result as people read it. */
#include "check/result_output.h"

#include "base/text.h"
#include "report/text/terminal.h"

enum { MOST_LEAK_STACKS = 20, MOST_EXCESS_STACKS = 5, MOST_UNUSED = 20 };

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
    for (guint i = 0; i < finding->shares->len; i++) {
        const struct mt_share *share = finding->shares->pdata[i];
        g_autofree char *amount = describe(share->bytes, "", share->blocks);
        if (i >= most)
            mt_amount_add(&rest, &(struct mt_amount){.bytes = share->bytes, .blocks = share->blocks});
        else if (finding->shares->len > 1 || share->indirect)
            g_string_append_printf(text, "  %s (%s%s)\n", share->stack, amount,
                                   share->indirect ? ", indirect" : "");
        else
            g_string_append_printf(text, "  %s\n", share->stack);
    }
    if (finding->shares->len > most) {
        g_autofree char *amount = describe(rest.bytes, "", rest.blocks);
        g_string_append_printf(text, "  and %u more (%s)\n", finding->shares->len - most, amount);
    }
    return g_string_free(text, FALSE);
}

static void add_program(struct mt_page *page, const struct mt_judgement *judgement,
                        const struct mt_finding *finding)
{
    if (judgement->several_programs && !finding->is_program)
        mt_page_add(page, MT_DIM " (%s)" MT_PLAIN, finding->program);
}

static bool print_failures(struct mt_page *page, const struct mt_judgement *judgement,
                           const GPtrArray *findings, unsigned most)
{
    bool whole = true;
    for (guint i = 0; i < findings->len; i++) {
        const struct mt_finding *finding = findings->pdata[i];
        if (finding->blocks == 0)
            continue;
        mt_page_add(page, MT_RED "FAIL" MT_PLAIN " " MT_BOLD "%s" MT_PLAIN ": %s", finding->name,
                    mt_page_keep(page, mt_verdict_headline(finding)));
        add_program(page, judgement, finding);
        mt_page_end(page);
        fputs(mt_page_keep(page, mt_verdict_stacks(finding, most)), page->out);
        whole &= finding->shares->len <= most;
    }
    return whole;
}

static int compare_reachable(const void *left, const void *right)
{
    const struct mt_finding *a = *(struct mt_finding *const *)left, *b = *(struct mt_finding *const *)right;
    return (a->reachable_bytes < b->reachable_bytes) - (a->reachable_bytes > b->reachable_bytes);
}

static void print_reachable(struct mt_page *page, const struct mt_judgement *judgement)
{
    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    g_ptr_array_extend(tests, judgement->tests, NULL, NULL);
    g_ptr_array_sort(tests, compare_reachable);
    for (guint i = 0; i < tests->len; i++) {
        const struct mt_finding *test = tests->pdata[i];
        if (test->reachable_blocks == 0)
            continue;
        mt_page_add(
            page, "KEPT " MT_BOLD "%s" MT_PLAIN ": %s", test->name,
            mt_page_keep(page, describe(test->reachable_bytes, " still reachable", test->reachable_blocks)));
        add_program(page, judgement, test);
        mt_page_end(page);
    }
}

static void print_unused(struct mt_page *page, const GPtrArray *suppressions)
{
    unsigned count = 0;
    for (guint i = 0; i < suppressions->len; i++) {
        const struct mt_suppression *suppression = suppressions->pdata[i];
        if (suppression->used || ++count > MOST_UNUSED)
            continue;
        mt_page_add(page, "Unused suppression %s: %s%s", mt_page_safe(page, suppression->origin),
                    suppression->dialect == MT_DIALECT_LSAN ? "leak:" : "",
                    mt_page_safe(page, suppression->text));
        mt_page_end(page);
    }
    if (count > MOST_UNUSED)
        fprintf(page->out, "and %u more unused suppressions\n", count - MOST_UNUSED);
}

static void print_footer(struct mt_page *page, const struct mt_judgement *judgement)
{
    if (judgement->judged_any)
        mt_page_add(page, "Still reachable: %s.", mt_page_bytes(page, judgement->reachable_bytes));
    if (judgement->suppressed_blocks > 0)
        mt_page_add(
            page, " Suppressed: %s.",
            mt_page_keep(page, describe(judgement->suppressed_bytes, "", judgement->suppressed_blocks)));
    for (guint i = 0; i < judgement->not_judged->len; i++)
        mt_page_add(page, "%s%s",
                    i                       ? ", "
                    : judgement->judged_any ? " Not judged: "
                                            : "Not judged: ",
                    (const char *)judgement->not_judged->pdata[i]);
    if (page->line->len)
        mt_page_end(page);
}

bool mt_verdict_print(const struct mt_judgement *judgement, const struct mt_gate *gate, FILE *out)
{
    struct mt_report report = {0};
    mt_report_fit(&report, out);
    report.columns = 0; /* a cut line would lose the test's own frame */
    g_auto(mt_page) page = mt_page_open(&report, out);
    bool whole = print_failures(&page, judgement, judgement->tests, MOST_LEAK_STACKS);
    print_failures(&page, judgement, judgement->excesses, MOST_EXCESS_STACKS);
    for (guint i = 0; i < judgement->doubts->len; i++) {
        const struct mt_doubt *doubt = judgement->doubts->pdata[i];
        mt_page_add(&page, MT_YELLOW "ERROR" MT_PLAIN " " MT_BOLD "%s" MT_PLAIN ": %s", doubt->subject,
                    doubt->reason);
        mt_page_end(&page);
    }
    if (gate->reachable)
        print_reachable(&page, judgement);
    bool asked_or_failed = gate->reachable || mt_judgement_fails(judgement) || judgement->doubts->len;
    /* One process of many has no use for most suppressions, and its stderr is the program's own. */
    if (gate->pid && !asked_or_failed)
        return whole;
    for (guint i = 0; i < judgement->notes->len; i++)
        fprintf(out, "%s\n", (const char *)judgement->notes->pdata[i]);
    if (judgement->judged_any)
        print_unused(&page, gate->suppressions);
    if (asked_or_failed)
        print_footer(&page, judgement);
    return whole;
}

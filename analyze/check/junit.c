/* junit.c: a result as JUnit XML: a case for each test, each broken limit and each doubt. */

#include "check/result_output.h"

enum { MOST_STACKS = 100 };

struct suite {
    GString *cases;
    unsigned count, failures, errors;
};

/* `fault` is "failure", "error" or NULL. All text is printable, so it lacks only XML's escapes. */
static void add_case(struct suite *suite, const char *program, const char *name, const char *fault,
                     const char *message, const char *details)
{
    g_autofree char *start =
        g_markup_printf_escaped("    <testcase classname=\"%s\" name=\"%s\"", program, name);
    g_autofree char *end =
        fault ? g_markup_printf_escaped(">\n      <%s message=\"%s\">%s</%s>\n    </testcase>\n", fault,
                                        message, details, fault)
              : g_strdup("/>\n");
    g_string_append(g_string_append(suite->cases, start), end);
    suite->count++;
}

static void add_findings(struct suite *suite, const GPtrArray *findings)
{
    static const char *const suffixes[MT_METRIC_COUNT] = {
        [MT_METRIC_RETAINED] = " --max-retained", [MT_METRIC_PEAK] = " --max-peak"};
    for (guint i = 0; i < findings->len; i++) {
        const struct mt_finding *finding = findings->pdata[i];
        g_autofree char *name = g_strconcat(finding->name, suffixes[finding->metric], NULL);
        g_autofree char *headline = mt_verdict_headline(finding);
        g_autofree char *stacks = mt_verdict_stacks(finding, MOST_STACKS);
        add_case(suite, finding->program, name, finding->blocks > 0 ? "failure" : NULL, headline, stacks);
        suite->failures += finding->blocks > 0;
    }
}

static void add_error(struct suite *suite, const char *subject, const char *reason)
{
    add_case(suite, "memtrace", subject, "error", reason, reason);
    suite->errors++;
}

void mt_junit_write(const struct mt_check_result *result, const char *command_fault, FILE *out)
{
    g_autoptr(GString) cases = g_string_new(NULL);
    struct suite suite = {.cases = cases};
    if (result) {
        add_findings(&suite, result->tests);
        add_findings(&suite, result->over_limit);
    }
    for (guint i = 0; result && i < result->doubts->len; i++) {
        const struct mt_doubt *doubt = result->doubts->pdata[i];
        add_error(&suite, doubt->subject, doubt->reason);
    }
    if (command_fault)
        add_error(&suite, "command", command_fault);
    /* Valid in UTF-8, but not in XML. */
    g_string_replace(cases, "\xef\xbf\xbe", "\\ufffe", 0);
    g_string_replace(cases, "\xef\xbf\xbf", "\\uffff", 0);
    g_autofree char *counts = g_strdup_printf("name=\"memtrace\" tests=\"%u\" failures=\"%u\" errors=\"%u\"",
                                              suite.count, suite.failures, suite.errors);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s>\n%s  "
            "</testsuite>\n</testsuites>\n",
            counts, counts, cases->str);
}

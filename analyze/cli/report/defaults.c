/* defaults.c: the defaults that follow from other options, and the options that do not go together. */
#include "cli/report/request.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool writes(const struct mt_report_request *request, const char *name)
{
    return strcmp(request->format->name, name) == 0;
}

static int choose_format(struct mt_report_request *request, struct mt_error *err)
{
    bool has_view = request->report.view != MT_VIEW_SUMMARY;
    bool chosen = request->format || request->output || has_view || request->query.why;
    if (request->bundle && chosen)
        return mt_fail(err, -EINVAL,
                       "--bundle writes its own set of files: leave out -o, --format and views");
    request->wants_html = !chosen && !request->bundle && !request->embed_symbols;
    if (request->embed_symbols && !chosen && !request->bundle && !request->bases->len)
        return 0;
    if (g_strcmp0(request->output, "-") == 0)
        request->output = NULL;
    if (!request->format && request->output)
        request->format = mt_output_format_for_file(request->output);
    if (!request->format && request->output && !has_view && !request->query.why) {
        g_autofree char *endings = mt_output_format_endings();
        return mt_fail(err, -EINVAL, "the ending of '%s' names no format: add --format, or use %s",
                       request->output, endings);
    }
    if (!request->format)
        request->format = mt_output_format_named("text");
    return 0;
}

static int check_view(const struct mt_report_request *request, struct mt_error *err)
{
    const struct mt_report *report = &request->report;
    enum mt_view view = report->view;
    bool in_page = view == MT_VIEW_BUTTERFLY && writes(request, "html");
    if (view != MT_VIEW_SUMMARY && !writes(request, "text") && !in_page)
        return mt_fail(err, -EINVAL, "this view is text: leave out the view, or the format %s",
                       request->format->name);
    if (report->icicle && !writes(request, "svg") && !writes(request, "html") && view != MT_VIEW_TREE &&
        !request->wants_html && !request->bundle)
        return mt_fail(err, -EINVAL, "--icicle is for pictures and --tree: add -o icicle.svg");
    if (request->bases->len && (view == MT_VIEW_SOURCE || view == MT_VIEW_LINES))
        return mt_fail(err, -EINVAL, "--%s cannot take --base, since lines move between builds: use --%s",
                       view == MT_VIEW_SOURCE ? "source" : "lines",
                       view == MT_VIEW_SOURCE ? "butterfly" : "top");
    if (request->bases->len && (view == MT_VIEW_HISTOGRAM || view == MT_VIEW_TIMELINE))
        return mt_fail(err, -EINVAL, "--histogram and --timeline show one run: leave out --base");
    if (view == MT_VIEW_HISTOGRAM && request->metric_chosen && report->metric != MT_METRIC_ALLOCATED &&
        !(report->metric == MT_METRIC_CPU && report->histogram == MT_HISTOGRAM_CPU))
        return mt_fail(err, -EINVAL, "--histogram counts all allocated blocks: leave out --metric");
    return 0;
}

/* For --holders and --why. */
static int choose_holders(struct mt_report_request *request, struct mt_error *err)
{
    struct mt_report *report = &request->report;
    const char *why = request->query.why;
    if (request->metric_chosen && report->metric != MT_METRIC_HELD)
        return mt_fail(err, -EINVAL, "--%s shows the metric held: leave out --metric",
                       why ? "why" : "holders");
    if (why && writes(request, "html"))
        return mt_fail(err, -EINVAL, "the page does not take --why: use --metric held, and click on a stack");
    report->metric = MT_METRIC_HELD;
    request->metric_chosen = true;
    /* Every other format has the whole tree anyway. */
    if (request->wants_holders && !writes(request, "text"))
        report->view = MT_VIEW_SUMMARY;
    if (report->view == MT_VIEW_SUMMARY && writes(request, "text"))
        report->view = MT_VIEW_PATHS;
    return 0;
}

int mt_report_request_finish(struct mt_report_request *request, struct mt_error *err)
{
    struct mt_report *report = &request->report;
    if (!request->bases->len && (request->max_growth.text || report->forward))
        return mt_fail(err, -EINVAL, "--%s needs --base TRACE to compare with",
                       report->forward ? "forward" : "max-growth");
    if (report->sysroot && !g_file_test(report->sysroot, G_FILE_TEST_IS_DIR))
        return mt_fail(err, -EINVAL, "--sysroot %s: there is no such folder", report->sysroot);
    for (char **folder = (char **)request->debug_dirs->pdata; *folder; folder++)
        if (!g_file_test(*folder, G_FILE_TEST_IS_DIR))
            return mt_fail(err, -EINVAL, "--debug-dir %s: there is no such folder", *folder);
    int rc = choose_format(request, err);
    if (rc < 0 || !request->format)
        return rc;
    if (request->wants_holders || request->query.why)
        rc = choose_holders(request, err);
    if (rc == 0)
        rc = check_view(request, err);
    if (rc < 0)
        return rc;
    if (request->format->binary && !request->output && isatty(STDOUT_FILENO))
        return mt_fail(err, -EINVAL, "%s is a binary format: add -o FILE", request->format->name);
    if (report->view == MT_VIEW_HISTOGRAM)
        report->metric = report->histogram == MT_HISTOGRAM_CPU ? MT_METRIC_CPU : MT_METRIC_ALLOCATED;
    if (report->view == MT_VIEW_LINES && !request->sort_chosen)
        report->by_self = true;
    const struct mt_query *query = &request->query;
    report->chooses_moment = !request->metric_chosen && !query->at && !query->since && !query->until;
    if (!request->stacks_chosen)
        report->stacks = request->format->stacks;
    return 0;
}

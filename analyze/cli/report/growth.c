#include "cli/report/growth.h"

#include "report/wording.h"

#define LEFTOVER_SHARE 0.01 /* of the peak */

/* A program that frees its memory passes any limit on what it retains, whatever it used meanwhile. */
static bool is_vacuous(const struct mt_report_request *request, const struct mt_tally *total,
                       struct mt_error *verdict)
{
    const struct mt_report *report = &request->report;
    double peak_bytes = report->profile->heaps[report->profile->heap].totals[MT_METRIC_PEAK].bytes;
    bool is_retained = report->metric == MT_METRIC_RETAINED && peak_bytes > 0;
    const char *advice = is_retained ? "; try --metric peak" : "";
    if (mt_amount_is_empty(&total->now) && mt_amount_is_empty(&total->base))
        return mt_fail(verdict, true, "--max-growth compared nothing with nothing: %s is 0 in both runs%s",
                       mt_metric_names[report->metric], advice);
    if (is_retained && report->chooses_moment &&
        MAX(total->now.bytes, total->base.bytes) < LEFTOVER_SHARE * peak_bytes)
        return mt_fail(verdict, true,
                       "--max-growth compared only leftovers: under 1%% of the peak is retained%s", advice);
    return false;
}

enum mt_growth mt_growth_judge(const struct mt_report_request *request, struct mt_error *verdict)
{
    const struct mt_growth_limit *limit = &request->max_growth;
    const struct mt_report *report = &request->report;
    if (!limit->text || !report->base)
        return MT_GROWTH_ALLOWED;
    if (!report->profile->process_count || !report->base->process_count) {
        mt_fail(verdict, 0, "cannot judge --max-growth: no process was recorded in %s",
                report->profile->process_count ? "the base" : "the trace");
        return MT_GROWTH_UNKNOWN;
    }
    struct mt_tally total = mt_tally_total(report);
    double base = mt_tally_weight(report, &total.base), growth = mt_tally_value(report, &total);
    if (growth < 0.5 || (limit->percent ? 100 * growth <= limit->amount * base : growth <= limit->amount))
        return is_vacuous(request, &total, verdict) ? MT_GROWTH_DOUBTFUL : MT_GROWTH_ALLOWED;
    bool noise = mt_tally_is_noise(report, &total);
    g_autofree char *change = mt_wording_total(report, &total);
    mt_fail(verdict, 0, "%s grew by more than --max-growth %s: %s%s", mt_metric_names[report->metric],
            limit->text, change, noise ? "; record with mode=exact to be sure" : "");
    return noise ? MT_GROWTH_DOUBTFUL : MT_GROWTH_BROKEN;
}

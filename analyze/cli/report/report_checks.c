#include "cli/report_checks.h"

#include "report/describe.h"

#include <errno.h>

int mt_request_check_applies(const struct mt_request *request, const struct mt_profile *profile,
                             struct mt_error *err)
{
    const struct mt_report *report = &request->report;
    if (report->view == MT_VIEW_HISTOGRAM && report->histogram != MT_HISTOGRAM_SIZE && !profile->has_timing)
        return mt_fail(err, -EINVAL,
                       "--histogram %s needs timings, which this trace lacks: record with "
                       "MEMTRACE_OPTS=timing=1 or `memtrace run --timing`",
                       mt_histogram_names[report->histogram]);
    if (mt_describe_can_measure(profile, report->metric))
        return 0;
    if (report->metric == MT_METRIC_CPU)
        return mt_fail(err, -EINVAL,
                       "--metric cpu needs timings, which this trace lacks: record with "
                       "MEMTRACE_OPTS=timing=1 or `memtrace run --timing`");
    return mt_fail(err, -EINVAL,
                   "--metric leaked needs a leak scan, which this trace lacks: record with "
                   "MEMTRACE_OPTS=leaks=1 or `memtrace check`, and let the program exit");
}

enum mt_growth mt_request_judge_growth(const struct mt_request *request, struct mt_error *verdict)
{
    const struct mt_growth_limit *limit = &request->max_growth;
    const struct mt_report *report = &request->report;
    if (!limit->text)
        return MT_GROWTH_ALLOWED;
    if (!report->profile->process_count || !report->base->process_count) {
        mt_fail(verdict, 0, "cannot judge --max-growth: no process was recorded in %s",
                report->profile->process_count ? "the base" : "the trace");
        return MT_GROWTH_UNKNOWN;
    }
    struct mt_tally total = mt_tally_total(report);
    double base = mt_tally_weight(report, &total.base), growth = mt_tally_value(report, &total);
    if (growth < 0.5 || (limit->percent ? 100 * growth <= limit->amount * base : growth <= limit->amount))
        return MT_GROWTH_ALLOWED;
    bool noise = mt_tally_is_noise(report, &total);
    g_autofree char *change = mt_describe_total(report, &total);
    mt_fail(verdict, 0, "%s grew by more than --max-growth %s: %s%s", mt_metric_names[report->metric],
            limit->text, change, noise ? "; record with mode=exact to be sure" : "");
    return noise ? MT_GROWTH_NOISE : MT_GROWTH_BROKEN;
}

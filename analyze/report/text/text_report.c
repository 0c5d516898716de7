#include "report/text/text_report.h"
#include "report/places.h"
#include "report/suspects.h"

#include "report/text/summary.h"

void mt_ask_text(const struct mt_report *report, struct mt_query *query)
{
    /* A leak's test is named by frames far out. */
    if (report->view == MT_VIEW_SUMMARY && report->stacks == MT_STACKS_SIMPLIFIED &&
        report->metric != MT_METRIC_LEAKED)
        query->inner_functions = MT_PLACE_FRAMES;
    if (report->view == MT_VIEW_SUMMARY && report->metric == MT_METRIC_RETAINED && !report->base) {
        query->metrics |= 1 << MT_METRIC_PEAK | 1 << MT_METRIC_HELD | 1 << MT_METRIC_PINNED;
        query->all_heaps |= g_strcmp0(query->heap, MT_QUERY_ALL) != 0; /* for the advice about mappings */
        mt_suspects_ask(report, query);
    }
    if (report->view == MT_VIEW_HISTOGRAM) {
        query->histograms = true;
        query->metrics |= 1 << MT_METRIC_RETAINED;
    }
}

int mt_write_text(const struct mt_report *report, FILE *out, struct mt_error *err)
{
    static mt_view_fn *const views[] = {
        [MT_VIEW_TOP] = mt_view_top,
        [MT_VIEW_TREE] = mt_view_tree,
        [MT_VIEW_BUTTERFLY] = mt_view_butterfly,
        [MT_VIEW_SOURCE] = mt_view_source,
        [MT_VIEW_FILES] = mt_view_files,
        [MT_VIEW_LINES] = mt_view_lines,
        [MT_VIEW_HISTOGRAM] = mt_view_histogram,
        [MT_VIEW_TIMELINE] = mt_view_timeline,
        [MT_VIEW_PATHS] = mt_view_paths,
    };
    if (report->view == MT_VIEW_SUMMARY)
        return mt_write_summary(report, out, err);
    g_auto(mt_terminal) terminal = mt_terminal_open(report, out);
    return views[report->view](&terminal, err);
}

/* view_timeline.c: the heap and RSS over time, one row for each slice, with the marks between them. */
#include "report/text/text_report.h"

#include <math.h>

enum { ROWS_SHOWN = 20, COLUMN_WIDTH = 11, WIDEST_BAR = 50 };

/* Precise enough to tell rows apart, and in a form that --at takes. */
static const char *time_text(struct mt_page *page, uint64_t ns)
{
    uint64_t duration_ns = page->report->profile->duration_ns;
    if (duration_ns < 1000000000)
        return mt_page_keep(page,
                            g_strdup_printf("%.*fms", duration_ns < 50000000 ? 3 : 1, (double)ns / 1e6));
    return mt_page_keep(page, g_strdup_printf("%.*fs", duration_ns < 100000000000 ? 3 : 1, (double)ns / 1e9));
}

/* Returns the first mark that is still to come. */
static size_t print_marks(struct mt_page *page, size_t mark, uint64_t until_ns)
{
    const struct mt_profile *profile = page->report->profile;
    for (; mark < profile->mark_count && profile->marks[mark].time_ns <= until_ns; mark++) {
        mt_page_cell(page, COLUMN_WIDTH, time_text(page, profile->marks[mark].time_ns));
        mt_page_add(page, MT_YELLOW "  mark %s", mt_page_safe(page, profile->marks[mark].name));
        mt_page_end(page);
    }
    return mark;
}

static void print_row(struct mt_page *page, const struct mt_point *point, double most)
{
    unsigned columns = page->report->columns;
    int width = columns ? CLAMP((int)columns - 4 * COLUMN_WIDTH - 2, 0, WIDEST_BAR) : WIDEST_BAR;
    mt_page_cell(page, COLUMN_WIDTH, time_text(page, point->time_ns));
    mt_page_cell(page, COLUMN_WIDTH, mt_page_bytes(page, point->heap_bytes));
    mt_page_cell(page, COLUMN_WIDTH, mt_page_bytes(page, point->heap_max_bytes));
    mt_page_cell(page, COLUMN_WIDTH, point->rss_bytes > 0 ? mt_page_bytes(page, point->rss_bytes) : "-");
    mt_page_add(page, "  " MT_CYAN);
    for (int i = 0; most > 0 && i < lround(width * point->heap_max_bytes / most); i++)
        mt_page_add(page, "%s", i < lround(width * point->heap_bytes / most) ? "█" : "░");
    mt_page_end(page);
}

int mt_view_timeline(struct mt_page *page, G_GNUC_UNUSED struct mt_error *err)
{
    const struct mt_profile *profile = page->report->profile;
    double most = 0;
    for (size_t i = 0; i < profile->point_count; i++)
        most = fmax(most, profile->timeline[i].heap_max_bytes);
    mt_page_heading(page);
    mt_page_add(page, MT_BOLD "%*s%*s%*s%*s", COLUMN_WIDTH, "UP TO", COLUMN_WIDTH, "RETAINED", COLUMN_WIDTH,
                "HIGHEST", COLUMN_WIDTH, "RSS");
    mt_page_end(page);
    size_t rows = MIN(profile->point_count, page->report->limit ? page->report->limit : ROWS_SHOWN), mark = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t from = row * profile->point_count / rows, to = (row + 1) * profile->point_count / rows;
        struct mt_point point = profile->timeline[to - 1];
        for (size_t i = from; i < to; i++)
            point.heap_max_bytes = fmax(point.heap_max_bytes, profile->timeline[i].heap_max_bytes);
        mark = print_marks(page, mark, point.time_ns);
        print_row(page, &point, most);
    }
    print_marks(page, mark, UINT64_MAX);
    return 0;
}

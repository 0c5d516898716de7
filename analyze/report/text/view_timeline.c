/* view_timeline.c: the heap and RSS over time, one row for each slice, with the marks between them. */
#include "report/text/text_report.h"

#include <math.h>

enum { ROWS_SHOWN = 20, COLUMN_WIDTH = 11, WIDEST_BAR = 50 };

/* Precise enough to tell rows apart, and in a form that --at takes. */
static const char *time_text(struct mt_terminal *terminal, uint64_t ns)
{
    uint64_t duration_ns = terminal->report->profile->duration_ns;
    if (duration_ns < 1000000000)
        return mt_terminal_keep(terminal,
                                g_strdup_printf("%.*fms", duration_ns < 50000000 ? 3 : 1, (double)ns / 1e6));
    return mt_terminal_keep(terminal,
                            g_strdup_printf("%.*fs", duration_ns < 100000000000 ? 3 : 1, (double)ns / 1e9));
}

/* Returns the first mark that is still to come. */
static size_t print_marks(struct mt_terminal *terminal, size_t mark, uint64_t until_ns)
{
    const struct mt_profile *profile = terminal->report->profile;
    for (; mark < profile->mark_count && profile->marks[mark].time_ns <= until_ns; mark++) {
        mt_terminal_cell(terminal, COLUMN_WIDTH, time_text(terminal, profile->marks[mark].time_ns));
        mt_terminal_add(terminal, MT_YELLOW "  mark %s",
                        mt_terminal_safe(terminal, profile->marks[mark].name));
        mt_terminal_end(terminal);
    }
    return mark;
}

static void print_row(struct mt_terminal *terminal, const struct mt_point *point, double most)
{
    unsigned columns = terminal->report->columns;
    int width = columns ? CLAMP((int)columns - 4 * COLUMN_WIDTH - 2, 0, WIDEST_BAR) : WIDEST_BAR;
    mt_terminal_cell(terminal, COLUMN_WIDTH, time_text(terminal, point->time_ns));
    mt_terminal_cell(terminal, COLUMN_WIDTH, mt_terminal_bytes(terminal, point->heap_bytes));
    mt_terminal_cell(terminal, COLUMN_WIDTH, mt_terminal_bytes(terminal, point->heap_max_bytes));
    mt_terminal_cell(terminal, COLUMN_WIDTH,
                     point->rss_bytes > 0 ? mt_terminal_bytes(terminal, point->rss_bytes) : "-");
    mt_terminal_add(terminal, "  " MT_CYAN);
    for (int i = 0; most > 0 && i < lround(width * point->heap_max_bytes / most); i++)
        mt_terminal_add(terminal, "%s", i < lround(width * point->heap_bytes / most) ? "█" : "░");
    mt_terminal_end(terminal);
}

int mt_view_timeline(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    const struct mt_profile *profile = terminal->report->profile;
    double most = 0;
    for (size_t i = 0; i < profile->point_count; i++)
        most = fmax(most, profile->timeline[i].heap_max_bytes);
    mt_terminal_heading(terminal);
    mt_terminal_add(terminal, MT_BOLD "%*s%*s%*s%*s", COLUMN_WIDTH, "UP TO", COLUMN_WIDTH, "RETAINED",
                    COLUMN_WIDTH, "HIGHEST", COLUMN_WIDTH, "RSS");
    mt_terminal_end(terminal);
    size_t rows = MIN(profile->point_count, terminal->report->limit ? terminal->report->limit : ROWS_SHOWN),
           mark = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t from = row * profile->point_count / rows, to = (row + 1) * profile->point_count / rows;
        struct mt_point point = profile->timeline[to - 1];
        for (size_t i = from; i < to; i++)
            point.heap_max_bytes = fmax(point.heap_max_bytes, profile->timeline[i].heap_max_bytes);
        mark = print_marks(terminal, mark, point.time_ns);
        print_row(terminal, &point, most);
    }
    print_marks(terminal, mark, UINT64_MAX);
    return 0;
}

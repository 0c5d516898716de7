#include "cli/progress.h"

#include "report/text/terminal.h"

#include <stdlib.h>
#include <unistd.h>

enum { QUIET_US = 300000, REDRAW_US = 100000, WIDEST_BAR = 40, WORDS_WIDTH = 15 };

static void draw(double fraction, void *context)
{
    struct mt_progress *progress = context;
    if (fraction >= 1) {
        fputs(progress->drawn ? "\r\033[K" : "", stderr);
        progress->drawn = false;
        return;
    }
    int64_t now_us = g_get_monotonic_time();
    if (now_us < progress->next_us)
        return;
    progress->next_us = now_us + REDRAW_US;
    progress->drawn = true;
    g_autoptr(GString) bar = g_string_new(NULL);
    for (unsigned i = 0; i < progress->bar_width; i++)
        g_string_append(bar, i < fraction * progress->bar_width ? "█" : "░");
    fprintf(stderr, "\rReading %s %3.0f%%", bar->str, 100 * fraction);
}

void mt_progress_attach(struct mt_progress *progress, struct mt_query *query)
{
    if (!isatty(STDERR_FILENO) || g_strcmp0(getenv("TERM"), "dumb") == 0)
        return;
    struct mt_report terminal = {0};
    mt_report_fit(&terminal, stderr);
    *progress = (struct mt_progress){
        .next_us = g_get_monotonic_time() + QUIET_US,
        .bar_width = terminal.columns ? MIN(terminal.columns - WORDS_WIDTH, WIDEST_BAR) : WIDEST_BAR};
    query->progress = draw;
    query->progress_context = progress;
}

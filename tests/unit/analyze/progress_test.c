#include "random_run.h"
#include "reading.h"
#include "unit.h"

#include "cli/progress.h"

#include <pty.h>
#include <unistd.h>

/* What a read that is `fraction` done, and then ends, prints on a terminal 25 columns wide. */
static char *shown(double fraction, bool is_long)
{
    int screen = -1, terminal = -1, saved = dup(STDERR_FILENO);
    CU_ASSERT_FATAL(openpty(&screen, &terminal, NULL, NULL, &(struct winsize){.ws_col = 25}) == 0);
    dup2(terminal, STDERR_FILENO);
    g_setenv("TERM", "xterm", TRUE);
    g_unsetenv("COLUMNS");
    struct mt_progress progress = {0};
    struct mt_query query = {0};
    mt_progress_attach(&progress, &query);
    progress.next_us = is_long ? 0 : INT64_MAX;
    if (query.progress) {
        query.progress(fraction, query.progress_context);
        query.progress(1, query.progress_context);
    }
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(terminal);
    GString *text = g_string_new(NULL);
    for (char byte; read(screen, &byte, 1) == 1;)
        g_string_append_c(text, byte);
    close(screen);
    return g_string_free(text, FALSE);
}

static void a_long_read_shows_a_bar_and_wipes_it(void)
{
    g_autofree char *text = shown(0.5, true);
    CU_ASSERT(g_regex_match_simple("^\rReading (█+)(░+)  50%\r\033\\[K$", text, 0, 0));
}

static void a_short_read_shows_nothing(void)
{
    g_autofree char *text = shown(0.5, false);
    CU_ASSERT_STRING_EQUAL(text, "");
}

static void note_fraction(double fraction, void *fractions)
{
    g_array_append_val((GArray *)fractions, fraction);
}

static void progress_rises_to_one_also_over_two_passes(void)
{
    struct builder *builder = builder_new();
    builder->piece_bytes = 256;
    g_array_unref(random_run_add(builder, 1, 2000, false));
    struct reading reading;
    reading_open(&reading, builder_finish(builder)->data, builder->file->len);
    const char *times[] = {NULL, "peak"};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        g_autoptr(GArray) fractions = g_array_new(FALSE, FALSE, sizeof(double));
        struct mt_query query = {.at = times[i], .progress = note_fraction, .progress_context = fractions};
        CU_ASSERT_FATAL(reading_query(&reading, &query) && fractions->len > 10);
        const double *seen = (const double *)fractions->data, *last = seen + fractions->len - 1;
        for (const double *fraction = seen; fraction < last; fraction++)
            CU_ASSERT(fraction[0] <= fraction[1]);
        CU_ASSERT(seen[0] < 0.1 && last[-1] > 0.9 && last[0] == 1);
    }
    reading_close(&reading);
    builder_free(builder);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(a_long_read_shows_a_bar_and_wipes_it),
    UNIT_TEST(a_short_read_shows_nothing),
    UNIT_TEST(progress_rises_to_one_also_over_two_passes),
    CU_TEST_INFO_NULL,
};

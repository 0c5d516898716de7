/* summary_places.c: the summary's tables, of the largest places and of those that keep growing. */
#include "report/places.h"
#include "report/suspects.h"
#include "report/text/summary.h"
#include "report/wording.h"

enum { SUSPECTS_SHOWN = 3, SUSPECT_FIGURES_WIDTH = 31, RANGE_WIDTH = 22 };

static int by_size(const void *a, const void *b, void *report)
{
    return mt_tally_compare(report, &(*(struct mt_place *const *)a)->tally,
                            &(*(struct mt_place *const *)b)->tally);
}

static void keep_and_rank(struct mt_places *places)
{
    for (guint i = places->list->len; i-- > 0;)
        if (!mt_tally_shows(&((const struct mt_place *)places->list->pdata[i])->tally))
            g_ptr_array_remove_index_fast(places->list, i);
    g_ptr_array_sort_with_data(places->list, by_size, (void *)places->report);
}

static void add_figures(struct mt_terminal *terminal, const struct mt_tally *tally,
                        const struct mt_tally *total, bool has_ranges)
{
    mt_terminal_figures(terminal, tally, total);
    const char *range = mt_terminal_range(terminal, tally);
    if (has_ranges)
        mt_terminal_cell(terminal, RANGE_WIDTH, range ? range : "");
    mt_terminal_add(terminal, "  ");
}

/* Among all heaps, a mapping that was never touched could pass for the largest user of memory. */
static bool is_mostly_mapped(const struct mt_place *place)
{
    return place->mapped_bytes > place->tally.now.bytes / 2;
}

static void print_table(struct mt_terminal *terminal, struct mt_places *places, unsigned limit)
{
    const struct mt_report *report = terminal->report;
    const char *metric = mt_terminal_keep(terminal, g_ascii_strup(mt_metric_names[report->metric], -1));
    guint count = places->list->len;
    limit += count == limit + 1; /* the line for the rest may as well name it */
    struct mt_tally total = mt_tally_total(report), rest = {0};
    bool has_ranges = false;
    for (guint i = 0; i < count; i++) {
        const struct mt_place *place = places->list->pdata[i];
        if (i < limit)
            has_ranges |= mt_tally_is_rough(report, &place->tally);
        else
            mt_tally_add(&rest, &place->tally);
    }
    has_ranges |= mt_tally_is_rough(report, &rest);
    mt_terminal_add(terminal, MT_BOLD);
    mt_terminal_figure_heading(terminal, report->by_count ? "BLOCKS" : metric);
    mt_terminal_add(terminal, " %10s", report->by_count ? metric : "BLOCKS");
    if (has_ranges)
        mt_terminal_cell(terminal, RANGE_WIDTH, "RANGE");
    mt_terminal_add(terminal, "  WHERE");
    mt_terminal_end(terminal);
    for (guint i = 0; i < MIN(count, limit); i++) {
        const struct mt_place *place = places->list->pdata[i];
        add_figures(terminal, &place->tally, &total, has_ranges);
        if (is_mostly_mapped(place))
            mt_terminal_add(terminal, "(mapped) ");
        mt_terminal_add_place(terminal, places, place);
        mt_terminal_end(terminal);
    }
    if (count > limit) {
        add_figures(terminal, &rest, &total, has_ranges);
        mt_terminal_add(terminal, MT_DIM "%s other places", mt_terminal_count(terminal, count - limit));
        mt_terminal_end(terminal);
    }
}

char *mt_summary_places(FILE *out, const struct mt_report *report, unsigned limit, const char *caption)
{
    g_auto(mt_places) places = mt_places_new(report);
    const struct mt_profile *sides[] = {report->profile, report->base};
    for (size_t side = 0; side < 2 && sides[side]; side++) {
        for (size_t row = 0; row < sides[side]->row_count; row++) {
            const struct mt_amount *amount = mt_tally_row(sides[side], row, report->metric);
            struct mt_place *place = amount ? mt_places_find(&places, sides[side], row) : NULL;
            if (place)
                mt_amount_add(side ? &place->tally.base : &place->tally.now, amount);
            if (place && !side && sides[side]->rows[row].part == MT_HEAP_MMAP)
                place->mapped_bytes += amount->bytes;
        }
    }
    keep_and_rank(&places);
    if (!places.list->len)
        return NULL;
    g_auto(mt_terminal) terminal = mt_terminal_open(report, out);
    mt_terminal_end(&terminal);
    if (caption) {
        mt_terminal_add(&terminal, "%s:", caption);
        mt_terminal_wrap(&terminal);
    }
    print_table(&terminal, &places, limit);
    bool skips_first = places.list->len > 1 && is_mostly_mapped(places.list->pdata[0]);
    const struct mt_place *largest = places.list->pdata[skips_first];
    for (size_t i = 0; i < MT_PLACE_FRAMES && largest->frames[i]; i++)
        if (largest->frames[i]->function)
            return g_strdup(largest->frames[i]->label);
    return NULL;
}

void mt_summary_suspects(struct mt_terminal *terminal)
{
    g_auto(mt_places) places = mt_places_new(terminal->report);
    g_autoptr(GArray) suspects = mt_suspects_find(&places);
    if (!suspects->len)
        return;
    mt_terminal_end(terminal);
    mt_terminal_add(terminal, MT_BOLD "%18s %10s  SUSPECTS", "GROWTH", "RETAINED");
    mt_terminal_end(terminal);
    for (guint i = 0;
         i < MIN(suspects->len, terminal->report->limit ? terminal->report->limit : SUSPECTS_SHOWN); i++) {
        const struct mt_suspect *suspect = &g_array_index(suspects, struct mt_suspect, i);
        mt_terminal_add(terminal, MT_RED "%18s" MT_PLAIN " %10s  ",
                        mt_terminal_keep(terminal, mt_suspects_rate_text(suspect->bytes_per_minute)),
                        mt_terminal_bytes(terminal, suspect->bytes));
        mt_terminal_add_place(terminal, &places, suspect->place);
        mt_terminal_end(terminal);
        mt_summary_suspect_holders(terminal, &places, suspect->place, SUSPECT_FIGURES_WIDTH);
    }
}

/* summary_places.c: the summary's tables, of the largest places and of those that keep growing. */
#include "report/places.h"
#include "report/suspects.h"
#include "report/text/summary.h"
#include "report/wording.h"

enum { SUSPECTS_SHOWN = 3 };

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

static void add_figures(struct mt_page *page, const struct mt_tally *tally, const struct mt_tally *total)
{
    struct mt_report other = *page->report;
    other.by_count = !other.by_count;
    mt_page_figure(page, tally, total);
    mt_page_add(page, " ");
    mt_page_cell(page, 10, mt_page_keep(page, mt_describe_value(&other, mt_tally_value(&other, tally))));
    mt_page_add(page, "  ");
}

static void print_table(struct mt_page *page, struct mt_places *places, unsigned limit)
{
    const struct mt_report *report = page->report;
    const char *metric = mt_page_keep(page, g_ascii_strup(mt_metric_names[report->metric], -1));
    mt_page_add(page, MT_BOLD);
    mt_page_figure_heading(page, report->by_count ? "BLOCKS" : metric);
    mt_page_add(page, " %10s  WHERE", report->by_count ? metric : "BLOCKS");
    mt_page_end(page);
    struct mt_tally total = mt_tally_total(report), rest = {0};
    guint count = places->list->len;
    limit += count == limit + 1; /* the line for the rest may as well name it */
    for (guint i = 0; i < count; i++) {
        const struct mt_place *place = places->list->pdata[i];
        if (i >= limit) {
            mt_tally_add(&rest, &place->tally);
            continue;
        }
        add_figures(page, &place->tally, &total);
        mt_page_add_place(page, places, place);
        mt_page_end(page);
    }
    if (count > limit) {
        add_figures(page, &rest, &total);
        mt_page_add(page, MT_DIM "%s other places", mt_page_count(page, count - limit));
        mt_page_end(page);
    }
}

char *mt_summary_places(FILE *out, const struct mt_report *report, unsigned limit)
{
    g_auto(mt_places) places = mt_places_new(report);
    const struct mt_profile *sides[] = {report->profile, report->base};
    for (size_t side = 0; side < 2 && sides[side]; side++) {
        for (size_t row = 0; row < sides[side]->row_count; row++) {
            const struct mt_amount *amount = mt_tally_row(sides[side], row, report->metric);
            struct mt_place *place = amount ? mt_places_find(&places, sides[side], row) : NULL;
            if (place)
                mt_amount_add(side ? &place->tally.base : &place->tally.now, amount);
        }
    }
    keep_and_rank(&places);
    if (!places.list->len)
        return NULL;
    g_auto(mt_page) page = mt_page_open(report, out);
    mt_page_end(&page);
    print_table(&page, &places, limit);
    const struct mt_place *largest = places.list->pdata[0];
    for (size_t i = 0; i < MT_PLACE_FRAMES && largest->frames[i]; i++)
        if (largest->frames[i]->function)
            return g_strdup(largest->frames[i]->function);
    return NULL;
}

void mt_summary_suspects(struct mt_page *page)
{
    g_auto(mt_places) places = mt_places_new(page->report);
    g_autoptr(GArray) suspects = mt_suspects_find(&places);
    if (!suspects->len)
        return;
    mt_page_end(page);
    mt_page_add(page, MT_BOLD "%18s %10s  SUSPECTS", "GROWTH", "RETAINED");
    mt_page_end(page);
    for (guint i = 0; i < MIN(suspects->len, page->report->limit ? page->report->limit : SUSPECTS_SHOWN);
         i++) {
        const struct mt_suspect *suspect = &g_array_index(suspects, struct mt_suspect, i);
        mt_page_add(page, MT_RED "%18s" MT_PLAIN " %10s  ",
                    mt_page_keep(page, mt_suspects_rate_text(suspect->bytes_per_minute)),
                    mt_page_bytes(page, suspect->bytes));
        mt_page_add_place(page, &places, suspect->place);
        mt_page_end(page);
    }
}

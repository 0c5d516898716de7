/* summary_places.c: the summary's tables, of the largest places and of those that keep growing. */
#include "report/describe.h"
#include "report/places.h"
#include "report/summary.h"

#include <math.h>

enum { SUSPECTS_SHOWN = 3, SHORTEST_RUN_NS = 500000000 };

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
        mt_places_describe(places, place, page);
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

/* Grew in each of the last three quarters of the run, is not levelling off, and not by the luck of sampling.
 */
static bool keeps_growing(const struct mt_amount levels[MT_QUARTERS])
{
    double second = levels[1].bytes - levels[0].bytes, third = levels[2].bytes - levels[1].bytes;
    double last = levels[3].bytes - levels[2].bytes;
    return second > 0 && third > 0 && last > (second + third) / 6 &&
           third + last > 2 * sqrt(fabs(levels[3].variance - levels[1].variance));
}

static void gather_levels(struct mt_places *places, const size_t moments[MT_QUARTERS])
{
    const struct mt_profile *profile = places->report->profile;
    for (size_t i = 0; i < profile->cohort_count; i++) {
        const struct mt_cohort *cohort = &profile->cohorts[i];
        if (profile->rows[cohort->row].heap != profile->heap)
            continue;
        struct mt_place *place = mt_places_find(places, profile, cohort->row);
        for (size_t k = 0; k < MT_QUARTERS; k++)
            if (cohort->from <= moments[k] && moments[k] < cohort->died)
                mt_amount_add(&place->levels[k], &cohort->amount);
    }
    for (guint i = 0; i < places->list->len; i++) {
        struct mt_place *place = places->list->pdata[i];
        if (keeps_growing(place->levels))
            place->tally = (struct mt_tally){place->levels[3], place->levels[1]};
    }
    keep_and_rank(places);
}

void mt_summary_suspects(struct mt_page *page)
{
    const struct mt_profile *profile = page->report->profile;
    if (profile->moment_count < MT_QUARTERS || profile->duration_ns < SHORTEST_RUN_NS ||
        MIN(profile->at_ns, profile->until_ns) < profile->duration_ns || profile->since_ns)
        return;
    size_t moments[MT_QUARTERS] = {0};
    for (size_t k = 0; k < MT_QUARTERS; k++)
        while (moments[k] + 1 < profile->moment_count &&
               profile->moments[moments[k] + 1].time_ns <= profile->duration_ns * (k + 1) / MT_QUARTERS)
            moments[k]++;
    g_auto(mt_places) places = mt_places_new(page->report);
    gather_levels(&places, moments);
    if (!places.list->len)
        return;
    mt_page_end(page);
    mt_page_add(page, MT_BOLD "%18s %10s  SUSPECTS", "GROWTH", "RETAINED");
    mt_page_end(page);
    double minutes = (double)(profile->duration_ns - profile->moments[moments[1]].time_ns) / 60e9;
    for (guint i = 0; i < MIN(places.list->len, SUSPECTS_SHOWN); i++) {
        const struct mt_place *place = places.list->pdata[i];
        const char *rate = mt_page_bytes(page, (place->tally.now.bytes - place->tally.base.bytes) / minutes);
        mt_page_add(page, MT_RED "%18s" MT_PLAIN " %10s  ",
                    mt_page_keep(page, g_strconcat("+", rate, "/min", NULL)),
                    mt_page_bytes(page, place->tally.now.bytes));
        mt_places_describe(&places, place, page);
        mt_page_end(page);
    }
}

/* summary_places.c: the summary's table. Stacks that would read the same in it are one row. It looks only at
 * the inner end of each stack, so its cost does not follow the size of the call tree. */
#include "report/describe.h"
#include "report/labels.h"
#include "report/summary.h"

#include <string.h>

enum { FRAMES_SHOWN = 3, MOST_SKIPPED = 32 };

struct where {
    const struct mt_frame *frames[FRAMES_SHOWN]; /* innermost first; NULL beyond the stack's end */
    bool after_gap[FRAMES_SHOWN];
};

struct place {
    uint32_t key[FRAMES_SHOWN + 2]; /* names + 1, then the line, then the kind of leak */
    struct where where;
    struct mt_tally tally;
};

/* Callers with no name say nothing, so they are passed over if a named one is near. */
static struct where find_where(const struct mt_node *nodes, uint32_t at)
{
    struct where where = {0};
    for (size_t i = 0; i < FRAMES_SHOWN && at; i++, at = nodes[at].parent) {
        uint32_t named = at;
        for (unsigned n = 0; i > 0 && named && !nodes[named].frame->function && n < MOST_SKIPPED; n++)
            named = nodes[named].parent;
        if (named && named != at && nodes[named].frame->function) {
            where.after_gap[i] = true;
            at = named;
        }
        where.frames[i] = nodes[at].frame;
    }
    return where;
}

static guint hash_place(const void *item)
{
    const struct place *place = item;
    guint hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(place->key); i++)
        hash = hash * 1000003 + place->key[i];
    return hash;
}

static gboolean equal_places(const void *a, const void *b)
{
    const struct place *first = a, *second = b;
    return memcmp(first->key, second->key, sizeof first->key) == 0;
}

static void gather(const struct mt_report *report, bool is_base, struct mt_labels *names, GHashTable *known,
                   GPtrArray *places)
{
    const struct mt_profile *profile = is_base ? report->base : report->profile;
    for (size_t row = 0; profile && row < profile->row_count; row++) {
        const struct mt_amount *amount = mt_tally_row(profile, row, report->metric);
        if (!amount)
            continue;
        struct place wanted = {
            .where = find_where(profile->nodes[report->stacks], profile->rows[row].node[report->stacks])};
        for (size_t i = 0; i < FRAMES_SHOWN && wanted.where.frames[i]; i++)
            wanted.key[i] = mt_labels_id(names, wanted.where.frames[i]) + 1;
        if (!report->base && wanted.where.frames[0])
            wanted.key[FRAMES_SHOWN] = wanted.where.frames[0]->line;
        if (report->metric == MT_METRIC_LEAKED)
            wanted.key[FRAMES_SHOWN + 1] = profile->rows[row].leak_kind;
        struct place *place = g_hash_table_lookup(known, &wanted);
        if (!place) {
            place = g_memdup2(&wanted, sizeof wanted);
            g_hash_table_add(known, place);
            g_ptr_array_add(places, place);
        }
        mt_amount_add(is_base ? &place->tally.base : &place->tally.now, amount);
    }
}

static int by_size(const void *a, const void *b, void *report)
{
    return mt_tally_compare(report, &(*(struct place *const *)a)->tally, &(*(struct place *const *)b)->tally);
}

static void add_where(struct mt_page *page, struct mt_labels *names, const struct where *where)
{
    const struct mt_label *title = mt_labels_get(names, mt_labels_id(names, where->frames[0]));
    /* A comparison merges all the lines of a function, so it cannot name one. */
    mt_page_add(page, MT_BOLD "%s" MT_PLAIN MT_CYAN "%s" MT_PLAIN, title->text,
                page->report->base ? "" : mt_page_place(page, where->frames[0]));
    for (size_t i = 1; i < FRAMES_SHOWN && where->frames[i]; i++)
        mt_page_add(page, MT_DIM " < %s" MT_PLAIN "%s", where->after_gap[i] ? "… < " : "",
                    mt_labels_get(names, mt_labels_id(names, where->frames[i]))->text);
}

void mt_summary_add_where(struct mt_page *page, const struct mt_profile *profile, uint32_t node)
{
    struct mt_labels *names = mt_labels_new(page->report, MT_BY_FUNCTION);
    struct where where = find_where(profile->nodes[page->report->stacks], node);
    add_where(page, names, &where);
    mt_labels_free(names);
}

static void add_figures(struct mt_page *page, const struct mt_tally *tally, const struct mt_tally *total)
{
    struct mt_report other = *page->report;
    other.by_count = !other.by_count;
    mt_page_figure(page, tally, total);
    mt_page_add(page, " ");
    mt_page_cell(page, 11, mt_page_keep(page, mt_describe_value(&other, mt_tally_value(&other, tally))));
    mt_page_add(page, "  ");
}

static void print_table(struct mt_page *page, struct mt_labels *names, const GPtrArray *places,
                        unsigned limit)
{
    const struct mt_report *report = page->report;
    const char *metric = mt_page_keep(page, g_ascii_strup(mt_metric_names[report->metric], -1));
    mt_page_add(page, MT_BOLD);
    mt_page_figure_heading(page, report->by_count ? "BLOCKS" : metric);
    mt_page_add(page, " %11s  WHERE", report->by_count ? metric : "BLOCKS");
    mt_page_end(page);
    struct mt_tally total = mt_tally_total(report), rest = {0};
    for (guint i = 0; i < places->len; i++) {
        const struct place *place = places->pdata[i];
        if (i >= limit) {
            mt_tally_add(&rest, &place->tally);
            continue;
        }
        add_figures(page, &place->tally, &total);
        if (place->key[FRAMES_SHOWN + 1] == MT_LEAK_INDIRECT)
            mt_page_add(page, "(indirect) ");
        add_where(page, names, &place->where);
        mt_page_end(page);
    }
    if (places->len > limit) {
        add_figures(page, &rest, &total);
        mt_page_add(page, MT_DIM "%s other place%s", mt_page_count(page, places->len - limit),
                    places->len - limit == 1 ? "" : "s");
        mt_page_end(page);
    }
}

char *mt_summary_places(struct mt_page *page, const struct mt_report *report, unsigned limit)
{
    struct mt_labels *names = mt_labels_new(report, MT_BY_FUNCTION);
    g_autoptr(GHashTable) known = g_hash_table_new_full(hash_place, equal_places, g_free, NULL);
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    gather(report, false, names, known, places);
    gather(report, true, names, known, places);
    for (guint i = places->len; i-- > 0;)
        if (!mt_tally_shows(&((const struct place *)places->pdata[i])->tally))
            g_ptr_array_remove_index_fast(places, i);
    g_ptr_array_sort_with_data(places, by_size, (void *)report);

    char *function = NULL;
    if (places->len) {
        g_auto(mt_page) table = mt_page_open(report, page->out);
        mt_page_end(&table);
        print_table(&table, names, places, limit);
        const struct place *largest = places->pdata[0];
        for (size_t i = 0; i < FRAMES_SHOWN && !function && largest->where.frames[i]; i++)
            function = g_strdup(largest->where.frames[i]->function);
    }
    mt_labels_free(names);
    return function;
}

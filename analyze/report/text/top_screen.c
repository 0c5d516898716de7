/* top_screen.c: rows are grouped into the same places as in the summary. */
#include "report/text/top_screen.h"

#include "report/places.h"
#include "report/suspects.h"
#include "report/text/terminal.h"
#include "report/wording.h"

#include <string.h>

enum { FIXED_LINES = 8, LINES_ABOVE_STACK = 6 };

struct entry {
    const struct mt_place *place;
    struct mt_amount retained, growth;
    size_t largest_row;
};

struct view {
    struct mt_top_screen *screen;
    const struct mt_glance *glance;
    struct mt_places *places;
    struct mt_page *page;
    struct entry total;
    GPtrArray *largest, *growing; /* struct entry */
};

static const struct mt_amount *retained_by(const struct mt_glance *glance, size_t row)
{
    return &glance->profile.rows[row].amounts[MT_METRIC_RETAINED];
}

static void add_row(struct entry *entry, const struct mt_glance *glance, size_t row)
{
    if (retained_by(glance, row)->bytes > retained_by(glance, entry->largest_row)->bytes)
        entry->largest_row = row;
    mt_amount_add(&entry->retained, retained_by(glance, row));
    mt_amount_add(&entry->growth, &glance->growth[row]);
}

static int by_retained(const void *left, const void *right)
{
    const struct entry *const *a = left, *const *b = right;
    return ((*a)->retained.bytes < (*b)->retained.bytes) - ((*a)->retained.bytes > (*b)->retained.bytes);
}

static int by_growth(const void *left, const void *right)
{
    const struct entry *const *a = left, *const *b = right;
    return ((*a)->growth.bytes < (*b)->growth.bytes) - ((*a)->growth.bytes > (*b)->growth.bytes);
}

static bool has_changed(const struct view *view, const struct entry *entry)
{
    return view->glance->window_ns && mt_change_is_real(&entry->growth);
}

static void rank(struct view *view, GHashTable *entries)
{
    const struct mt_glance *glance = view->glance;
    for (size_t row = 0; row < glance->profile.row_count; row++) {
        struct mt_place *place = mt_places_find(view->places, &glance->profile, row);
        struct entry *entry = g_hash_table_lookup(entries, place);
        if (!entry) {
            entry = g_memdup2(&(struct entry){.place = place, .largest_row = row}, sizeof *entry);
            g_hash_table_insert(entries, place, entry);
        }
        add_row(entry, glance, row);
        add_row(&view->total, glance, row);
    }
    for (guint i = 0; i < view->places->list->len; i++) {
        struct entry *entry = g_hash_table_lookup(entries, view->places->list->pdata[i]);
        if (!mt_amount_is_empty(&entry->retained))
            g_ptr_array_add(view->largest, entry);
        if (has_changed(view, entry) && entry->growth.bytes > 0)
            g_ptr_array_add(view->growing, entry);
    }
    g_ptr_array_sort(view->largest, by_retained);
    g_ptr_array_sort(view->growing, by_growth);
}

static const char *rate_of(const struct view *view, const struct entry *entry)
{
    if (!has_changed(view, entry))
        return "";
    return mt_page_keep(view->page,
                        mt_suspects_rate_text(entry->growth.bytes * 60e9 / (double)view->glance->window_ns));
}

static void print_title(const struct view *view)
{
    const struct mt_glance *glance = view->glance;
    struct mt_page *page = view->page;
    const struct mt_watched_process *largest = glance->processes;
    for (size_t i = 1; i < glance->process_count; i++)
        largest =
            glance->processes[i].retained_bytes > largest->retained_bytes ? &glance->processes[i] : largest;
    if (glance->process_count)
        mt_page_add(page, MT_BOLD "%s" MT_PLAIN "  pid %d",
                    mt_page_keep(page, mt_describe_program(&(struct mt_process){
                                           .executable = largest->executable, .command = largest->command})),
                    largest->pid);
    if (glance->process_count > 1)
        mt_page_add(page, ", largest of %zu processes", glance->process_count);
    mt_page_add(page, "  %s  %s" MT_PLAIN, mt_page_time(page, glance->profile.duration_ns),
                glance->has_ended   ? MT_YELLOW "the run has ended"
                : glance->is_paused ? MT_YELLOW "recording is stopped"
                                    : "running");
    if (glance->lost_events)
        mt_page_add(page, MT_RED "  %s events lost", mt_page_count(page, (double)glance->lost_events));
    if (glance->damage)
        mt_page_add(page, MT_RED "  damaged: %s", glance->damage);
    mt_page_end(page);
}

static void print_totals(const struct view *view)
{
    const struct mt_glance *glance = view->glance;
    struct mt_page *page = view->page;
    const char *rate = rate_of(view, &view->total);
    mt_page_add(page, "Heap %s: %s" MT_BOLD "%s" MT_PLAIN " in %s blocks%s%s",
                mt_page_safe(page, glance->heap), glance->is_exact ? "" : "about ",
                mt_page_bytes(page, view->total.retained.bytes),
                mt_page_count(page, view->total.retained.blocks), *rate ? ", " : "", rate);
    double rss_bytes = 0;
    for (size_t i = 0; i < glance->process_count; i++)
        rss_bytes += glance->processes[i].rss_bytes;
    if (rss_bytes > 0)
        mt_page_add(page, "   RSS %s", mt_page_bytes(page, rss_bytes));
    mt_page_add(page, MT_DIM "   %s", glance->is_exact ? "exact" : "sampled");
    mt_page_end(page);
}

static void print_entry(const struct view *view, const struct entry *entry, bool has_cursor)
{
    struct mt_page *page = view->page;
    mt_page_add(page, "%s%10s %5s %s%14s" MT_PLAIN "  ", has_cursor ? MT_BOLD ">" : " ",
                mt_page_bytes(page, entry->retained.bytes),
                mt_page_keep(page, mt_describe_share(entry->retained.bytes, view->total.retained.bytes)),
                entry->growth.bytes > 0 ? MT_RED : MT_BLUE, rate_of(view, entry));
    mt_page_add_place(page, view->places, entry->place);
    mt_page_end(page);
}

static void print_heading(struct mt_page *page, const char *title)
{
    mt_page_end(page);
    mt_page_add(page, MT_BOLD "%11s %5s %14s  %s", "RETAINED", "SHARE", "GROWTH", title);
    mt_page_end(page);
}

/* Fills `lines` lines. `cursor` counts from this table's first row. */
static void print_rows(const struct view *view, const GPtrArray *entries, unsigned lines, int cursor,
                       const char *if_none)
{
    for (unsigned i = 0; i < lines; i++) {
        if (i < entries->len) {
            print_entry(view, entries->pdata[i], (int)i == cursor);
            continue;
        }
        mt_page_add(view->page, MT_DIM "%34s%s", "", i == 0 ? if_none : "");
        mt_page_end(view->page);
    }
}

static void print_tables(const struct view *view)
{
    struct mt_top_screen *screen = view->screen;
    struct mt_page *page = view->page;
    unsigned room = MAX(screen->lines, FIXED_LINES + 2) - FIXED_LINES, lower = room / 2, upper = room - lower;
    int upper_count = (int)MIN(view->largest->len, upper),
        count = upper_count + (int)MIN(view->growing->len, lower);
    int cursor = screen->cursor = MAX(MIN(screen->cursor, count - 1), 0);
    memset(screen->chosen, 0, sizeof screen->chosen);
    if (count) {
        const struct entry *entry =
            cursor < upper_count ? view->largest->pdata[cursor] : view->growing->pdata[cursor - upper_count];
        memcpy(screen->chosen, entry->place->frames, sizeof screen->chosen);
    }
    uint64_t window_ns = view->glance->window_ns;
    g_autofree char *title = g_strdup_printf("FASTEST GROWING, over %.0f s", (double)window_ns / 1e9);
    print_heading(page, "LARGEST");
    print_rows(view, view->largest, upper, cursor, "nothing is retained in this heap");
    print_heading(page, window_ns ? title : "FASTEST GROWING");
    print_rows(view, view->growing, lower, cursor - upper_count,
               window_ns                 ? "nothing has grown"
               : view->glance->has_ended ? "not measured"
                                         : "measuring…");
    mt_page_end(page);
    mt_page_add(page, MT_DIM "q quit   ↑↓ choose   Enter whole stack   Tab next heap");
    mt_page_end(page);
}

/* Frames last as long as the symbols do, and equal ones are the same pointer. */
static const struct entry *find_chosen(const struct view *view)
{
    for (guint i = 0; i < view->largest->len; i++) {
        const struct entry *entry = view->largest->pdata[i];
        if (memcmp(entry->place->frames, view->screen->chosen, sizeof view->screen->chosen) == 0)
            return entry;
    }
    return NULL;
}

static void print_stack(const struct view *view, const struct entry *entry)
{
    struct mt_page *page = view->page;
    const struct mt_profile *profile = &view->glance->profile;
    const struct mt_node *nodes = profile->nodes[MT_STACKS_SIMPLIFIED];
    print_heading(page, "WHERE");
    print_entry(view, entry, false);
    mt_page_add(page, MT_DIM "Its largest stack holds %s. Enter goes back.",
                mt_page_bytes(page, retained_by(view->glance, entry->largest_row)->bytes));
    mt_page_end(page);
    uint32_t at = profile->rows[entry->largest_row].node[MT_STACKS_SIMPLIFIED];
    for (unsigned line = LINES_ABOVE_STACK; at && line < view->screen->lines; line++, at = nodes[at].parent) {
        if (line + 1 == view->screen->lines && nodes[at].parent)
            mt_page_add(page, "  …");
        else
            mt_page_add(page, "  %s" MT_CYAN "%s", mt_page_safe(page, nodes[at].frame->label),
                        mt_page_place(page, nodes[at].frame));
        mt_page_end(page);
    }
}

void mt_top_screen_write(struct mt_top_screen *screen, const struct mt_glance *glance, FILE *out)
{
    struct mt_report report = {.profile = &glance->profile,
                               .stacks = MT_STACKS_SIMPLIFIED,
                               .columns = screen->columns,
                               .colour = true};
    g_auto(mt_places) places = mt_places_new(&report);
    g_auto(mt_page) page = mt_page_open(&report, out);
    g_autoptr(GHashTable) entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) largest = g_ptr_array_new();
    g_autoptr(GPtrArray) growing = g_ptr_array_new();
    struct view view = {screen, glance, &places, &page, .largest = largest, .growing = growing};
    rank(&view, entries);
    print_title(&view);
    print_totals(&view);
    const struct entry *chosen = screen->shows_stack ? find_chosen(&view) : NULL;
    screen->shows_stack = chosen != NULL;
    if (chosen)
        print_stack(&view, chosen);
    else
        print_tables(&view);
}

/* summary.c: the default view, one screen about a whole run. */
#include "report/text/summary.h"

#include "report/wording.h"

#include <signal.h>
#include <string.h>

enum { PLACES_SHOWN = 5, LARGE_PEAK_BYTES = 16 << 10, BUILD_ID_DIGITS = 8 };

static void add_ending(struct mt_page *page, const struct mt_process *process)
{
    const char *ending = mt_page_keep(page, mt_describe_ending(process));
    if (process->signal || process->ending == MT_ENDING_UNKNOWN)
        mt_page_add(page, MT_YELLOW "%s" MT_PLAIN, ending);
    else
        mt_page_add(page, "%s", ending);
}

/* Process images that ended in this way, apart from one. */
static size_t count_ended(const struct mt_profile *profile, enum mt_ending ending,
                          const struct mt_process *except)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->process_count; i++)
        count += profile->processes[i].ending == ending && &profile->processes[i] != except;
    return count;
}

/* The title speaks for one process, and must not hide that another was killed. */
static void add_others(struct mt_page *page, const struct mt_process *process)
{
    const struct mt_profile *profile = page->report->profile;
    size_t others = profile->process_count - 1 - count_ended(profile, MT_ENDING_EXEC, process);
    size_t killed = count_ended(profile, MT_ENDING_UNKNOWN, process);
    size_t running = count_ended(profile, MT_ENDING_RUNNING, process);
    if (!others)
        return;
    mt_page_add(page, "%zu smaller process%s", others, others == 1 ? "" : "es");
    if (killed)
        mt_page_add(page, ", " MT_YELLOW "%zu killed or crashed" MT_PLAIN, killed);
    if (running)
        mt_page_add(page, ", %zu still running", running);
    mt_page_add(page, "; ");
}

static void print_title(struct mt_page *page)
{
    const struct mt_profile *profile = page->report->profile;
    const struct mt_process *process = mt_describe_main_process(profile);
    if (process) {
        mt_page_add(page, MT_BOLD "%s" MT_PLAIN "  pid %d", mt_page_keep(page, mt_describe_program(process)),
                    process->pid);
        mt_page_add(page, "  %s  ", mt_page_time(page, profile->duration_ns));
        add_ending(page, process);
        mt_page_add(page, "; ");
        add_others(page, process);
    }
    mt_page_add(page, "trace %s, %s event%s lost",
                profile->complete  ? "complete"
                : profile->damaged ? MT_RED "damaged"
                                   : MT_RED "incomplete",
                mt_page_count(page, (double)profile->lost_events), profile->lost_events == 1 ? "" : "s");
    mt_page_wrap(page);
    if (!process || !process->meta || !*process->meta)
        return;
    for (const char *const *pair = process->meta; *pair; pair += 2)
        mt_page_add(page, MT_DIM "%s=" MT_PLAIN "%s   ", mt_page_safe(page, pair[0]),
                    mt_page_safe(page, pair[1]));
    mt_page_wrap(page);
}

static struct mt_report with_metric(const struct mt_report *report, enum mt_metric metric)
{
    struct mt_report other = *report;
    other.metric = metric;
    return other;
}

static double bytes_of(const struct mt_report *report, enum mt_metric metric)
{
    return report->profile->heaps[report->profile->heap].totals[metric].bytes;
}

static void print_totals(struct mt_page *page)
{
    const struct mt_report *report = page->report;
    const struct mt_profile *profile = report->profile;
    struct mt_tally total = mt_tally_total(report);
    const char *subject = mt_page_keep(page, mt_describe_subject(report));
    bool usual = strcmp(subject, "Retained at the end") == 0;
    mt_page_add(page, "%s%s " MT_BOLD "%s" MT_PLAIN, usual ? "Retained" : subject,
                strchr(subject, ' ') && !usual ? ":" : "",
                mt_page_keep(page, mt_describe_total(report, &total)));
    if (report->base) {
        mt_page_wrap(page);
        return;
    }
    if (report->metric != MT_METRIC_RETAINED)
        mt_page_add(page, "    Retained %s", mt_page_bytes(page, bytes_of(report, MT_METRIC_RETAINED)));
    if (report->metric != MT_METRIC_PEAK) {
        mt_page_add(page, "    Peak %s", mt_page_bytes(page, bytes_of(report, MT_METRIC_PEAK)));
        if (profile->process_count == 1)
            mt_page_add(page, " at %s", mt_page_time(page, profile->heaps[profile->heap].peak_ns));
    }
    if (report->metric != MT_METRIC_ALLOCATED)
        mt_page_add(page, "    Allocated %s", mt_page_bytes(page, bytes_of(report, MT_METRIC_ALLOCATED)));
    mt_page_wrap(page);
}

static void print_notes(struct mt_page *page)
{
    const struct mt_report *report = page->report;
    struct mt_report peak = report->base ? *report : with_metric(report, MT_METRIC_PEAK);
    g_auto(GStrv) caveats = mt_describe_caveats(&peak);
    g_autofree char *joined = g_strjoinv(" ", caveats);
    g_autofree char *sampling = mt_describe_sampling(
        report, report->profile->heaps[report->profile->heap].totals[MT_METRIC_ALLOCATED].samples);
    mt_page_add(page, MT_DIM "Figures are %s. %s", mt_tally_is_exact(report) ? "exact" : sampling, joined);
    mt_page_wrap(page);
    mt_summary_rss_advice(page);
}

static void print_next(struct mt_page *page, const char *function, bool at_peak)
{
    const struct mt_report *report = page->report;
    const struct mt_profile *profile = report->profile;
    mt_page_add(page, "Next: %s",
                report->metric == MT_METRIC_RETAINED && profile->at_ns == profile->duration_ns ? "--at peak"
                                                                                               : "--top");
    if (!at_peak && !profile->since_ns && profile->duration_ns >= 200000000)
        mt_page_add(page, " | --since %.1fs", (double)profile->duration_ns / 2e9);
    /* Offered for pasting into a shell, so only if it is short and plain. */
    if (function && g_regex_match_simple("^[A-Za-z_][\\w:.]{0,50}\\z", function, G_REGEX_RAW, 0))
        mt_page_add(page, " | %s--butterfly %s", at_peak ? "--at peak " : "", function);
    mt_page_add(page, " | %s", report->base ? "--tree | -o diff.svg" : "--base old.bin");
    mt_page_wrap(page);
}

/* From each stripped module to its number of frames with no name. */
static GHashTable *count_unnamed(const struct mt_report *report)
{
    const struct mt_profile *profile = report->profile;
    const struct mt_node *nodes = profile->nodes[report->stacks];
    GHashTable *counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree bool *visited = g_new0(bool, profile->node_count[report->stacks] + 1);
    for (size_t row = 0; row < profile->row_count; row++) {
        uint32_t at =
            mt_tally_row(profile, row, report->metric) ? profile->rows[row].node[report->stacks] : 0;
        for (; at && !visited[at]; at = nodes[at].parent) {
            visited[at] = true;
            const struct mt_frame *frame = nodes[at].frame;
            if (frame->function || !frame->module || frame->module->state != MT_MODULE_STRIPPED ||
                !g_hash_table_add(seen, (void *)frame))
                continue;
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, frame->module));
            g_hash_table_insert(counts, (void *)frame->module, GUINT_TO_POINTER(count + 1));
        }
    }
    return counts;
}

/* Says which stripped modules keep the frames of `report` from having names, if any do. */
static void print_unnamed(struct mt_page *page, const struct mt_report *report)
{
    g_autoptr(GHashTable) counts = count_unnamed(report);
    const struct mt_module *worst = NULL;
    guint most = 0, total = 0;
    for (size_t i = 0; i < report->profile->mapping_count; i++) {
        const struct mt_module *module = report->profile->mappings[i].module;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, module));
        g_hash_table_remove(counts, module);
        total += count;
        worst = count > most ? module : worst;
        most = MAX(most, count);
    }
    if (!worst)
        return;
    mt_page_add(page, "%s %s no name: ", mt_page_count(page, total),
                total == 1 ? "frame has" : "frames have");
    if (most < total)
        mt_page_add(page, "for %s of them, ", mt_page_count(page, most));
    mt_page_add(page, "%s is stripped", mt_page_safe(page, worst->name));
    if (*worst->identity.build_id)
        mt_page_add(page, " (build-id %.*s…)", BUILD_ID_DIGITS, worst->identity.build_id);
    mt_page_add(page, "; install its debug symbols.");
    mt_page_wrap(page);
}

/* Little is left at the end, and the peak was large. */
static bool peak_tells_more(const struct mt_report *report)
{
    double peak = bytes_of(report, MT_METRIC_PEAK), retained = bytes_of(report, MT_METRIC_RETAINED);
    return !report->base && report->metric == MT_METRIC_RETAINED && retained < peak / 4 &&
           (retained == 0 || peak >= LARGE_PEAK_BYTES);
}

/* A moment that the user chose comes before a second table about the peak. */
static bool is_about_peak(const struct mt_report *report)
{
    const struct mt_profile *profile = report->profile;
    if (report->metric == MT_METRIC_PEAK)
        return true;
    return profile->at_peak || (profile->at_ns == profile->duration_ns && peak_tells_more(report));
}

/* Prints the tables and what must be said about them. */
static void print_body(struct mt_page *page)
{
    const struct mt_report *report = page->report;
    unsigned limit = report->limit ? report->limit : PLACES_SHOWN;
    g_autofree char *function = mt_summary_places(page->out, report, limit);
    struct mt_report last = *report;
    if (peak_tells_more(report)) {
        last.metric = MT_METRIC_PEAK;
        g_free(function);
        function = mt_summary_places(page->out, &last, limit);
    }
    mt_summary_suspects(page);
    mt_page_end(page);
    print_notes(page);
    print_unnamed(page, &last);
    print_next(page, function, last.metric != report->metric);
}

int mt_write_summary(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_auto(mt_page) page = mt_page_open(report, out);
    print_title(&page);
    const char *emptiness = mt_describe_emptiness(report->profile);
    if (emptiness && !report->base) {
        mt_page_add(&page, MT_YELLOW "%s", emptiness);
        mt_page_wrap(&page);
        mt_summary_rss(&page, false);
        mt_summary_rss_advice(&page);
        return 0;
    }
    print_totals(&page);
    mt_summary_rss(&page, is_about_peak(report));
    mt_summary_curve(&page);
    print_body(&page);
    return 0;
}

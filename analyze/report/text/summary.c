/* summary.c: the default view, one screen about a whole run. */
#include "report/text/summary.h"

#include "base/text.h"
#include "report/lead.h"
#include "report/wording.h"

#include <signal.h>
#include <string.h>

enum { PLACES_SHOWN = 5, SECOND_PLACES_SHOWN = 3, WRAPPERS_SHOWN = 3, BUILD_ID_DIGITS = 8 };

static void add_ending(struct mt_terminal *terminal, const struct mt_process *process)
{
    const char *ending = mt_terminal_keep(terminal, mt_wording_ending(process));
    if (process->signal || process->ending == MT_ENDING_UNKNOWN)
        mt_terminal_add(terminal, MT_YELLOW "%s" MT_PLAIN, ending);
    else
        mt_terminal_add(terminal, "%s", ending);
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

/* The title describes one process, and must not hide that another was killed. */
static void add_others(struct mt_terminal *terminal, const struct mt_process *process)
{
    const struct mt_profile *profile = terminal->report->profile;
    size_t others = profile->process_count - 1 - count_ended(profile, MT_ENDING_EXEC, process);
    size_t killed = count_ended(profile, MT_ENDING_UNKNOWN, process);
    size_t running = count_ended(profile, MT_ENDING_RUNNING, process);
    for (const struct mt_process *group = profile->processes;
         group < profile->processes + profile->process_count; group++) {
        if (group->ending == MT_ENDING_MERGED && group != process)
            others += group->merged.images - group->merged.replaced - 1;
        killed += group->merged.killed;
    }
    if (!others)
        return;
    mt_terminal_add(terminal, "%zu %s process%s", others,
                    count_ended(profile, MT_ENDING_MERGED, NULL) ? "other" : "smaller",
                    others == 1 ? "" : "es");
    if (killed)
        mt_terminal_add(terminal, ", " MT_YELLOW "%zu killed or crashed" MT_PLAIN, killed);
    if (running)
        mt_terminal_add(terminal, ", %zu still running", running);
    mt_terminal_add(terminal, "; ");
}

/* Nor that the command failed, which is the last image of the first process. */
static void add_failed_command(struct mt_terminal *terminal, const struct mt_process *shown)
{
    const struct mt_profile *profile = terminal->report->profile;
    const struct mt_process *command = profile->processes;
    for (size_t i = 1; i < profile->process_count && command->ending == MT_ENDING_EXEC; i++)
        command = profile->processes[i].pid == command->pid ? &profile->processes[i] : command;
    if (command == shown || profile->processes[0].number != 0 ||
        !(command->signal || (command->ending == MT_ENDING_EXIT && command->exit_status)))
        return;
    mt_terminal_add(terminal, MT_YELLOW "%s: %s" MT_PLAIN "; ",
                    mt_terminal_keep(terminal, mt_wording_program(command)),
                    mt_terminal_keep(terminal, mt_wording_ending(command)));
}

static void print_title(struct mt_terminal *terminal)
{
    const struct mt_profile *profile = terminal->report->profile;
    const struct mt_process *process = mt_wording_main_process(profile);
    if (process) {
        mt_terminal_add(terminal, MT_BOLD "%s" MT_PLAIN,
                        mt_terminal_keep(terminal, mt_wording_program(process)));
        if (process->ending != MT_ENDING_MERGED)
            mt_terminal_add(terminal, "  pid %d", process->pid);
        mt_terminal_add(terminal, "  %s  ", mt_terminal_time(terminal, profile->duration_ns));
        add_ending(terminal, process);
        mt_terminal_add(terminal, "; ");
        add_failed_command(terminal, process);
        add_others(terminal, process);
    }
    mt_terminal_add(terminal, "trace %s, %s event%s lost",
                    profile->complete  ? "complete"
                    : profile->damaged ? MT_RED "damaged"
                                       : MT_RED "incomplete",
                    mt_terminal_count(terminal, (double)profile->lost_events),
                    profile->lost_events == 1 ? "" : "s");
    mt_terminal_wrap(terminal);
    if (!process || !process->meta || !*process->meta)
        return;
    for (const char *const *pair = process->meta; *pair; pair += 2)
        mt_terminal_add(terminal, MT_DIM "%s=" MT_PLAIN "%s   ", mt_terminal_safe(terminal, pair[0]),
                        mt_terminal_safe(terminal, pair[1]));
    mt_terminal_wrap(terminal);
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

static const char *total_text(struct mt_terminal *terminal, enum mt_metric metric)
{
    const struct mt_report *report = terminal->report;
    const struct mt_profile *profile = report->profile;
    struct mt_report other = with_metric(report, metric);
    struct mt_tally total = {.now = profile->heaps[profile->heap].totals[metric]};
    if (report->metric == MT_METRIC_CPU || !mt_tally_is_rough(&other, &total))
        return mt_terminal_bytes(terminal, total.now.bytes);
    return mt_terminal_keep(terminal, mt_wording_range(&other, &total));
}

static void print_totals(struct mt_terminal *terminal)
{
    const struct mt_report *report = terminal->report;
    const struct mt_profile *profile = report->profile;
    struct mt_tally total = mt_tally_total(report);
    const char *subject = mt_terminal_keep(terminal, mt_wording_subject(report));
    bool is_all = profile->heaps[profile->heap].number == MT_HEAP_ALL; /* which the next line says */
    bool usual = strcmp(subject, is_all ? "Retained at the end, heap all" : "Retained at the end") == 0;
    mt_terminal_add(terminal, "%s%s " MT_BOLD "%s" MT_PLAIN, usual ? "Retained" : subject,
                    strchr(subject, ' ') && !usual ? ":" : "",
                    mt_terminal_keep(terminal, mt_wording_total(report, &total)));
    if (report->base) {
        mt_terminal_wrap(terminal);
        return;
    }
    if (report->metric != MT_METRIC_RETAINED)
        mt_terminal_add(terminal, "    Retained %s", total_text(terminal, MT_METRIC_RETAINED));
    if (report->metric != MT_METRIC_PEAK) {
        mt_terminal_add(terminal, "    Peak %s", total_text(terminal, MT_METRIC_PEAK));
        if (profile->process_count == 1 && profile->processes[0].ending != MT_ENDING_MERGED)
            mt_terminal_add(terminal, " at %s",
                            mt_terminal_time(terminal, profile->heaps[profile->heap].peak_ns));
    }
    if (report->metric != MT_METRIC_ALLOCATED)
        mt_terminal_add(terminal, "    Allocated %s", total_text(terminal, MT_METRIC_ALLOCATED));
    mt_terminal_wrap(terminal);
}

/* They were found by a rule of thumb, so the reader must be able to tell. */
static void print_found_wrappers(struct mt_terminal *terminal)
{
    const struct mt_profile *profile = terminal->report->profile;
    size_t count = profile->found_wrapper_count;
    if (!count || terminal->report->stacks == MT_STACKS_RAW)
        return;
    mt_terminal_add(terminal, MT_DIM "Taken for wrappers of malloc, and charged to their callers: ");
    for (size_t i = 0; i < MIN(count, WRAPPERS_SHOWN); i++)
        mt_terminal_add(terminal, "%s%s", i ? ", " : "",
                        mt_terminal_safe(terminal, profile->found_wrappers[i]));
    if (count > WRAPPERS_SHOWN)
        mt_terminal_add(terminal, " and %zu more", count - WRAPPERS_SHOWN);
    mt_terminal_add(terminal, "; --stacks raw shows them.");
    mt_terminal_wrap(terminal);
}

static void print_notes(struct mt_terminal *terminal)
{
    const struct mt_report *report = terminal->report;
    struct mt_report peak = report->base ? *report : with_metric(report, MT_METRIC_PEAK);
    g_auto(GStrv) caveats = mt_wording_caveats(&peak);
    g_autofree char *joined = g_strjoinv(" ", caveats);
    g_autofree char *sampling = mt_wording_sampling(
        report, report->profile->heaps[report->profile->heap].totals[MT_METRIC_ALLOCATED].samples);
    mt_terminal_add(terminal, MT_DIM "Figures are %s. %s", mt_tally_is_exact(report) ? "exact" : sampling,
                    joined);
    mt_terminal_wrap(terminal);
    mt_summary_blind_spot(terminal);
    mt_summary_rss_advice(terminal);
    mt_summary_pages_advice(terminal);
    print_found_wrappers(terminal);
}

static void print_next(struct mt_terminal *terminal, const char *function, bool at_peak)
{
    const struct mt_report *report = terminal->report;
    const struct mt_profile *profile = report->profile;
    bool has_holders = profile->snapshot_metrics >> MT_METRIC_HELD & 1;
    mt_terminal_add(terminal, "Next: %s%s", has_holders ? "--holders | " : "",
                    at_peak ? "--at end"
                    : report->metric == MT_METRIC_RETAINED && profile->at_ns == profile->duration_ns
                        ? "--at peak"
                        : "--top");
    if (!at_peak && !profile->since_ns && profile->duration_ns >= 200000000)
        mt_terminal_add(terminal, " | --since %.1fs", (double)profile->duration_ns / 2e9);
    /* Offered for pasting into a shell, so only if it is short and plain. */
    if (function && g_regex_match_simple("^[A-Za-z_][\\w:.]{0,50}\\z", function, G_REGEX_RAW, 0))
        mt_terminal_add(terminal, " | %s %s",
                        has_holders ? "--why"
                        : at_peak   ? "--at peak --butterfly"
                                    : "--butterfly",
                        function);
    mt_terminal_add(terminal, " | %s", report->base ? "--tree | -o diff.svg" : "--base old.bin");
    mt_terminal_wrap(terminal);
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
static void print_unnamed(struct mt_terminal *terminal, const struct mt_report *report)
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
    mt_terminal_add(terminal, "%s %s no name: ", mt_terminal_count(terminal, total),
                    total == 1 ? "frame has" : "frames have");
    if (most < total)
        mt_terminal_add(terminal, "for %s of them, ", mt_terminal_count(terminal, most));
    mt_terminal_add(terminal, "%s is stripped", mt_terminal_safe(terminal, worst->name));
    if (*worst->identity.build_id)
        mt_terminal_add(terminal, " (build-id %.*s…)", BUILD_ID_DIGITS, worst->identity.build_id);
    mt_terminal_add(terminal, "; install its debug symbols.");
    mt_terminal_wrap(terminal);
}

/* Says which moment a table of held memory is about. NULL for the other tables. */
static char *caption_of(const struct mt_report *report, bool explains)
{
    const struct mt_profile *profile = report->profile;
    const struct mt_process *process = mt_wording_main_process(profile);
    if (report->base || report->metric > MT_METRIC_PEAK || !process)
        return NULL;
    if (report->metric == MT_METRIC_PEAK && explains) {
        double peak = bytes_of(report, MT_METRIC_PEAK);
        double left = bytes_of(report, MT_METRIC_RETAINED);
        g_autofree char *freed =
            left > 0 && left < peak / 200 ? g_strdup("nearly all") : mt_wording_share(peak - left, peak);
        return g_strdup_printf("At the peak, of which %s was gone by the end", freed);
    }
    if (report->metric == MT_METRIC_PEAK || profile->at_peak)
        return g_strdup("At the peak");
    bool is_running = count_ended(profile, MT_ENDING_RUNNING, NULL);
    if (mt_wording_sums_ends(profile))
        return g_strdup("At each process's own end");
    if (profile->at_ns >= profile->duration_ns)
        return g_strdup(is_running ? "Now" : "At the end");
    g_autofree char *time = mt_text_duration((double)profile->at_ns);
    return g_strconcat("At ", time, NULL);
}

static char *print_places(struct mt_terminal *terminal, enum mt_metric metric, unsigned usual_limit,
                          bool explains)
{
    struct mt_report report = with_metric(terminal->report, metric);
    g_autofree char *caption = caption_of(&report, explains);
    return mt_summary_places(terminal->out, &report, report.limit ? report.limit : usual_limit, caption);
}

/* Prints the tables and what must be said about them. */
static void print_body(struct mt_terminal *terminal, enum mt_metric lead)
{
    const struct mt_report *report = terminal->report;
    bool has_moved = lead != report->metric;
    g_autofree char *function =
        lead == MT_METRIC_HELD ? NULL : print_places(terminal, lead, PLACES_SHOWN, has_moved);
    if (has_moved || mt_lead_peak_differs(report))
        g_free(
            print_places(terminal, has_moved ? report->metric : MT_METRIC_PEAK, SECOND_PLACES_SHOWN, false));
    mt_summary_holders(terminal->out, report);
    mt_summary_suspects(terminal);
    mt_terminal_end(terminal);
    print_notes(terminal);
    struct mt_report leading = with_metric(report, lead);
    print_unnamed(terminal, &leading);
    print_next(terminal, function, has_moved);
}

int mt_write_summary(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_auto(mt_terminal) terminal = mt_terminal_open(report, out);
    print_title(&terminal);
    const char *emptiness = mt_wording_emptiness(report->profile);
    if (emptiness && !report->base) {
        mt_terminal_add(&terminal, MT_YELLOW "%s", emptiness);
        mt_terminal_wrap(&terminal);
        mt_summary_rss(&terminal, false);
        mt_summary_pages(&terminal);
        mt_summary_blind_spot(&terminal);
        mt_summary_rss_advice(&terminal);
        return 0;
    }
    enum mt_metric lead = mt_lead_metric(report);
    print_totals(&terminal);
    mt_summary_parts(&terminal, lead);
    mt_summary_rss(&terminal, lead == MT_METRIC_PEAK || report->profile->at_peak);
    mt_summary_pages(&terminal);
    mt_summary_curve(&terminal);
    print_body(&terminal, lead);
    return 0;
}

/* suspects.c: judges each place by its floor: the least that it holds from a moment to the end of the run.
 * A leak lifts the floor again and again. A full cache leaves it flat, and so does memory that comes and
 * goes. The first quarter of the run counts as warm-up. */
#include "report/suspects.h"

#include "base/text.h"

#include <math.h>

enum { MOMENTS = 32, EIGHTHS = 8, WARM = 2, HALF = 4, SIGMAS = 3 };

/* The least growth over the second half that matters. A job that exits soon has little time to do harm. */
enum { LEAST_BYTES = 16 << 10, LEAST_BYTES_IF_BRIEF = 256 << 10, BRIEF_SECONDS = 60 };
#define LEAST_SHARE_IF_BRIEF 0.01 /* of the peak */

struct candidate {
    struct mt_suspect suspect;
    struct mt_amount change; /* over the second half */
    double *held_bytes;      /* by moment, if the change is real */
};

struct suspect_search {
    const struct mt_profile *profile;
    size_t ends[EIGHTHS + 1]; /* the last moment in each eighth of the run */
    GPtrArray *candidates;
    struct candidate **by_row; /* NULL for rows that do not count */
};

bool mt_change_is_real(const struct mt_amount *change)
{
    return fabs(change->bytes) >= fmax(SIGMAS * sqrt(fabs(change->variance)), 0.5);
}

char *mt_suspects_rate_text(double bytes_per_minute)
{
    g_autofree char *bytes = mt_text_bytes(bytes_per_minute);
    return g_strconcat(bytes_per_minute > 0 ? "+" : "", bytes, "/min", NULL);
}

void mt_suspects_ask(const struct mt_report *report, struct mt_query *query)
{
    if (report->metric == MT_METRIC_RETAINED && !query->since)
        query->moments_if_long = MOMENTS;
}

static bool is_unfinished(const struct mt_profile *profile)
{
    for (size_t i = 0; i < profile->process_count; i++)
        if (profile->processes[i].ending >= MT_ENDING_RUNNING)
            return true;
    return false;
}

static double least_growth_bytes(const struct mt_profile *profile)
{
    if (is_unfinished(profile) || profile->duration_ns >= BRIEF_SECONDS * UINT64_C(1000000000))
        return LEAST_BYTES;
    const struct mt_heap *heap = &profile->heaps[profile->heap];
    double peak_bytes = heap->totals[MT_METRIC_PEAK].bytes - heap->mapped[MT_METRIC_PEAK].bytes;
    return fmax(LEAST_BYTES_IF_BRIEF, LEAST_SHARE_IF_BRIEF * peak_bytes);
}

static bool can_tell(const struct mt_profile *profile)
{
    return profile->moment_count && !profile->has_verdicts && !profile->since_ns &&
           MIN(profile->at_ns, profile->until_ns) >= profile->duration_ns &&
           mt_run_is_long(profile->duration_ns, is_unfinished(profile));
}

/* What a process held when it exited counts at the last moment, where it would look like growth. */
static bool counts(const struct suspect_search *search, const struct mt_row *row)
{
    const struct mt_profile *profile = search->profile;
    const struct mt_process *process = &profile->processes[row->process];
    bool has_lasted = process->ending >= MT_ENDING_RUNNING ||
                      process->end_ns >= profile->moments[search->ends[EIGHTHS - 1]].time_ns;
    return row->heap == profile->heap && has_lasted && process->ending != MT_ENDING_MERGED;
}

static bool is_held_at(const struct mt_cohort *cohort, size_t moment)
{
    return cohort->from <= moment && moment < cohort->died;
}

static struct candidate *candidate_for(struct suspect_search *search, GHashTable *by_place,
                                       const struct mt_place *place, size_t row)
{
    struct candidate *candidate = g_hash_table_lookup(by_place, place);
    if (!candidate) {
        candidate = g_memdup2(&(struct candidate){.suspect = {place, row}}, sizeof *candidate);
        g_hash_table_insert(by_place, (void *)place, candidate);
        g_ptr_array_add(search->candidates, candidate);
    }
    return candidate;
}

/* Blocks that are held at both ends of the half add nothing to its change, nor to the error of that. */
static void measure_changes(struct suspect_search *search, struct mt_places *places)
{
    const struct mt_profile *profile = search->profile;
    g_autoptr(GHashTable) by_place = g_hash_table_new(NULL, NULL);
    g_autofree double *row_changes = g_new0(double, profile->row_count);
    for (const struct mt_cohort *cohort = profile->cohorts; cohort < profile->cohorts + profile->cohort_count;
         cohort++) {
        struct candidate **candidate = &search->by_row[cohort->row];
        if (!*candidate && counts(search, &profile->rows[cohort->row]))
            *candidate =
                candidate_for(search, by_place, mt_places_find(places, profile, cohort->row), cohort->row);
        int sign = is_held_at(cohort, search->ends[EIGHTHS]) - is_held_at(cohort, search->ends[HALF]);
        if (!*candidate || !sign)
            continue;
        (*candidate)->change.bytes += sign * cohort->amount.bytes;
        (*candidate)->change.variance += fmax(cohort->amount.variance, 0); /* a ceiling's cut has less */
        row_changes[cohort->row] += sign * cohort->amount.bytes;
    }
    for (size_t row = 0; row < profile->row_count; row++)
        if (search->by_row[row] && row_changes[row] > row_changes[search->by_row[row]->suspect.row])
            search->by_row[row]->suspect.row = row;
}

static void measure_held_bytes(struct suspect_search *search)
{
    const struct mt_profile *profile = search->profile;
    for (const struct mt_cohort *cohort = profile->cohorts; cohort < profile->cohorts + profile->cohort_count;
         cohort++) {
        struct candidate *candidate = search->by_row[cohort->row];
        if (!candidate || candidate->change.bytes < 0 || !mt_change_is_real(&candidate->change))
            continue;
        if (!candidate->held_bytes)
            candidate->held_bytes = g_new0(double, profile->moment_count);
        for (size_t moment = cohort->from; moment < cohort->died; moment++)
            candidate->held_bytes[moment] += cohort->amount.bytes;
    }
}

/* Replaces the bytes held at each moment from `first` on with the floor. Returns the largest later drop. */
static double lower_to_floors(double *held_bytes, size_t first, size_t last)
{
    double deepest_fall = 0;
    for (size_t moment = last; moment-- > first;) {
        deepest_fall = fmax(deepest_fall, held_bytes[moment] - held_bytes[moment + 1]);
        held_bytes[moment] = fmin(held_bytes[moment], held_bytes[moment + 1]);
    }
    return deepest_fall;
}

static bool rises_in_each_of_last_three(const double floors[EIGHTHS + 1], int eighths)
{
    for (int end = EIGHTHS; end > EIGHTHS - 3 * eighths; end -= eighths)
        if (floors[end] - floors[end - eighths] < 0.5)
            return false;
    return true;
}

static bool keeps_growing(const double floors[EIGHTHS + 1], double deepest_fall)
{
    double last_quarter = floors[EIGHTHS] - floors[EIGHTHS - 2];
    double usual_quarter = (floors[EIGHTHS - 2] - floors[WARM]) / 2;
    /* The last floor is just the last value, which may be a brief spike, so it is left out here. */
    bool outgrows_its_falls = floors[EIGHTHS - 1] - floors[WARM] > deepest_fall;
    return (rises_in_each_of_last_three(floors, 2) || rises_in_each_of_last_three(floors, 1)) &&
           last_quarter > usual_quarter / 3 && outgrows_its_falls;
}

static bool judge(const struct suspect_search *search, struct candidate *candidate)
{
    const struct mt_profile *profile = search->profile;
    double floors[EIGHTHS + 1];
    double deepest_fall = lower_to_floors(candidate->held_bytes, search->ends[WARM], search->ends[EIGHTHS]);
    for (int i = 0; i <= EIGHTHS; i++)
        floors[i] = candidate->held_bytes[search->ends[i]];
    double minutes = (double)(profile->duration_ns - profile->moments[search->ends[HALF]].time_ns) / 60e9;
    candidate->suspect.bytes = floors[EIGHTHS];
    candidate->suspect.bytes_per_minute = candidate->change.bytes / minutes;
    return keeps_growing(floors, deepest_fall);
}

static int by_rate(const void *left, const void *right)
{
    const struct mt_suspect *a = left, *b = right;
    return (a->bytes_per_minute < b->bytes_per_minute) - (a->bytes_per_minute > b->bytes_per_minute);
}

GArray *mt_suspects_find(struct mt_places *places)
{
    const struct mt_profile *profile = places->report->profile;
    GArray *suspects = g_array_new(FALSE, FALSE, sizeof(struct mt_suspect));
    if (places->report->base || places->report->metric != MT_METRIC_RETAINED || !can_tell(profile))
        return suspects;
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct candidate **by_row = g_new0(struct candidate *, profile->row_count);
    struct suspect_search search = {.profile = profile, .candidates = candidates, .by_row = by_row};
    for (size_t i = 0; i <= EIGHTHS; i++)
        while (search.ends[i] + 1 < profile->moment_count &&
               profile->moments[search.ends[i] + 1].time_ns <= profile->duration_ns * i / EIGHTHS)
            search.ends[i]++;
    measure_changes(&search, places);
    measure_held_bytes(&search);
    double least_bytes = least_growth_bytes(profile);
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *candidate = candidates->pdata[i];
        if (candidate->held_bytes && candidate->change.bytes >= least_bytes && judge(&search, candidate))
            g_array_append_val(suspects, candidate->suspect);
        g_free(candidate->held_bytes);
    }
    g_array_sort(suspects, by_rate);
    return suspects;
}

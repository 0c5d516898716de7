/* analysis.c: answers a query. Processes are replayed one after another, so only one has live blocks in
 * memory. */
#include "model/analysis.h"

#include "base/choices.h"
#include "model/heap_survey.h"
#include "model/profile_builder.h"
#include "model/pruning.h"
#include "model/snapshot_choice.h"

#include <errno.h>

enum { AT, SINCE, UNTIL, WHEN_COUNT };

struct build {
    const struct mt_runs *runs;
    const struct mt_query *query;
    struct mt_profile_builder *builder;
    struct mt_frame_table frames;
    struct mt_stack_resolver stacks;
    struct mt_pruner pruner; /* in use if it has `stacks` */
    GPtrArray *selection;
    struct mt_when (*whens)[WHEN_COUNT]; /* by trace */
    const char *heap, *union_name;       /* the second is NULL unless a union is summed */
    uint64_t last_end_ns;                /* of the selected processes */
    GHashTable *mapped;
    GPtrArray *thread_choices;
    bool found_thread;
    uint64_t bytes_read, bytes_to_read;
};

static int parse_whens(struct build *build, guint index, struct mt_error *err)
{
    static const char *const options[] = {[AT] = "--at", [SINCE] = "--since", [UNTIL] = "--until"};
    const char *texts[] = {
        [AT] = build->query->at, [SINCE] = build->query->since, [UNTIL] = build->query->until};
    struct mt_when *whens = build->whens[index];
    for (int i = 0; i < WHEN_COUNT; i++) {
        whens[i] = (struct mt_when){.time_ns = i == SINCE ? 0 : MT_WHEN_END};
        int rc = texts[i]
                     ? mt_when_parse(options[i], texts[i], mt_runs_trace(build->runs, index), &whens[i], err)
                     : 0;
        if (rc < 0)
            return rc;
        if (whens[i].time_ns > build->builder->profile.duration_ns)
            whens[i].time_ns = MT_WHEN_END;
        unsigned snapshots =
            texts[i] ? mt_snapshot_count_namesakes(mt_runs_trace(build->runs, index), texts[i]) : 0;
        whens[i].same_name_count = snapshots ? snapshots : whens[i].same_name_count;
        mt_warnings_about_mark(&build->builder->warnings, texts[i], &whens[i]);
    }
    if (!whens[SINCE].peak && whens[SINCE].time_ns > whens[UNTIL].time_ns)
        return mt_fail(err, -EINVAL, "--since is later than --until, so no block can match");
    if (!whens[SINCE].peak && whens[SINCE].time_ns > whens[AT].time_ns)
        return mt_fail(err, -EINVAL, "--since is later than --at, so no block can match");
    return 0;
}

/* Where a process peaks, and what its threads are called in the end, are known only from a first pass. */
static bool needs_first_pass(const struct build *build, guint trace)
{
    const struct mt_when *whens = build->whens[trace];
    return build->query->thread_glob || whens[AT].peak || whens[SINCE].peak || whens[UNTIL].peak;
}

static void measure_input(struct build *build)
{
    bool all_custom = true, any = false;
    for (guint t = 0; t < build->selection->len; t++) {
        const GPtrArray *images = build->selection->pdata[t];
        for (guint i = 0; i < images->len; i++) {
            const struct mt_image *image = images->pdata[i];
            build->last_end_ns = MAX(build->last_end_ns, image->end_ns);
            build->bytes_to_read += mt_event_reader_raw_bytes(image) * (needs_first_pass(build, t) ? 2 : 1);
            all_custom &= image->mode == MT_MODE_CUSTOM;
            any = true;
        }
    }
    const char *usual = any && all_custom ? "custom" : "malloc";
    struct mt_heaps *heaps = &build->builder->heaps;
    mt_heap_survey(build->runs, heaps);
    build->heap = mt_heaps_typed_name(heaps, build->query->heap ? build->query->heap : usual);
    if (mt_heap_is_union(mt_heaps_number(build->heap)))
        build->union_name = build->heap;
    else if (build->query->offers_all && !heaps->joins_arenas)
        build->union_name = mt_heaps_union_name(heaps, MT_HEAP_ALL);
}

static void on_read(uint64_t raw_bytes, void *context)
{
    struct build *build = context;
    build->bytes_read += raw_bytes;
    /* The rest is for resolving addresses. */
    static const double share = 0.95;
    if (build->query->progress && build->bytes_read <= build->bytes_to_read)
        build->query->progress(share * (double)build->bytes_read / (double)build->bytes_to_read,
                               build->query->progress_context);
}

static struct mt_plan empty_plan(struct build *build, GArray *timeline)
{
    return (struct mt_plan){
        .at = MT_INSTANT_NEVER,
        .since = MT_INSTANT_NEVER,
        .until = MT_INSTANT_NEVER,
        .heaps = &build->builder->heaps,
        .heap = build->heap,
        .union_name = build->union_name,
        .timeline = timeline,
        .on_read = on_read,
        .read_context = build,
    };
}

/* Returns the count of allocations at the peak. */
static uint64_t first_pass(struct build *build, guint trace, const struct mt_image *image,
                           struct mt_map *threads)
{
    g_autoptr(GArray) timeline = mt_timeline_new(0);
    struct mt_plan plan = empty_plan(build, timeline);
    struct mt_replay replay;
    mt_replay_init(&replay, &plan, mt_runs_trace(build->runs, trace), image);
    mt_replay_advance(&replay);
    if (build->query->thread_glob)
        mt_select_threads(replay.threads, build->query->thread_glob, threads, build->thread_choices);
    build->found_thread |= threads->count > 0;
    uint64_t peak_allocation = mt_ledger_heap(&replay.ledger, replay.heap_index)->peak_allocation;
    mt_replay_clear(&replay);
    return peak_allocation;
}

/* A snapshot's name stands for the time of the process's own. */
static struct mt_instant instant_of(const struct mt_when *when, const struct mt_image *image,
                                    const char *text, uint64_t peak_allocation)
{
    const struct mt_snapshot *own = mt_snapshot_named(image, text);
    return (struct mt_instant){own ? own->facts.time_ns : when->time_ns,
                               when->peak ? peak_allocation : UINT64_MAX};
}

static struct mt_plan make_plan(struct build *build, guint trace, const struct mt_image *image,
                                struct mt_map *threads)
{
    const struct mt_query *query = build->query;
    const struct mt_when *whens = build->whens[trace];
    uint64_t peak = needs_first_pass(build, trace) ? first_pass(build, trace, image, threads) : 0;
    struct mt_plan plan = empty_plan(build, build->builder->timeline);
    plan.at = instant_of(&whens[AT], image, query->at, peak);
    plan.since = query->since ? instant_of(&whens[SINCE], image, query->since, peak) : MT_INSTANT_START;
    plan.until = instant_of(&whens[UNTIL], image, query->until, peak);
    plan.threads = query->thread_glob ? threads : NULL;
    plan.filter = query->focus_regex || query->ignore_regex ? &build->stacks : NULL;
    plan.trimmed = build->stacks.trimmer.functions ? &build->stacks : NULL;
    plan.pruner = build->pruner.stacks ? &build->pruner : NULL;
    plan.all_heaps = query->all_heaps;
    plan.histograms = query->histograms;
    plan.moments = build->builder->moments->len ? build->builder->moments : NULL;
    /* A killed process may have been idle, and holding its memory, long after its last event. */
    plan.gone_at_end = image->state != MT_STATE_RUNNING && image->end_ns < build->last_end_ns;
    /* But it is surely gone by the last instant of a run that goes on. */
    const struct mt_trace *own = mt_runs_trace(build->runs, trace);
    plan.gone_at_end |= own->alive && !image->alive && !image->group && whens[AT].time_ns == own->duration_ns;
    return plan;
}

static void add_image(struct build *build, guint trace, const struct mt_image *image)
{
    struct mt_map threads = {0};
    struct mt_plan plan = make_plan(build, trace, image, &threads);
    struct mt_replay replay;
    mt_replay_init(&replay, &plan, mt_runs_trace(build->runs, trace), image);
    mt_replay_advance(&replay);
    mt_replay_finish(&replay);
    mt_profile_builder_add_process(build->builder, &replay, build->query->metrics);
    mt_profile_builder_add_leaks(build->builder, &replay, &build->stacks, build->query);
    mt_block_table_clear(&replay.live);
    mt_profile_builder_add_mappings(build->builder, build->runs->symbols, image, build->mapped);
    mt_profile_builder_add_rows(build->builder, &replay, &build->stacks, build->query->metrics);
    mt_profile_builder_add_snapshot(build->builder, &replay, &build->stacks, build->query);
    GArray *processes = build->builder->processes;
    g_array_index(processes, struct mt_process, processes->len - 1).integrity =
        mt_warnings_about_process(&build->builder->warnings, &replay);
    mt_replay_clear(&replay);
    mt_map_clear(&threads);
}

static uint64_t shown_time_ns(const struct build *build, int which)
{
    const struct mt_profile *profile = &build->builder->profile;
    const struct mt_when *when = &build->whens[0][which];
    return when->peak ? profile->heaps[profile->heap].peak_ns : MIN(when->time_ns, profile->duration_ns);
}

static void settle_union(struct build *build)
{
    struct mt_profile_builder *builder = build->builder;
    if (build->union_name == build->heap || mt_profile_builder_has_parts(builder, MT_HEAP_ALL))
        mt_profile_builder_add_union(builder, build->union_name, build->query->all_heaps);
    else
        mt_profile_builder_drop_union(builder);
}

/* Whether the answer depends on when the heap was largest. */
static bool reads_peak(const struct build *build)
{
    const struct mt_when *whens = build->whens[0];
    return !build->query->metrics || (build->query->metrics >> MT_METRIC_PEAK & 1) || whens[AT].peak ||
           whens[SINCE].peak || whens[UNTIL].peak;
}

static int answer(struct build *build, struct mt_error *err)
{
    struct mt_profile *profile = &build->builder->profile;
    const struct mt_query *query = build->query;
    measure_input(build);
    if (mt_pruning_applies(build->selection, query))
        mt_pruning_start(&build->pruner, &build->stacks, build->runs, build->selection, query);
    for (guint t = 0; t < build->selection->len; t++) {
        const GPtrArray *images = build->selection->pdata[t];
        mt_warnings_about_trace(&build->builder->warnings, mt_runs_trace(build->runs, t), images);
        for (guint i = 0; i < images->len; i++)
            add_image(build, t, images->pdata[i]);
    }
    if (build->pruner.has_dropped_lines)
        mt_warnings_about_dropped_lines(&build->builder->warnings);
    if (build->pruner.stacks)
        mt_pruner_clear(&build->pruner);
    if (query->thread_glob && !build->found_thread)
        return mt_choices_fail(err, "--thread", query->thread_glob, "no thread matches", "threads",
                               build->thread_choices);
    if (build->union_name)
        settle_union(build);
    int rc = mt_heaps_find(&build->builder->heaps, build->heap, &profile->heap, err);
    if (rc < 0)
        return rc;
    if (reads_peak(build))
        mt_warnings_about_peak(&build->builder->warnings, mt_heaps_at(&build->builder->heaps, profile->heap));
    if (query->snapshots && !profile->snapshot.name && !profile->snapshot_problem) {
        g_autofree char *problem = mt_snapshot_explain_lack(build->selection, query->at);
        profile->snapshot_problem = g_string_chunk_insert(build->builder->strings, problem);
    }
    profile->has_why = query->why;
    mt_profile_builder_finish(build->builder, &build->stacks);
    profile->at_ns = shown_time_ns(build, AT);
    profile->at_peak = build->whens[0][AT].peak;
    profile->at_own_ends = !profile->at_peak && build->whens[0][AT].time_ns == MT_WHEN_END;
    profile->since_ns = shown_time_ns(build, SINCE);
    profile->until_ns = shown_time_ns(build, UNTIL);
    return 0;
}

static int prepare(struct build *build, struct mt_error *err)
{
    int rc = mt_frame_table_init(&build->frames, build->runs->symbols, build->query, err);
    uint64_t file_bytes = 0;
    for (guint t = 0; t < build->runs->traces->len && rc == 0; t++) {
        file_bytes += mt_trace_budget(mt_runs_trace(build->runs, t), 0, 1);
        rc = parse_whens(build, t, err);
    }
    mt_stack_resolver_init(&build->stacks, &build->frames, file_bytes, build->query->inner_functions);
    return rc < 0 ? rc : mt_select_images(build->runs, build->query, &build->selection, err);
}

static unsigned moments_wanted(const struct mt_runs *runs, const struct mt_query *query)
{
    for (guint t = 0; t < runs->traces->len && !query->moments; t++) {
        const GPtrArray *images = mt_runs_trace(runs, t)->images;
        for (guint i = 0; i < images->len; i++)
            if (mt_run_is_long(mt_runs_duration_ns(runs),
                               ((const struct mt_image *)images->pdata[i])->state == MT_STATE_RUNNING))
                return query->moments_if_long;
    }
    return query->moments;
}

int mt_profile_build(struct mt_runs *runs, const struct mt_query *query, struct mt_profile **out,
                     struct mt_error *err)
{
    struct build build = {
        .runs = runs,
        .query = query,
        .builder = mt_profile_builder_new(runs, moments_wanted(runs, query)),
        .whens = g_malloc_n(runs->traces->len, sizeof *build.whens),
        .mapped = g_hash_table_new(NULL, NULL),
        .thread_choices = mt_choices_new(),
    };
    int rc = prepare(&build, err);
    if (rc == 0)
        rc = answer(&build, err);
    if (query->progress)
        query->progress(1, query->progress_context);
    if (rc == 0)
        *out = &build.builder->profile;
    else
        mt_profile_builder_free(build.builder);
    mt_stack_resolver_clear(&build.stacks);
    mt_frame_table_clear(&build.frames);
    g_clear_pointer(&build.selection, g_ptr_array_unref);
    g_free(build.whens);
    g_hash_table_unref(build.mapped);
    g_ptr_array_unref(build.thread_choices);
    return rc;
}

void mt_profile_free(struct mt_profile *profile)
{
    if (profile)
        mt_profile_builder_free((struct mt_profile_builder *)profile);
}

#include "model/profile_builder.h"

#include "model/moments.h"
#include "stacks/simplify.h"

static const char *keep(struct mt_draft *draft, const char *text)
{
    return g_string_chunk_insert_const(draft->strings, text);
}

static const char *const *keep_words(struct mt_draft *draft, const GPtrArray *words)
{
    const char **kept = g_new0(const char *, words->len);
    for (guint i = 0; i + 1 < words->len; i++)
        kept[i] = keep(draft, words->pdata[i]);
    g_ptr_array_add(draft->owned_arrays, (void *)kept);
    return kept;
}

static int compare_marks(const void *left, const void *right)
{
    const struct mt_mark *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void add_marks(struct mt_draft *draft, const struct mt_runs *runs)
{
    for (guint t = 0; t < runs->traces->len; t++) {
        const GArray *marks = mt_runs_trace(runs, t)->marks;
        for (guint i = 0; i < marks->len; i++) {
            const struct mt_trace_mark *mark = &g_array_index(marks, struct mt_trace_mark, i);
            g_array_append_val(draft->marks, ((struct mt_mark){keep(draft, mark->name), mark->time_ns}));
        }
    }
    g_array_sort(draft->marks, compare_marks);
}

struct mt_draft *mt_draft_new(const struct mt_runs *runs, unsigned moments)
{
    const struct mt_file *first = &mt_runs_trace(runs, 0)->file;
    struct mt_draft *draft = g_new(struct mt_draft, 1);
    *draft = (struct mt_draft){
        .profile = {.start_unix_ns = first->header.start_unix_ns, .duration_ns = mt_runs_duration_ns(runs)},
        .rows = g_array_new(FALSE, FALSE, sizeof(struct mt_row)),
        .processes = g_array_new(FALSE, FALSE, sizeof(struct mt_process)),
        .mappings = g_array_new(FALSE, FALSE, sizeof(struct mt_mapping)),
        .marks = g_array_new(FALSE, FALSE, sizeof(struct mt_mark)),
        .timeline = mt_timeline_new(mt_runs_duration_ns(runs)),
        .buckets = g_array_new(FALSE, FALSE, sizeof(struct mt_bucket)),
        .cohorts = g_array_new(FALSE, FALSE, sizeof(struct mt_cohort)),
        .leaked_blocks = g_array_new(FALSE, FALSE, sizeof(struct mt_leaked_block)),
        .holds = g_array_new(FALSE, FALSE, sizeof(struct mt_hold)),
        .strings = g_string_chunk_new(MT_PAGE_BYTES),
        .owned_arrays = g_ptr_array_new_with_free_func(g_free),
    };
    mt_heaps_init(&draft->heaps);
    mt_warnings_init(&draft->warnings, runs->traces->len > 1);
    add_marks(draft, runs);
    draft->moments = mt_moments_new(runs, draft->marks, moments, draft->strings);

    g_autofree char *name = g_path_get_basename(first->path);
    char *ending = strrchr(name, '.');
    if (ending && ending != name)
        *ending = '\0';
    draft->profile.name = keep(draft, name);
    return draft;
}

void mt_draft_free(struct mt_draft *draft)
{
    GArray *arrays[] = {draft->rows,          draft->processes, draft->mappings, draft->marks,
                        draft->timeline,      draft->buckets,   draft->moments,  draft->cohorts,
                        draft->leaked_blocks, draft->holds};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
        g_free((void *)draft->profile.nodes[style]);
    mt_heaps_clear(&draft->heaps);
    mt_map_clear(&draft->heap_peaks);
    mt_warnings_clear(&draft->warnings);
    g_string_chunk_free(draft->strings);
    g_ptr_array_unref(draft->owned_arrays);
    g_free(draft);
}

static enum mt_ending ending_of(const struct mt_image *image)
{
    if (image->state == MT_STATE_RUNNING)
        return image->alive ? MT_ENDING_RUNNING : MT_ENDING_UNKNOWN;
    return image->state == MT_STATE_EXIT ? MT_ENDING_EXIT : MT_ENDING_EXEC;
}

/* Returns the heap as this level alone used it. */
static struct mt_heap add_level(struct mt_draft *draft, const struct mt_level *level, unsigned metrics)
{
    uint32_t index = mt_heaps_index(&draft->heaps, level->name);
    struct mt_heap *heap = mt_heaps_at(&draft->heaps, index);
    /* With no sample at all, nothing tells how large objects are. */
    double largest_bytes = level->largest_bytes > 0 ? level->largest_bytes : MT_PAGE_BYTES;
    double unseen = MAX(level->byte_interval, largest_bytes * (level->object_interval - 1));
    struct mt_heap own = {.name = heap->name,
                          .exact = level->byte_interval == 0 && level->object_interval == 0,
                          .unseen_bytes = metrics == 1U << MT_METRIC_CPU ? level->unseen_cpu_ns : unseen,
                          .unseen_cpu_ns = level->unseen_cpu_ns,
                          .peak_ns = level->peak_ns};
    heap->exact &= own.exact;
    heap->unseen_bytes = MAX(heap->unseen_bytes, own.unseen_bytes);
    heap->unseen_cpu_ns = MAX(heap->unseen_cpu_ns, own.unseen_cpu_ns);
    uint64_t peak_bytes = (uint64_t)MIN(level->peak_bytes, (double)INT64_MAX);
    if (peak_bytes > mt_map_get(&draft->heap_peaks, index)) {
        *mt_map_claim(&draft->heap_peaks, index) = peak_bytes;
        heap->peak_ns = level->peak_ns;
    }
    return own;
}

static void add_heaps(struct mt_draft *draft, const struct mt_replay *replay, unsigned metrics,
                      struct mt_process *process)
{
    if (replay->image->options & MT_OPTION_MMAP)
        mt_heaps_index(&draft->heaps, mt_heaps_name(&draft->heaps, MT_HEAP_MMAP, NULL));
    if (replay->image->mode == MT_MODE_CUSTOM)
        mt_heaps_index(&draft->heaps, mt_heaps_name(&draft->heaps, MT_HEAP_CUSTOM, NULL));
    struct mt_heap *heaps = g_new(struct mt_heap, replay->ledger.levels->len);
    g_ptr_array_add(draft->owned_arrays, heaps);
    double coarsest = 0;
    for (guint i = 0; i < replay->ledger.levels->len; i++) {
        const struct mt_level *level = mt_ledger_level(&replay->ledger, i);
        double interval = MAX(level->byte_interval, level->object_interval);
        if (level->used || interval > 0)
            heaps[process->heap_count++] = add_level(draft, level, metrics);
        coarsest = MAX(coarsest, interval);
    }
    process->heaps = heaps;
    process->interval = (uint64_t)MIN(coarsest, (double)INT64_MAX);
}

void mt_draft_add_process(struct mt_draft *draft, const struct mt_replay *replay, unsigned metrics)
{
    const struct mt_image *image = replay->image;
    const char *slash = strrchr(image->executable, '/');
    struct mt_process process = {
        .number = image->number,
        .name = keep(draft, slash ? slash + 1 : image->executable),
        .pid = image->pid,
        .parent_pid = image->parent_pid,
        .executable = keep(draft, image->executable),
        .allocator = keep(draft, image->allocator),
        .command = keep_words(draft, image->command),
        .meta = keep_words(draft, image->meta),
        .forked = image->forked,
        .ending = ending_of(image),
        .exit_status = image->exit_status,
        .signal = image->signal,
        .start_ns = image->start_ns,
        .end_ns = image->end_ns,
        .mode = image->mode,
        .options = image->options,
        .lost_events = image->lost_allocations + image->lost_frees,
        .damaged = replay->halt != MT_HALT_NONE || image->lost_stream,
        .scan = replay->verdicts.scan,
        .thread_count = replay->threads->len + replay->merged_threads,
        .peak_ns = mt_ledger_level(&replay->ledger, replay->level)->peak_ns,
        .rss = mt_replay_is_gone(replay) ? (struct mt_rss){0} : replay->rss,
        .peak_rss = mt_replay_peak_rss(replay),
    };
    add_heaps(draft, replay, metrics, &process);
    g_array_append_val(draft->processes, process);
    draft->profile.lost_events += process.lost_events;
    draft->profile.has_timing |= (image->options & MT_OPTION_TIMING) != 0;
}

void mt_draft_add_mappings(struct mt_draft *draft, struct mt_symbols *symbols, const struct mt_image *image,
                           GHashTable *done)
{
    const struct mt_definitions *own = &image->definitions;
    for (; own && g_hash_table_add(done, (void *)own); own = own->parent) {
        for (guint i = 0; i < own->modules->len; i++) {
            const struct mt_module_definition *module =
                &g_array_index(own->modules, struct mt_module_definition, i);
            if (module->flags & MT_MODULE_TRACER)
                continue;
            struct mt_mapping mapping = {mt_stacks_module(symbols, module), module->bias, module->start,
                                         module->end, module->flags & MT_MODULE_MAIN};
            g_array_append_val(draft->mappings, mapping);
        }
    }
}

static void export_stacks(struct mt_draft *draft, struct mt_stacks *stacks)
{
    struct mt_prefix_tree simplified;
    mt_prefix_tree_init(&simplified, stacks->frames);
    mt_simplify_rows(stacks->frames, &stacks->tree, &simplified, draft->rows);
    struct mt_prefix_tree *trees[] = {[MT_STACKS_RAW] = &stacks->tree, [MT_STACKS_SIMPLIFIED] = &simplified};
    for (enum mt_stack_style style = 0; style < MT_STACK_STYLE_COUNT; style++)
        draft->profile.nodes[style] =
            mt_prefix_tree_export(trees[style], draft->rows, style, &draft->profile.node_count[style]);
}

static const void *contents(const GArray *array, size_t *count)
{
    *count = array->len;
    return array->data;
}

void mt_draft_finish(struct mt_draft *draft, struct mt_stacks *stacks)
{
    struct mt_profile *profile = &draft->profile;
    export_stacks(draft, stacks);
    mt_test_names_fill(draft);
    profile->rows = contents(draft->rows, &profile->row_count);
    profile->processes = contents(draft->processes, &profile->process_count);
    profile->heaps = contents(draft->heaps.list, &profile->heap_count);
    profile->mappings = contents(draft->mappings, &profile->mapping_count);
    profile->marks = contents(draft->marks, &profile->mark_count);
    profile->timeline = contents(draft->timeline, &profile->point_count);
    profile->buckets = contents(draft->buckets, &profile->bucket_count);
    profile->moments = contents(draft->moments, &profile->moment_count);
    profile->cohorts = contents(draft->cohorts, &profile->cohort_count);
    profile->leaked_blocks = contents(draft->leaked_blocks, &profile->leaked_block_count);
    profile->holds = contents(draft->holds, &profile->hold_count);

    mt_warnings_about_stacks(&draft->warnings, draft->mappings, stacks->shortened);
    profile->warnings = mt_warnings_finish(&draft->warnings);
    profile->damaged = draft->warnings.damaged;
    profile->complete = !draft->warnings.damaged && !draft->warnings.incomplete;
}

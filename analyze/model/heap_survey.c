/* heap_survey.c: definitions are enough for nearly every trace. But they do not tell a pool's name from a
 * scope's, so the events are read as well if some name is python, ruby or all. */
#include "model/heap_survey.h"

#include "replay/replay.h"

typedef void image_fn(struct mt_trace *trace, const struct mt_image *image, void *context);

struct survey {
    struct mt_heaps *heaps;
    GHashTable *namesakes, *used_pools; /* sets of names: the program's own, and those of heaps */
};

static void each_image(const struct mt_runs *runs, image_fn *visit, void *context)
{
    for (guint t = 0; t < runs->traces->len; t++)
        for (guint i = 0; i < mt_runs_trace(runs, t)->images->len; i++)
            visit(mt_runs_trace(runs, t), mt_runs_trace(runs, t)->images->pdata[i], context);
}

static void find_namesakes(struct survey *survey, const struct mt_definition_table *definitions)
{
    for (guint i = 0; definitions && i < definitions->names->len; i++)
        if (mt_heaps_later_namesake(definitions->names->pdata[i]))
            g_hash_table_add(survey->namesakes, definitions->names->pdata[i]);
}

static void read_definitions(G_GNUC_UNUSED struct mt_trace *trace, const struct mt_image *image,
                             void *context)
{
    struct survey *survey = context;
    survey->heaps->interpreters |= mt_heaps_of_interpreters(image);
    find_namesakes(survey, image->group ? image->definitions.parent : &image->definitions);
}

static void read_events(struct mt_trace *trace, const struct mt_image *image, void *context)
{
    struct survey *survey = context;
    g_autoptr(GArray) timeline = mt_timeline_new(0);
    struct mt_plan plan = {.at = MT_INSTANT_NEVER,
                           .since = MT_INSTANT_NEVER,
                           .until = MT_INSTANT_NEVER,
                           .heaps = survey->heaps,
                           .heap = mt_heaps_name(survey->heaps, MT_HEAP_MALLOC, NULL),
                           .timeline = timeline};
    struct mt_replay replay;
    mt_replay_init(&replay, &plan, trace, image);
    mt_replay_advance(&replay);
    for (guint i = 0; i < replay.ledger.heaps->len; i++) {
        const struct mt_heap_totals *totals = mt_ledger_heap(&replay.ledger, i);
        if (totals->used && totals->number == MT_FIRST_NAME)
            g_hash_table_add(survey->used_pools, (void *)totals->name);
        else if (totals->used && (totals->number == MT_HEAP_PYTHON || totals->number == MT_HEAP_RUBY))
            survey->heaps->interpreters |= 1U << totals->number;
    }
    mt_replay_clear(&replay);
}

void mt_heap_survey(const struct mt_runs *runs, struct mt_heaps *heaps)
{
    g_autoptr(GHashTable) namesakes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) used_pools = g_hash_table_new(NULL, NULL);
    struct survey survey = {heaps, namesakes, used_pools};
    each_image(runs, read_definitions, &survey);
    if (g_hash_table_size(namesakes))
        each_image(runs, read_events, &survey);
    GHashTableIter each;
    g_hash_table_iter_init(&each, namesakes);
    for (void *pool; g_hash_table_iter_next(&each, &pool, NULL);)
        if (g_hash_table_contains(used_pools, mt_heaps_name(heaps, MT_FIRST_NAME, pool)) &&
            !(heaps->interpreters >> mt_heaps_later_namesake(pool) & 1))
            mt_heaps_keep_pool_name(heaps, pool);
}

bool mt_heap_survey_has_objects(const struct mt_image *image)
{
    return mt_heaps_of_interpreters(image) || image->definitions.has_object_sites;
}

bool mt_heap_survey_finds_objects(const struct mt_runs *runs, const struct mt_query *query)
{
    g_autoptr(GPtrArray) selection = NULL;
    struct mt_error ignored;
    if (mt_select_images(runs, query, &selection, &ignored) < 0)
        return false;
    for (guint t = 0; t < selection->len; t++) {
        const GPtrArray *images = selection->pdata[t];
        for (guint i = 0; i < images->len; i++)
            if (mt_heap_survey_has_objects(images->pdata[i]))
                return true;
    }
    return false;
}

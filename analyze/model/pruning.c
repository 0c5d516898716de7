#include "model/pruning.h"

#include "replay/example_stacks.h"

enum { STACKS_PER_EXAMPLE = 128, FEWEST_EXAMPLES = 16 };

/* Examples come from events alone, and the pruner knows no names that change with time. */
static bool can_prune(const struct mt_image *image)
{
    return !image->group && !image->checkpoint.word && !image->definitions.generated &&
           mt_snapshots_count(&image->snapshots) == 0;
}

/* Examples are picked among all blocks, so they would not suit a query for a few. */
static bool is_narrowed(const struct mt_query *query)
{
    bool is_at_end = !query->at || g_str_equal(query->at, "now");
    return !is_at_end || query->since || query->until || query->thread_glob || query->focus_regex ||
           query->ignore_regex || (query->alloc_fn_regexes && *query->alloc_fn_regexes);
}

static uint64_t count_stacks(const GPtrArray *selection)
{
    uint64_t count = 0;
    for (guint t = 0; t < selection->len; t++)
        count += mt_images_count_stacks(selection->pdata[t]);
    return count;
}

bool mt_pruning_applies(const GPtrArray *selection, const struct mt_query *query)
{
    for (guint t = 0; t < selection->len; t++) {
        const GPtrArray *images = selection->pdata[t];
        for (guint i = 0; i < images->len; i++)
            if (!can_prune(images->pdata[i]))
                return false;
    }
    return query->most_stacks && !is_narrowed(query) && count_stacks(selection) > query->most_stacks;
}

static void show_examples(struct mt_pruner *pruner, struct mt_trace *trace, const struct mt_image *image,
                          unsigned count)
{
    g_autoptr(GArray) nodes = mt_example_stacks(trace, image, MAX(count, FEWEST_EXAMPLES));
    for (guint i = 0; i < nodes->len; i++)
        if (i == 0 || g_array_index(nodes, uint32_t, i) != g_array_index(nodes, uint32_t, i - 1))
            mt_pruner_find(pruner, image, g_array_index(nodes, uint32_t, i));
}

void mt_pruning_start(struct mt_pruner *pruner, struct mt_stack_resolver *stacks, const struct mt_runs *runs,
                      const GPtrArray *selection, const struct mt_query *query)
{
    mt_pruner_init(pruner, stacks);
    double examples_per_stack =
        (double)query->most_stacks / STACKS_PER_EXAMPLE / (double)count_stacks(selection);
    for (guint t = 0; t < selection->len; t++) {
        const GPtrArray *images = selection->pdata[t];
        for (guint i = 0; i < images->len; i++) {
            const struct mt_image *image = images->pdata[i];
            show_examples(pruner, mt_runs_trace(runs, t), image,
                          (unsigned)(examples_per_stack * image->definitions.runs->len));
        }
    }
    mt_pruner_end_examples(pruner, query->most_stacks);
}

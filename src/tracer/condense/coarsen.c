#include "tracer/condense/coarsen.h"

enum { MOST_ENDED_THREADS = 64, MOST_ENDED_NAMES = 256 };

/* Returns how many are kept. The last always is, since the steps after it must stay apart. */
static uint32_t choose_kept_moments(const struct mt_accumulator *accumulator)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    for (uint32_t row = 1; row <= checkpoint->moments.count; row++)
        MT_KEPT(checkpoint, moment, row)->is_peak = false;
    for (uint32_t row = 1; row <= checkpoint->heaps.count; row++) {
        uint32_t end_step = MT_KEPT(checkpoint, heap, row)->peak_end_step;
        MT_KEPT(checkpoint, moment, end_step ? mt_checkpoint_state_moment_after(checkpoint, end_step - 1) : 0)
            ->is_peak = true;
    }
    uint32_t kept = 0;
    uint64_t kept_ns = 0;
    for (uint32_t row = 1; row <= checkpoint->moments.count; row++) {
        struct mt_kept_moment *moment = MT_KEPT(checkpoint, moment, row);
        uint64_t until_ns = moment->facts.time_ns + moment->facts.quiet_ns;
        bool is_due =
            moment->facts.quiet_ns && until_ns - kept_ns >= mt_accumulator_spacing_ns(accumulator, until_ns);
        moment->merged_into = kept + 1;
        kept += is_due || moment->facts.is_mark || moment->is_peak || row == checkpoint->moments.count;
        if (is_due || moment->facts.is_mark)
            kept_ns = until_ns;
    }
    return kept;
}

void mt_coarsen_begin(struct mt_coarsening *coarsening, const struct mt_accumulator *accumulator)
{
    *coarsening = (struct mt_coarsening){.kept_moments = choose_kept_moments(accumulator)};
    mt_table_init(&coarsening->sums, accumulator->checkpoint->arena, sizeof(struct mt_kept_sum),
                  sizeof(struct mt_sum_key));
}

static uint32_t merged_moment(const struct mt_coarsening *coarsening,
                              const struct mt_checkpoint_state *checkpoint, uint32_t moment)
{
    return moment > checkpoint->moments.count ? coarsening->kept_moments + 1
                                              : MT_KEPT(checkpoint, moment, moment)->merged_into;
}

static void merge_sum(struct mt_coarsening *coarsening, const struct mt_checkpoint_state *checkpoint,
                      const struct mt_kept_sum *sum)
{
    struct mt_sum_key key = sum->key;
    uint32_t account = MT_KEPT(checkpoint, account, key.account)->merged_into;
    key.account = account ? account : key.account;
    key.born = merged_moment(coarsening, checkpoint, key.born);
    key.from = merged_moment(coarsening, checkpoint, key.from);
    key.died = merged_moment(coarsening, checkpoint, key.died);
    key.bucket = checkpoint->head.flags & MT_CHECKPOINT_NO_BUCKETS ? 0 : key.bucket;
    if (key.kind != MT_SUM_HELD || key.from != key.died)
        mt_checkpoint_state_add_sum(&coarsening->sums, key, &sum->amount);
}

bool mt_coarsen_run(struct mt_coarsening *coarsening, struct mt_checkpoint_state *checkpoint, uint64_t sums)
{
    for (; sums && coarsening->done < checkpoint->sums.count; sums--)
        merge_sum(coarsening, checkpoint, MT_KEPT(checkpoint, sum, ++coarsening->done));
    if (coarsening->done < checkpoint->sums.count)
        return false;
    mt_table_clear(&checkpoint->sums);
    checkpoint->sums = coarsening->sums;
    /* Of the moments that merge into one, the last is the one that was kept. */
    for (uint32_t row = 1; row <= checkpoint->moments.count; row++)
        *MT_KEPT(checkpoint, moment, MT_KEPT(checkpoint, moment, row)->merged_into) =
            *MT_KEPT(checkpoint, moment, row);
    checkpoint->moments.count = coarsening->kept_moments;
    return true;
}

/* Returns whether any was merged. The newest keep their tids. */
static bool merge_ended_threads(struct mt_checkpoint_state *checkpoint)
{
    uint32_t count = checkpoint->threads.count, ended = 0, names = 0;
    for (uint32_t row = 1; row <= count; row++)
        names += !MT_KEPT(checkpoint, thread, row)->key.serial;
    for (uint32_t row = count; row > 0; row--) {
        struct mt_kept_thread thread = *MT_KEPT(checkpoint, thread, row);
        if (!thread.key.serial || thread.is_running || ++ended <= MOST_ENDED_THREADS)
            continue;
        struct mt_thread_key key = {0};
        memcpy(key.name, thread.name, sizeof key.name);
        if (!MT_TABLE_FIND(&checkpoint->threads, &key) && ++names > MOST_ENDED_NAMES) {
            key = (struct mt_thread_key){.name = "[ended]"};
            checkpoint->head.flags |= MT_CHECKPOINT_NAMES_LOST;
        }
        uint32_t merged_into = mt_checkpoint_state_ended_threads(checkpoint, key.name);
        MT_KEPT(checkpoint, thread, merged_into)->count++;
        MT_KEPT(checkpoint, thread, row)->merged_into = merged_into;
    }
    return ended > MOST_ENDED_THREADS;
}

void mt_coarsen_threads(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources)
{
    /* A writer passes to another thread only once its own has ended. */
    for (uint32_t writer = 0; writer < sources->writers.count; writer++) {
        struct mt_thread_key key = {.serial = mt_sources_writer(sources, writer)->position.thread};
        MT_KEPT(checkpoint, thread, MT_TABLE_FIND(&checkpoint->threads, &key))->is_running = true;
    }
    if (!merge_ended_threads(checkpoint))
        return;
    for (uint32_t row = checkpoint->contexts.count; row > 0; row--) {
        struct mt_checkpoint_context key = MT_KEPT(checkpoint, context, row)->key;
        key.thread = MT_KEPT(checkpoint, thread, (uint32_t)key.thread)->merged_into;
        uint32_t merged_into = key.thread ? mt_checkpoint_state_context(checkpoint, &key) : 0;
        MT_KEPT(checkpoint, context, row)->merged_into = merged_into;
    }
    for (uint32_t row = checkpoint->accounts.count; row > 0; row--) {
        struct mt_account_key key = MT_KEPT(checkpoint, account, row)->key;
        key.context = MT_KEPT(checkpoint, context, key.context)->merged_into;
        uint32_t merged_into = key.context ? MT_TABLE_CLAIM(&checkpoint->accounts, &key) : 0;
        MT_KEPT(checkpoint, account, row)->merged_into = merged_into;
    }
}

#include "tracer/condense/coarsen.h"

#include "tracer/condense/thread_groups.h"

/* The first marks are often baselines, such as the end of a warm-up, so some of those stay with the newest.
 * The others become ordinary moments. The process's start is the first moment, and always stays. */
static void thin_marks(struct mt_checkpoint_state *checkpoint, uint32_t wanted)
{
    uint32_t count = 0, number = 0;
    for (uint32_t row = 2; row <= checkpoint->moments.count; row++)
        count += MT_KEPT(checkpoint, moment, row)->facts.is_mark != 0;
    for (uint32_t row = 2; row <= checkpoint->moments.count && count > wanted; row++) {
        struct mt_checkpoint_moment *moment = &MT_KEPT(checkpoint, moment, row)->facts;
        if (moment->is_mark && ++number > wanted / 4) {
            moment->is_mark = false;
            checkpoint->head.flags |= MT_CHECKPOINT_MARKS_THINNED;
            count--;
        }
    }
}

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

void mt_coarsen_begin(struct mt_coarsening *coarsening, struct mt_accumulator *accumulator)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    thin_marks(checkpoint, accumulator->marks_wanted);
    *coarsening = (struct mt_coarsening){.contexts_left = checkpoint->contexts.count,
                                         .accounts_left = checkpoint->accounts.count,
                                         .old_sums = checkpoint->sums.count,
                                         .kept_moments = choose_kept_moments(accumulator)};
    mt_table_rewind(&checkpoint->sums);
    accumulator->context_row = 0;
}

static void merge_context(struct mt_checkpoint_state *checkpoint, uint32_t row)
{
    struct mt_kept_context context = *MT_KEPT(checkpoint, context, row);
    if (context.merged_into)
        return;
    uint32_t owner = mt_thread_groups_owner(checkpoint, (uint32_t)context.key.thread);
    if (owner == context.key.thread)
        return;
    context.key.thread = owner;
    uint32_t merged_into = mt_checkpoint_state_context(checkpoint, &context.key);
    MT_KEPT(checkpoint, context, row)->merged_into = merged_into;
}

static void merge_account(struct mt_checkpoint_state *checkpoint, uint32_t row)
{
    struct mt_kept_account account = *MT_KEPT(checkpoint, account, row);
    account.key.context = MT_KEPT(checkpoint, context, account.key.context)->merged_into;
    if (account.merged_into || !account.key.context)
        return;
    uint32_t merged_into = MT_TABLE_CLAIM(&checkpoint->accounts, &account.key);
    MT_KEPT(checkpoint, account, row)->merged_into = merged_into;
}

static uint32_t merged_moment(const struct mt_coarsening *coarsening,
                              const struct mt_checkpoint_state *checkpoint, uint32_t moment)
{
    return moment > checkpoint->moments.count ? coarsening->kept_moments + 1
                                              : MT_KEPT(checkpoint, moment, moment)->merged_into;
}

static void merge_sum(const struct mt_coarsening *coarsening, struct mt_checkpoint_state *checkpoint,
                      uint32_t row)
{
    struct mt_kept_sum sum = *MT_KEPT(checkpoint, sum, row); /* its row may be the next to be added */
    struct mt_sum_key key = sum.key;
    key.account = mt_checkpoint_state_final_account(checkpoint, key.account);
    key.born = merged_moment(coarsening, checkpoint, key.born);
    key.from = merged_moment(coarsening, checkpoint, key.from);
    key.died = merged_moment(coarsening, checkpoint, key.died);
    key.bucket = checkpoint->head.flags & MT_CHECKPOINT_NO_BUCKETS ? 0 : key.bucket;
    if (key.kind != MT_SUM_HELD || key.from != key.died)
        mt_checkpoint_state_add_sum(&checkpoint->sums, key, &sum.amount);
}

bool mt_coarsen_run(struct mt_coarsening *coarsening, struct mt_checkpoint_state *checkpoint, uint64_t rows)
{
    for (; rows && coarsening->contexts_left; rows--)
        merge_context(checkpoint, coarsening->contexts_left--);
    for (; rows && coarsening->accounts_left; rows--)
        merge_account(checkpoint, coarsening->accounts_left--);
    for (; rows && coarsening->sums_done < coarsening->old_sums; rows--)
        merge_sum(coarsening, checkpoint, ++coarsening->sums_done);
    if (!rows)
        return false;
    /* Of the moments that merge into one, the last is the one that was kept. */
    for (uint32_t row = 1; row <= checkpoint->moments.count; row++)
        *MT_KEPT(checkpoint, moment, MT_KEPT(checkpoint, moment, row)->merged_into) =
            *MT_KEPT(checkpoint, moment, row);
    checkpoint->moments.count = coarsening->kept_moments;
    return true;
}

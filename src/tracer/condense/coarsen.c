#include "tracer/condense/fold.h"

enum { MOST_ENDED_THREADS = 64, MOST_ENDED_NAMES = 256 };

/* Returns how many are kept. The last always is, since the steps after it must stay apart. */
static uint32_t choose_heirs(const struct mt_digest *digest)
{
    struct mt_past *past = digest->past;
    for (uint32_t row = 1; row <= past->moments.count; row++)
        MT_KEPT(past, moment, row)->is_peak = false;
    for (uint32_t row = 1; row <= past->heaps.count; row++) {
        uint32_t end_step = MT_KEPT(past, heap, row)->peak_end_step;
        MT_KEPT(past, moment, end_step ? mt_past_moment_after(past, end_step - 1) : 0)->is_peak = true;
    }
    uint32_t kept = 0;
    uint64_t kept_ns = 0;
    for (uint32_t row = 1; row <= past->moments.count; row++) {
        struct mt_kept_moment *moment = MT_KEPT(past, moment, row);
        uint64_t until_ns = moment->facts.time_ns + moment->facts.quiet_ns;
        bool is_due = moment->facts.quiet_ns && until_ns - kept_ns >= mt_digest_spacing_ns(digest, until_ns);
        moment->heir = kept + 1;
        kept += is_due || moment->facts.is_mark || moment->is_peak || row == past->moments.count;
        if (is_due || moment->facts.is_mark)
            kept_ns = until_ns;
    }
    return kept;
}

void mt_fold_begin(struct mt_fold *fold, const struct mt_digest *digest)
{
    *fold = (struct mt_fold){.kept_moments = choose_heirs(digest)};
    mt_table_init(&fold->sums, digest->past->arena, sizeof(struct mt_kept_sum), sizeof(struct mt_sum_key));
}

static uint32_t heir_of(const struct mt_fold *fold, const struct mt_past *past, uint32_t moment)
{
    return moment > past->moments.count ? fold->kept_moments + 1 : MT_KEPT(past, moment, moment)->heir;
}

static void fold_sum(struct mt_fold *fold, const struct mt_past *past, const struct mt_kept_sum *sum)
{
    struct mt_sum_key key = sum->key;
    uint32_t account = MT_KEPT(past, account, key.account)->heir;
    key.account = account ? account : key.account;
    key.born = heir_of(fold, past, key.born);
    key.from = heir_of(fold, past, key.from);
    key.died = heir_of(fold, past, key.died);
    key.bucket = past->head.flags & MT_PAST_NO_BUCKETS ? 0 : key.bucket;
    if (key.kind != MT_SUM_HELD || key.from != key.died)
        mt_past_add_sum(&fold->sums, key, &sum->amount);
}

bool mt_fold_run(struct mt_fold *fold, struct mt_past *past, uint64_t sums)
{
    for (; sums && fold->done < past->sums.count; sums--)
        fold_sum(fold, past, MT_KEPT(past, sum, ++fold->done));
    if (fold->done < past->sums.count)
        return false;
    mt_table_clear(&past->sums);
    past->sums = fold->sums;
    /* Of the moments with one heir, the last is the one that was kept. */
    for (uint32_t row = 1; row <= past->moments.count; row++)
        *MT_KEPT(past, moment, MT_KEPT(past, moment, row)->heir) = *MT_KEPT(past, moment, row);
    past->moments.count = fold->kept_moments;
    return true;
}

/* Returns whether any was merged. The newest keep their tids. */
static bool merge_ended_threads(struct mt_past *past)
{
    uint32_t count = past->threads.count, ended = 0, names = 0;
    for (uint32_t row = 1; row <= count; row++)
        names += !MT_KEPT(past, thread, row)->key.serial;
    for (uint32_t row = count; row > 0; row--) {
        struct mt_kept_thread thread = *MT_KEPT(past, thread, row);
        if (!thread.key.serial || thread.is_running || ++ended <= MOST_ENDED_THREADS)
            continue;
        struct mt_thread_key key = {0};
        memcpy(key.name, thread.name, sizeof key.name);
        if (!MT_TABLE_FIND(&past->threads, &key) && ++names > MOST_ENDED_NAMES) {
            key = (struct mt_thread_key){.name = "[ended]"};
            past->head.flags |= MT_PAST_NAMES_LOST;
        }
        uint32_t heir = mt_past_ended_threads(past, key.name);
        MT_KEPT(past, thread, heir)->count++;
        MT_KEPT(past, thread, row)->heir = heir;
    }
    return ended > MOST_ENDED_THREADS;
}

void mt_fold_threads(struct mt_past *past, struct mt_sources *sources)
{
    /* A writer passes to another thread only once its own has ended. */
    for (uint32_t writer = 0; writer < sources->writers.count; writer++) {
        struct mt_thread_key key = {.serial = mt_sources_writer(sources, writer)->position.thread};
        MT_KEPT(past, thread, MT_TABLE_FIND(&past->threads, &key))->is_running = true;
    }
    if (!merge_ended_threads(past))
        return;
    for (uint32_t row = past->contexts.count; row > 0; row--) {
        struct mt_past_context key = MT_KEPT(past, context, row)->key;
        key.thread = MT_KEPT(past, thread, (uint32_t)key.thread)->heir;
        uint32_t heir = key.thread ? mt_past_context(past, &key) : 0;
        MT_KEPT(past, context, row)->heir = heir;
    }
    for (uint32_t row = past->accounts.count; row > 0; row--) {
        struct mt_account_key key = MT_KEPT(past, account, row)->key;
        key.context = MT_KEPT(past, context, key.context)->heir;
        uint32_t heir = key.context ? MT_TABLE_CLAIM(&past->accounts, &key) : 0;
        MT_KEPT(past, account, row)->heir = heir;
    }
}

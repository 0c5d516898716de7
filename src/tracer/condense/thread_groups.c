#include "tracer/condense/thread_groups.h"

enum { MOST_ENDED_THREADS = 64, MOST_ENDED_NAMES = 256, SAMPLED_ACCOUNTS = 1 << 13 };

static const uint64_t groupings[MT_GROUPINGS] = {
    MT_CHECKPOINT_THREADS_GROUPED, MT_CHECKPOINT_THREADS_GROUPED | MT_CHECKPOINT_THREADS_AS_ONE};

/* The group of a thread with this name. A pool's threads mostly differ in a number, which becomes `*`. */
static struct mt_thread_key group_of(const char name[MT_THREAD_NAME_BYTES], uint64_t flags)
{
    if (flags & MT_CHECKPOINT_THREADS_AS_ONE)
        return (struct mt_thread_key){.name = "[threads]"};
    struct mt_thread_key key = {0};
    for (size_t from = 0, to = 0; from < MT_THREAD_NAME_BYTES; from++) {
        if (name[from] < '0' || name[from] > '9')
            key.name[to++] = name[from];
        else if (to == 0 || key.name[to - 1] != '*')
            key.name[to++] = '*';
    }
    return key;
}

uint32_t mt_thread_groups_owner(struct mt_checkpoint_state *checkpoint, uint32_t row)
{
    const struct mt_kept_thread *thread = MT_KEPT(checkpoint, thread, row);
    if (!(checkpoint->head.flags & MT_CHECKPOINT_THREADS_GROUPED))
        return thread->merged_into ? thread->merged_into : row;
    struct mt_thread_key key = group_of(thread->name, checkpoint->head.flags);
    return mt_checkpoint_state_thread_group(checkpoint, key.name);
}

/* A writer passes to another thread only once its own has ended. */
static void find_running(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources)
{
    for (uint32_t row = 1; row <= checkpoint->threads.count; row++)
        MT_KEPT(checkpoint, thread, row)->is_running = false;
    for (uint32_t writer = 0; writer < sources->writers.count; writer++) {
        struct mt_thread_key key = {.serial = mt_sources_writer(sources, writer)->position.thread};
        MT_KEPT(checkpoint, thread, MT_TABLE_FIND(&checkpoint->threads, &key))->is_running = true;
    }
}

void mt_thread_groups_merge_ended(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources)
{
    find_running(checkpoint, sources);
    uint32_t count = checkpoint->threads.count, ended = 0, names = 0;
    for (uint32_t row = 1; row <= count; row++)
        names += !MT_KEPT(checkpoint, thread, row)->key.serial;
    for (uint32_t row = count; row > 0; row--) {
        struct mt_kept_thread thread = *MT_KEPT(checkpoint, thread, row);
        if (!thread.key.serial || thread.is_running || thread.merged_into || ++ended <= MOST_ENDED_THREADS)
            continue;
        struct mt_thread_key key = {0};
        memcpy(key.name, thread.name, sizeof key.name);
        if (!MT_TABLE_FIND(&checkpoint->threads, &key) && ++names > MOST_ENDED_NAMES) {
            key = (struct mt_thread_key){.name = "[ended]"};
            checkpoint->head.flags |= MT_CHECKPOINT_NAMES_LOST;
        }
        uint32_t merged_into = mt_checkpoint_state_thread_group(checkpoint, key.name);
        MT_KEPT(checkpoint, thread, merged_into)->count++;
        MT_KEPT(checkpoint, thread, row)->merged_into = merged_into;
    }
}

void mt_thread_groups_begin_trial(struct mt_grouping_trial *trial, uint64_t likely_accounts)
{
    memset(trial, 0, sizeof *trial);
    trial->sampled_below = UINT64_MAX / (likely_accounts / SAMPLED_ACCOUNTS + 1);
}

void mt_thread_groups_try(struct mt_grouping_trial *trial, const struct mt_checkpoint_state *checkpoint,
                          const struct mt_checkpoint_account *account)
{
    if (account->node * MT_GOLDEN > trial->sampled_below)
        return;
    struct mt_checkpoint_context context = MT_KEPT(checkpoint, context, (uint32_t)account->context)->key;
    const char *name = MT_KEPT(checkpoint, thread, (uint32_t)context.thread)->name;
    context.thread = 0;
    uint32_t shared = mt_crc((uint32_t)account->node, &context, sizeof context);
    trial->before++;
    for (size_t i = 0; i < MT_GROUPINGS; i++) {
        struct mt_thread_key group = group_of(name, groupings[i]);
        uint64_t place = mt_crc(shared, &group, sizeof group) * MT_GOLDEN >> (64 - MT_TRIAL_FILTER_BITS);
        uint64_t *word = &trial->seen[i][place / 64], bit = UINT64_C(1) << place % 64;
        trial->after[i] += !(*word & bit);
        *word |= bit;
    }
}

uint64_t mt_thread_groups_wider(const struct mt_grouping_trial *trial,
                                const struct mt_checkpoint_state *checkpoint)
{
    for (size_t i = 0; i < MT_GROUPINGS; i++)
        if ((groupings[i] & ~checkpoint->head.flags) && 2 * trial->after[i] < trial->before)
            return groupings[i];
    return 0;
}

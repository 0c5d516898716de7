#include "tracer/condense/sum_merge.h"

#include <errno.h>

enum { READS_AT_ONCE = 64, USUAL_MOST_SUMS = 60000, SUMS_PER_CONTEXT = 16 };

void mt_sum_merge_init(struct mt_sum_merge *merge, struct mt_sum_runs *runs)
{
    merge->runs = runs;
    mt_table_init(&merge->sums, runs->checkpoint->arena, sizeof(struct mt_kept_sum),
                  sizeof(struct mt_sum_key));
}

int mt_sum_merge_begin(struct mt_sum_merge *merge, uint64_t likely_accounts)
{
    merge->run = 1;
    merge->node = merge->read_count = merge->sum_count = merge->account_count = 0;
    merge->next_node = MT_NO_NODE;
    merge->account = (struct mt_checkpoint_account){0};
    mt_thread_groups_begin_trial(&merge->trial, likely_accounts);
    int rc = 0;
    for (uint32_t row = 1; row <= merge->runs->runs.count && rc == 0; row++)
        rc = mt_sum_runs_rewind(merge->runs, mt_table_row(&merge->runs->runs, row));
    return rc;
}

static const struct mt_kept_sum *sum_at(const struct mt_sum_merge *merge, uint32_t row)
{
    return mt_table_row(&merge->sums, row);
}

static void sort_by_context(struct mt_sum_merge *merge)
{
    mt_row_order_resize(&merge->order, merge->sums.arena, merge->sums.count);
    for (uint32_t row = 1; row <= merge->order.count; row++)
        merge->order.rows[row - 1] = (struct mt_ordered_row){sum_at(merge, row)->key.account, row};
    mt_row_order_sort(&merge->order);
}

static int read_sum(struct mt_sum_merge *merge, struct mt_sum_run *run)
{
    struct mt_sum_key key = mt_sum_runs_key(merge->runs, run);
    if (key.kind != MT_SUM_HELD || key.from != key.died)
        mt_checkpoint_state_add_sum(&merge->sums, key, &run->reader.sum.amount);
    merge->read_count++;
    return mt_sum_runs_advance(merge->runs, run);
}

/* Leaves `order` filled once there are sums to give. */
static int gather(struct mt_sum_merge *merge)
{
    const struct mt_table *runs = &merge->runs->runs;
    uint32_t most = USUAL_MOST_SUMS + SUMS_PER_CONTEXT * merge->runs->checkpoint->contexts.count;
    for (unsigned reads = 0; merge->run <= runs->count && merge->sums.count < most;) {
        struct mt_sum_run *run = mt_table_row(runs, merge->run);
        if (run->node != merge->node) {
            merge->next_node = MT_MIN(merge->next_node, run->node);
            merge->run++;
            continue;
        }
        int rc = read_sum(merge, run);
        if (rc < 0 || ++reads == READS_AT_ONCE)
            return rc;
    }
    sort_by_context(merge);
    if (merge->run > runs->count && !merge->sums.count) {
        merge->node = merge->next_node;
        merge->next_node = MT_NO_NODE;
        merge->run = 1;
    }
    return merge->sums.arena->failed ? -ENOMEM : 0;
}

static void give(struct mt_sum_merge *merge)
{
    const struct mt_kept_sum *sum = sum_at(merge, merge->order.rows[merge->given++].row);
    if (merge->account.context != sum->key.account || merge->account.node != merge->node) {
        merge->account = (struct mt_checkpoint_account){sum->key.account, merge->node};
        merge->account_count++;
        mt_thread_groups_try(&merge->trial, merge->runs->checkpoint, &merge->account);
    }
    merge->sum = mt_checkpoint_state_entry(sum);
    merge->sum_count++;
    if (merge->given == merge->order.count) {
        mt_table_empty(&merge->sums);
        merge->given = merge->order.count = 0;
    }
}

int mt_sum_merge_next(struct mt_sum_merge *merge)
{
    if (merge->node == MT_NO_NODE)
        return MT_MERGE_END;
    int rc = merge->order.count ? 0 : gather(merge);
    if (rc < 0 || !merge->order.count)
        return rc < 0 ? rc : MT_MERGE_NOT_YET;
    give(merge);
    return MT_MERGE_SUM;
}

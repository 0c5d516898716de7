#include "tracer/condense/sum_runs.h"

enum { SPILLED_BATCH_BYTES = 8 << 10 };

struct batch {
    uint8_t *raw;
    size_t bytes;
};

void mt_sum_runs_init(struct mt_sum_runs *runs, struct mt_checkpoint_state *checkpoint,
                      struct mt_sources *sources, uint32_t first, uint32_t end)
{
    runs->checkpoint = checkpoint;
    runs->sources = sources;
    mt_table_init(&runs->runs, checkpoint->arena, sizeof(struct mt_sum_run), 0);
    mt_table_init(&runs->batches, checkpoint->arena, sizeof(struct batch), 0);
    if (!checkpoint->arena->failed)
        *(struct mt_sum_run *)mt_table_append(&runs->runs) = (struct mt_sum_run){.first = first, .end = end};
}

static struct mt_account_key account_of(const struct mt_checkpoint_state *checkpoint, uint32_t sum)
{
    return MT_KEPT(checkpoint, account, MT_KEPT(checkpoint, sum, sum)->key.account)->key;
}

static void sort_by_stack(struct mt_sum_runs *runs)
{
    struct mt_checkpoint_state *checkpoint = runs->checkpoint;
    mt_row_order_resize(&runs->order, checkpoint->arena, checkpoint->sums.count);
    for (uint32_t row = 1; row <= runs->order.count; row++)
        runs->order.rows[row - 1] = (struct mt_ordered_row){account_of(checkpoint, row).node, row};
    mt_row_order_sort(&runs->order);
}

/* Returns how many of the sorted sums are written by its end. */
static uint32_t write_batch(struct mt_sum_runs *runs, uint32_t done)
{
    struct mt_checkpoint_state *checkpoint = runs->checkpoint;
    uint8_t *raw = mt_arena_take(checkpoint->arena, SPILLED_BATCH_BYTES);
    if (!raw)
        return runs->order.count;
    mt_batch_begin(&runs->writer, raw, SPILLED_BATCH_BYTES);
    for (; done < runs->order.count && !mt_batch_is_full(&runs->writer); done++) {
        uint32_t row = runs->order.rows[done].row;
        struct mt_account_key key = account_of(checkpoint, row);
        struct mt_checkpoint_sum entry = mt_checkpoint_state_entry(MT_KEPT(checkpoint, sum, row));
        mt_batch_put(&runs->writer, &(struct mt_checkpoint_account){key.context, key.node}, &entry);
    }
    *(struct batch *)mt_table_append(&runs->batches) = (struct batch){raw, mt_batch_end(&runs->writer)};
    runs->spilled_bytes += SPILLED_BATCH_BYTES;
    return done;
}

void mt_sum_runs_spill(struct mt_sum_runs *runs)
{
    struct mt_checkpoint_state *checkpoint = runs->checkpoint;
    size_t step_bytes = (checkpoint->moments.count + 1) * sizeof(uint32_t);
    uint32_t *steps = checkpoint->sums.count ? mt_arena_take(checkpoint->arena, step_bytes) : NULL;
    if (!steps)
        return;
    steps[0] = 0;
    for (uint32_t row = 1; row <= checkpoint->moments.count; row++)
        steps[row] = MT_KEPT(checkpoint, moment, row)->end_step;
    uint32_t first = runs->batches.count + 1;
    sort_by_stack(runs);
    for (uint32_t done = 0; done < runs->order.count;)
        done = write_batch(runs, done);
    *(struct mt_sum_run *)mt_table_append(&runs->runs) =
        (struct mt_sum_run){.first = first, .end = runs->batches.count + 1, .steps = steps};
    runs->spilled_sums += checkpoint->sums.count;
    runs->spilled_bytes += step_bytes;
    mt_table_rewind(&checkpoint->sums);
}

static int open_batch(struct mt_sum_runs *runs, struct mt_sum_run *run)
{
    if (run->steps) {
        const struct batch *batch = mt_table_row(&runs->batches, run->next++);
        return mt_batch_open(&run->reader, batch->raw, batch->bytes);
    }
    long bytes = mt_sources_read_checkpoint(runs->sources, run->next++, runs->raw, sizeof runs->raw);
    return bytes < 0 ? (int)bytes : mt_batch_open(&run->reader, runs->raw, (size_t)bytes);
}

int mt_sum_runs_advance(struct mt_sum_runs *runs, struct mt_sum_run *run)
{
    int rc = 0;
    while (rc == 0 && (rc = mt_batch_take(&run->reader)) == 0 && run->next < run->end)
        rc = open_batch(runs, run);
    run->node = rc > 0 ? run->reader.account.node : MT_NO_NODE;
    return MT_MIN(rc, 0);
}

int mt_sum_runs_rewind(struct mt_sum_runs *runs, struct mt_sum_run *run)
{
    run->next = run->first;
    run->reader = (struct mt_batch_reader){0};
    return mt_sum_runs_advance(runs, run);
}

static uint32_t present_moment(const struct mt_sum_runs *runs, const struct mt_sum_run *run, uint64_t moment)
{
    return mt_checkpoint_state_moment_after(runs->checkpoint,
                                            run->steps ? run->steps[moment] : (uint32_t)moment);
}

struct mt_sum_key mt_sum_runs_key(const struct mt_sum_runs *runs, const struct mt_sum_run *run)
{
    const struct mt_checkpoint_state *checkpoint = runs->checkpoint;
    const struct mt_checkpoint_sum *sum = &run->reader.sum;
    uint32_t context = (uint32_t)run->reader.account.context;
    while (MT_KEPT(checkpoint, context, context)->merged_into)
        context = MT_KEPT(checkpoint, context, context)->merged_into;
    uint32_t born = present_moment(runs, run, sum->born);
    uint32_t from = sum->from == sum->born ? born : present_moment(runs, run, sum->from);
    uint32_t died = sum->died == sum->from ? from : present_moment(runs, run, sum->died);
    uint8_t bucket = checkpoint->head.flags & MT_CHECKPOINT_NO_BUCKETS ? 0 : sum->bucket;
    return (struct mt_sum_key){context, born, sum->kind, from, died, bucket};
}

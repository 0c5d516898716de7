/* checkpoint_load.c: the checkpoint's threads, contexts and accounts get the rows that are their numbers.
 * Each of its moments stands for one step. */
#include "tracer/condense/checkpoint_packets.h"

#include <errno.h>

static bool is_row(const struct mt_table *table, uint64_t row, struct mt_cursor *fields)
{
    fields->overrun |= row == 0 || row > table->count;
    return !fields->overrun;
}

static void load_position(struct mt_sources *sources, struct mt_cursor *fields)
{
    struct mt_checkpoint_position position;
    MT_TAKE_NUMBERS(fields, &position);
    mt_sources_writer(sources, position.writer)->position = position;
}

static void load_moment(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_moment moment;
    mt_checkpoint_take_moment(fields, &moment);
    mt_checkpoint_state_add_moment(checkpoint, &moment, ++checkpoint->step);
    checkpoint->rss = moment.rss;
}

static void load_heap(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_heap heap;
    MT_TAKE_NUMBERS(fields, &heap);
    fields->overrun |= heap.peak_moment > checkpoint->moments.count;
    uint32_t row = mt_checkpoint_state_heap(checkpoint, heap.heap);
    *MT_KEPT(checkpoint, heap, row) = (struct mt_kept_heap){
        .heap = heap.heap,
        .bytes = mt_real_value(heap.real_bytes, fields),
        .peak_bytes = mt_real_value(heap.real_peak_bytes, fields),
        .unseen_cpu_ns = mt_real_value(heap.real_unseen_cpu_ns, fields),
        .byte_interval = heap.byte_interval,
        .object_interval = heap.object_interval,
        .largest_bytes = heap.largest_bytes,
        .peak_end_step = (uint32_t)heap.peak_moment,
    };
}

static void load_thread(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_thread facts;
    char name[MT_THREAD_NAME_BYTES];
    MT_TAKE_NUMBERS(fields, &facts);
    mt_checkpoint_state_name_thread(name, mt_take_bytes(fields));
    uint32_t row = facts.serial ? mt_checkpoint_state_thread(checkpoint, facts.serial)
                                : mt_checkpoint_state_thread_group(checkpoint, name);
    struct mt_kept_thread *thread = MT_KEPT(checkpoint, thread, row);
    memcpy(thread->name, name, sizeof name);
    thread->tid = facts.tid;
    thread->count = facts.count - mt_take_number(fields);
}

static void load_context(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_context context;
    MT_TAKE_NUMBERS(fields, &context);
    if (is_row(&checkpoint->threads, context.thread, fields))
        mt_checkpoint_state_context(checkpoint, &context);
}

static void load_accounts(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_account account = {0};
    while (mt_checkpoint_take_account(fields, &account) &&
           is_row(&checkpoint->contexts, account.context, fields)) {
        struct mt_account_key key = {(uint32_t)account.context, (uint32_t)account.node};
        /* Blocks and each batch of sums have their own, so a key may come again. The last is then found. */
        mt_table_add(&checkpoint->accounts, &key);
    }
}

static void load_sums(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_sum sum = {0};
    while (mt_checkpoint_take_sum(fields, &sum) && is_row(&checkpoint->accounts, sum.account, fields) &&
           is_row(&checkpoint->moments, sum.died + 1, fields)) {
        struct mt_sum_key key = {sum.account, sum.born + 1, sum.kind, sum.from + 1, sum.died + 1, sum.bucket};
        mt_checkpoint_state_add_sum(&checkpoint->sums, key, &sum.amount);
    }
}

static void load_blocks(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_block block = {0};
    while (mt_checkpoint_take_block(fields, &block) && is_row(&checkpoint->accounts, block.account, fields) &&
           is_row(&checkpoint->moments, block.from + 1, fields)) {
        struct mt_packed_block *packed = mt_kept_blocks_claim(&checkpoint->kept_blocks, block.id);
        mt_kept_blocks_set(&checkpoint->kept_blocks, packed, (uint32_t)block.account, block.bytes,
                           (uint32_t)block.born);
        if (block.weight > 0) {
            struct mt_wide_block *wide = mt_kept_blocks_widen(&checkpoint->kept_blocks, packed);
            wide->weight = block.weight;
            wide->from = (uint32_t)block.from;
        }
    }
}

static void load_awaited(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    struct mt_checkpoint_awaited awaited;
    MT_TAKE_NUMBERS(fields, &awaited);
    struct mt_wide_block change = {awaited.shrunk_bytes, awaited.interval,
                                   .ending = MT_MIN(awaited.ending, MT_END_TEMPORARY)};
    mt_kept_blocks_await(&checkpoint->kept_blocks, awaited.id, &change);
}

static void load_head(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    MT_TAKE_NUMBERS(fields, &checkpoint->head);
}

static void load_trend(struct mt_checkpoint_state *checkpoint, struct mt_cursor *fields)
{
    if (checkpoint->trend_count < MT_TREND_POINTS)
        mt_checkpoint_take_trend(fields, &checkpoint->trend[checkpoint->trend_count]);
    checkpoint->trend_count = MT_MIN(checkpoint->trend_count + 1, MT_TREND_POINTS);
}

static void (*const loaders[])(struct mt_checkpoint_state *, struct mt_cursor *) = {
    [0] = load_head,
    [MT_RECORD_CHECKPOINT_MOMENT - MT_RECORD_CHECKPOINT_HEAD] = load_moment,
    [MT_RECORD_CHECKPOINT_HEAP - MT_RECORD_CHECKPOINT_HEAD] = load_heap,
    [MT_RECORD_CHECKPOINT_TREND - MT_RECORD_CHECKPOINT_HEAD] = load_trend,
    [MT_RECORD_CHECKPOINT_THREAD - MT_RECORD_CHECKPOINT_HEAD] = load_thread,
    [MT_RECORD_CHECKPOINT_CONTEXT - MT_RECORD_CHECKPOINT_HEAD] = load_context,
    [MT_RECORD_CHECKPOINT_ACCOUNTS - MT_RECORD_CHECKPOINT_HEAD] = load_accounts,
    [MT_RECORD_CHECKPOINT_SUMS - MT_RECORD_CHECKPOINT_HEAD] = load_sums,
    [MT_RECORD_CHECKPOINT_BLOCKS - MT_RECORD_CHECKPOINT_HEAD] = load_blocks,
    [MT_RECORD_CHECKPOINT_AWAITED - MT_RECORD_CHECKPOINT_HEAD] = load_awaited,
};

int mt_load_packet(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources, const uint8_t *raw,
                   size_t bytes)
{
    for (struct mt_cursor records = {raw, raw + bytes, false}; records.at < records.end;) {
        uint8_t kind = *records.at++;
        struct mt_cursor fields = mt_take_bytes(&records);
        if (kind == MT_RECORD_CHECKPOINT_POSITION)
            load_position(sources, &fields);
        else if (kind >= MT_RECORD_CHECKPOINT_HEAD && kind < MT_RECORD_CHECKPOINT_HEAD + MT_COUNT(loaders))
            loaders[kind - MT_RECORD_CHECKPOINT_HEAD](checkpoint, &fields);
        else
            mt_checkpoint_state_carry(checkpoint, kind, fields);
        if (records.overrun || fields.overrun)
            return -EBADMSG;
    }
    return 0;
}

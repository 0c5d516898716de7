/* checkpoint_store.c: each put function writes at most one item, and returns false once its section has no
 * more. */
#include "tracer/condense/checkpoint_packets.h"

#include "tracer/output/stream.h"

#include <errno.h>

enum { MOST_ITEM_BYTES = 512, FULL_RECORD_BYTES = 32 << 10, ITEMS_AT_ONCE = 2048, BLOCKS_PER_ITEM = 16 };

static void close_record(struct mt_store *store)
{
    if (store->record)
        store->at = mt_record_end(store->record, store->at);
    store->record = NULL;
}

static void open_record(struct mt_store *store, enum mt_record_kind kind)
{
    close_record(store);
    store->record = store->at;
    store->at = mt_record_begin(store->record, kind);
    memset(&store->last, 0, sizeof store->last);
}

static void continue_series(struct mt_store *store, enum mt_record_kind kind)
{
    if (!store->record || *store->record != kind || store->at - store->record > FULL_RECORD_BYTES)
        open_record(store, kind);
}

static void put_numbers(struct mt_store *store, enum mt_record_kind kind, const void *numbers, size_t bytes)
{
    open_record(store, kind);
    store->at = mt_put_numbers(store->at, numbers, bytes);
}

#define PUT(store, kind, numbers) put_numbers(store, kind, numbers, sizeof *(numbers))

static void *next_row(struct mt_store *store, const struct mt_table *table)
{
    return store->done < table->count ? mt_table_row(table, (uint32_t)++store->done) : NULL;
}

static bool put_head(struct mt_store *store)
{
    PUT(store, MT_RECORD_CHECKPOINT_HEAD, &store->checkpoint->head);
    return false;
}

static bool put_position(struct mt_store *store)
{
    const struct mt_source *source = next_row(store, &store->sources->writers);
    if (source)
        PUT(store, MT_RECORD_CHECKPOINT_POSITION, &source->position);
    return source;
}

static bool put_moment(struct mt_store *store)
{
    const struct mt_kept_moment *moment = next_row(store, &store->checkpoint->moments);
    if (moment)
        PUT(store, MT_RECORD_CHECKPOINT_MOMENT, &moment->facts);
    return moment;
}

static bool put_heap(struct mt_store *store)
{
    const struct mt_kept_heap *heap = next_row(store, &store->checkpoint->heaps);
    if (!heap)
        return false;
    mt_checkpoint_state_sum_heaps(store->checkpoint);
    struct mt_checkpoint_heap facts = {
        .heap = heap->heap,
        .peak_moment = heap->peak_end_step
                           ? mt_checkpoint_state_moment_after(store->checkpoint, heap->peak_end_step - 1)
                           : 0,
        .real_bytes = mt_real_from(heap->bytes),
        .real_peak_bytes = mt_real_from(heap->peak_bytes),
        .real_unseen_cpu_ns = mt_real_from(heap->unseen_cpu_ns),
        .byte_interval = heap->byte_interval,
        .object_interval = heap->object_interval,
        .largest_bytes = heap->largest_bytes,
    };
    PUT(store, MT_RECORD_CHECKPOINT_HEAP, &facts);
    return true;
}

static bool put_trend(struct mt_store *store)
{
    if (store->done == store->checkpoint->trend_count)
        return false;
    open_record(store, MT_RECORD_CHECKPOINT_TREND);
    store->at = mt_checkpoint_put_trend(store->at, &store->checkpoint->trend[store->done++]);
    return true;
}

static bool put_thread(struct mt_store *store)
{
    struct mt_kept_thread *thread = next_row(store, &store->checkpoint->threads);
    if (thread && !thread->merged_into) {
        struct mt_checkpoint_thread facts = {thread->key.serial, thread->tid, MT_MAX(thread->count, 1)};
        PUT(store, MT_RECORD_CHECKPOINT_THREAD, &facts);
        store->at = mt_put_text(store->at, thread->name, sizeof thread->name);
        store->at = mt_put_number(store->at, thread->count == 0);
        thread->number = ++store->numbered;
    }
    return thread;
}

static bool put_context(struct mt_store *store)
{
    struct mt_kept_context *context = next_row(store, &store->checkpoint->contexts);
    if (context && !context->merged_into) {
        struct mt_checkpoint_context facts = context->key;
        facts.thread = MT_KEPT(store->checkpoint, thread, (uint32_t)facts.thread)->number;
        PUT(store, MT_RECORD_CHECKPOINT_CONTEXT, &facts);
        context->number = ++store->numbered;
    }
    return context;
}

static struct mt_kept_account *final_account(const struct mt_checkpoint_state *checkpoint, uint32_t row)
{
    return MT_KEPT(checkpoint, account, mt_checkpoint_state_final_account(checkpoint, row));
}

/* Returns false after the last. `*block` is NULL between two groups, and for one that is gone. */
static bool next_block(struct mt_store *store, const struct mt_packed_block **block, uint64_t *id)
{
    const struct mt_table *groups = &store->checkpoint->kept_blocks.groups;
    *block = NULL;
    if (store->done == groups->count)
        return false;
    const struct mt_block_group *group = mt_table_row(groups, (uint32_t)store->done + 1);
    if (store->in_group == group->used) {
        store->done++;
        store->in_group = 0;
    } else if (group->blocks[store->in_group++].account) {
        *block = &group->blocks[store->in_group - 1];
        *id = group->number << MT_GROUP_ID_BITS | (*block)->id;
    }
    return true;
}

/* Only the accounts that have a live block are listed, so only those are loaded again. */
static bool find_used_accounts(struct mt_store *store)
{
    const struct mt_checkpoint_state *checkpoint = store->checkpoint;
    const struct mt_packed_block *block;
    uint64_t id;
    for (int i = 0; i < BLOCKS_PER_ITEM; i++) {
        if (!next_block(store, &block, &id))
            return false;
        if (block)
            final_account(checkpoint, mt_kept_blocks_read(&checkpoint->kept_blocks, block).account)->number =
                1;
    }
    return true;
}

static bool put_account(struct mt_store *store)
{
    struct mt_kept_account *account = next_row(store, &store->checkpoint->accounts);
    if (account && account->number) {
        struct mt_checkpoint_account entry = {
            MT_KEPT(store->checkpoint, context, account->key.context)->number, account->key.node};
        continue_series(store, MT_RECORD_CHECKPOINT_ACCOUNTS);
        store->at = mt_checkpoint_put_account(store->at, &entry, &store->last.account);
        account->number = ++store->block_accounts;
    }
    return account;
}

/* Neighbours are mostly born between the same two moments. */
static uint64_t moment_of(const struct mt_checkpoint_state *checkpoint, uint32_t step, uint64_t guess)
{
    bool is_right = step < MT_KEPT(checkpoint, moment, (uint32_t)guess + 1)->end_step &&
                    (guess == 0 || step >= MT_KEPT(checkpoint, moment, (uint32_t)guess)->end_step);
    return is_right ? guess : mt_checkpoint_state_moment_after(checkpoint, step) - 1;
}

static void put_block(struct mt_store *store, uint64_t id, const struct mt_packed_block *block)
{
    const struct mt_checkpoint_state *checkpoint = store->checkpoint;
    struct mt_wide_block whole = mt_kept_blocks_read(&checkpoint->kept_blocks, block);
    if (!whole.account) {
        struct mt_checkpoint_awaited awaited = {id, whole.ending, whole.bytes, whole.interval};
        PUT(store, MT_RECORD_CHECKPOINT_AWAITED, &awaited);
        return;
    }
    continue_series(store, MT_RECORD_CHECKPOINT_BLOCKS);
    struct mt_checkpoint_block entry = {id, final_account(checkpoint, whole.account)->number, whole.bytes,
                                        .weight = whole.weight};
    entry.born = moment_of(checkpoint, block->born, store->last.block.born);
    entry.from = moment_of(checkpoint, whole.from, entry.born);
    store->at = mt_checkpoint_put_block(store->at, &entry, &store->last.block);
}

static bool put_next_block(struct mt_store *store)
{
    const struct mt_packed_block *block;
    uint64_t id = 0;
    bool is_more = next_block(store, &block, &id);
    if (block)
        put_block(store, id, block);
    return is_more;
}

static bool put_scan_record(struct mt_store *store, const struct mt_kept_scan *scan)
{
    if (store->done == scan->bytes)
        return false;
    const uint8_t *record = scan->records + store->done;
    struct mt_cursor rest = {record + 1, scan->records + scan->bytes, false};
    size_t bytes = (size_t)(mt_take_bytes(&rest).end - record);
    close_record(store);
    if (bytes <= MOST_ITEM_BYTES / 2)
        store->at = mempcpy(store->at, record, bytes);
    store->done += bytes;
    return true;
}

static bool put_whole_scan(struct mt_store *store)
{
    return put_scan_record(store, &store->checkpoint->whole_scan);
}

static bool put_open_scan(struct mt_store *store)
{
    return put_scan_record(store, &store->checkpoint->open_scan);
}

static bool (*const sections[])(struct mt_store *) = {
    put_head,    put_position,       put_moment,  put_heap,       put_trend,      put_thread,
    put_context, find_used_accounts, put_account, put_next_block, put_whole_scan, put_open_scan,
};

static int seal(struct mt_store *store, size_t bytes)
{
    struct mt_packet_header model = {.kind = MT_PACKET_CHECKPOINT,
                                     .writer = store->generation,
                                     .raw_bytes = (uint32_t)bytes,
                                     .sequence = store->packet_count++};
    store->at = NULL;
    store->written_bytes += bytes;
    if (store->packet_count >> MT_CHECKPOINT_PACKET_BITS)
        return -EFBIG;
    return mt_stream_seal(MT_LIFETIME_CHECKPOINT, model, store->raw);
}

static int store_sections(struct mt_store *store)
{
    store->at = store->at ? store->at : store->raw;
    for (int items = 0;
         store->section < MT_COUNT(sections) && store->at + MOST_ITEM_BYTES <= store->raw + store->capacity;
         items++) {
        if (items == ITEMS_AT_ONCE)
            return 1;
        if (!sections[store->section](store)) {
            store->section++;
            store->done = store->numbered = 0;
        }
    }
    close_record(store);
    int rc = store->at > store->raw ? seal(store, (size_t)(store->at - store->raw)) : 0;
    store->at = NULL;
    store->first_sum_packet = store->packet_count;
    store->batch->numbered = store->block_accounts;
    return rc < 0 ? rc : 1;
}

static int store_sums(struct mt_store *store)
{
    struct mt_sum_merge *merge = store->merge;
    uint64_t read_before = merge->read_count;
    int outcome = MT_MERGE_NOT_YET;
    while (outcome != MT_MERGE_END && !(store->at && mt_batch_is_full(store->batch))) {
        if (merge->read_count >= read_before + ITEMS_AT_ONCE)
            return 1;
        outcome = mt_sum_merge_next(merge);
        if (outcome < 0)
            return outcome;
        if (outcome != MT_MERGE_SUM)
            continue;
        if (!store->at)
            mt_batch_begin(store->batch, store->at = store->raw, store->capacity);
        struct mt_checkpoint_account account = {
            MT_KEPT(store->checkpoint, context, (uint32_t)merge->account.context)->number,
            merge->account.node};
        mt_batch_put(store->batch, &account, &merge->sum);
    }
    int rc = store->at ? seal(store, mt_batch_end(store->batch)) : 0;
    return rc < 0 ? rc : outcome != MT_MERGE_END;
}

int mt_store_advance(struct mt_store *store)
{
    return store->section < MT_COUNT(sections) ? store_sections(store) : store_sums(store);
}

#include "tracer/condense/checkpoint_state.h"

#include "tracer/state/tracer.h"

void mt_checkpoint_state_init(struct mt_checkpoint_state *checkpoint, struct mt_arena *arena)
{
    checkpoint->arena = arena;
    checkpoint->head.flags = mt_tracer.config.paused ? MT_CHECKPOINT_PAUSED : 0;
    mt_table_init(&checkpoint->moments, arena, sizeof(struct mt_kept_moment), 0);
    mt_table_init(&checkpoint->heaps, arena, sizeof(struct mt_kept_heap), sizeof(uint64_t));
    mt_table_init(&checkpoint->threads, arena, sizeof(struct mt_kept_thread), sizeof(struct mt_thread_key));
    mt_table_init(&checkpoint->contexts, arena, sizeof(struct mt_kept_context),
                  sizeof(struct mt_checkpoint_context));
    mt_table_init(&checkpoint->accounts, arena, sizeof(struct mt_kept_account),
                  sizeof(struct mt_account_key));
    mt_table_init(&checkpoint->sums, arena, sizeof(struct mt_kept_sum), sizeof(struct mt_sum_key));
    mt_kept_blocks_init(&checkpoint->kept_blocks, arena);
    for (unsigned row = 1; row <= MT_ROW_OF_ALLOCATORS && !arena->failed; row++)
        mt_checkpoint_state_heap(checkpoint, row == MT_ROW_OF_ALLOCATORS ? MT_HEAP_ALLOCATORS
                                                                         : mt_trend_heap_number(row - 1));
}

uint32_t mt_checkpoint_state_heap(struct mt_checkpoint_state *checkpoint, uint64_t heap)
{
    return MT_TABLE_CLAIM(&checkpoint->heaps, &heap);
}

uint32_t mt_checkpoint_state_thread(struct mt_checkpoint_state *checkpoint, uint64_t serial)
{
    struct mt_thread_key key = {.serial = serial};
    uint32_t row = MT_TABLE_CLAIM(&checkpoint->threads, &key);
    MT_KEPT(checkpoint, thread, row)->count = 1;
    return row;
}

uint32_t mt_checkpoint_state_thread_group(struct mt_checkpoint_state *checkpoint,
                                          const char name[MT_THREAD_NAME_BYTES])
{
    struct mt_thread_key key = {0};
    memcpy(key.name, name, sizeof key.name);
    uint32_t row = MT_TABLE_CLAIM(&checkpoint->threads, &key);
    memcpy(MT_KEPT(checkpoint, thread, row)->name, key.name, sizeof key.name);
    return row;
}

uint32_t mt_checkpoint_state_context(struct mt_checkpoint_state *checkpoint,
                                     const struct mt_checkpoint_context *key)
{
    uint32_t row = MT_TABLE_CLAIM(&checkpoint->contexts, key);
    MT_KEPT(checkpoint, context, row)->heap_row = mt_checkpoint_state_heap(checkpoint, key->heap);
    return row;
}

void mt_checkpoint_state_name_thread(char name[MT_THREAD_NAME_BYTES], struct mt_cursor text)
{
    memset(name, 0, MT_THREAD_NAME_BYTES);
    memcpy(name, text.at, MT_MIN((size_t)(text.end - text.at), MT_THREAD_NAME_BYTES));
}

void mt_checkpoint_state_add_moment(struct mt_checkpoint_state *checkpoint,
                                    const struct mt_checkpoint_moment *facts, uint32_t end_step)
{
    checkpoint->arena->failed |= checkpoint->moments.count + 2 >= 1 << MT_MOMENT_BITS;
    *(struct mt_kept_moment *)mt_table_append(&checkpoint->moments) =
        (struct mt_kept_moment){.facts = *facts, .end_step = end_step};
}

uint32_t mt_checkpoint_state_moment_after(const struct mt_checkpoint_state *checkpoint, uint32_t step)
{
    uint32_t low = 1, high = checkpoint->moments.count + 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (MT_KEPT(checkpoint, moment, middle)->end_step <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(struct mt_arena *arena, struct mt_kept_scan *scan, size_t bytes)
{
    if (scan->bytes + bytes <= scan->capacity)
        return true;
    size_t capacity = 2 * (scan->bytes + bytes);
    uint8_t *records = mt_arena_take(arena, capacity);
    if (!records)
        return false;
    if (scan->bytes)
        memcpy(records, scan->records, scan->bytes);
    mt_arena_give(arena, scan->records, scan->capacity);
    *scan = (struct mt_kept_scan){records, scan->bytes, capacity};
    return true;
}

static bool is_whole(struct mt_cursor scan)
{
    struct {
        uint64_t occasion, flags, failure;
    } facts;
    MT_TAKE_NUMBERS(&scan, &facts);
    return facts.failure == MT_SCAN_WHOLE;
}

void mt_checkpoint_state_carry(struct mt_checkpoint_state *checkpoint, uint8_t kind, struct mt_cursor fields)
{
    struct mt_kept_scan *scan = &checkpoint->open_scan;
    size_t bytes = (size_t)(fields.end - fields.at);
    if (kind < MT_RECORD_SCAN_BEGIN || kind >= MT_RECORD_CHECKPOINT_HEAD)
        return;
    if (kind == MT_RECORD_SCAN_BEGIN)
        scan->bytes = 0;
    if (!make_room(checkpoint->arena, scan, MT_RECORD_PREFIX_BYTES + bytes))
        return;
    scan->records[scan->bytes] = kind;
    scan->bytes = (size_t)(mt_put_bytes(scan->records + scan->bytes + 1, fields.at, bytes) - scan->records);
    if (kind == MT_RECORD_SCAN && is_whole(fields)) {
        struct mt_kept_scan replaced = checkpoint->whole_scan;
        checkpoint->whole_scan = *scan;
        *scan = (struct mt_kept_scan){replaced.records, 0, replaced.capacity};
    }
}

#include "tracer/condense/past.h"

#include "tracer/tracer.h"

void mt_past_init(struct mt_past *past, struct mt_arena *arena)
{
    past->arena = arena;
    past->head.flags = mt_tracer.config.paused ? MT_PAST_PAUSED : 0;
    mt_table_init(&past->moments, arena, sizeof(struct mt_kept_moment), 0);
    mt_table_init(&past->heaps, arena, sizeof(struct mt_kept_heap), sizeof(uint64_t));
    mt_table_init(&past->threads, arena, sizeof(struct mt_kept_thread), sizeof(struct mt_thread_key));
    mt_table_init(&past->contexts, arena, sizeof(struct mt_kept_context), sizeof(struct mt_past_context));
    mt_table_init(&past->accounts, arena, sizeof(struct mt_kept_account), sizeof(struct mt_account_key));
    mt_table_init(&past->sums, arena, sizeof(struct mt_kept_sum), sizeof(struct mt_sum_key));
    mt_survivors_init(&past->survivors, arena);
    /* The heaps of the trend come first, in rows that are one more than their numbers. */
    for (uint64_t heap = 0; heap < MT_TREND_HEAPS && !arena->failed; heap++)
        mt_past_heap(past, heap);
}

uint32_t mt_past_heap(struct mt_past *past, uint64_t heap)
{
    return MT_TABLE_CLAIM(&past->heaps, &heap);
}

uint32_t mt_past_thread(struct mt_past *past, uint64_t serial)
{
    struct mt_thread_key key = {.serial = serial};
    uint32_t row = MT_TABLE_CLAIM(&past->threads, &key);
    MT_KEPT(past, thread, row)->count = 1;
    return row;
}

uint32_t mt_past_ended_threads(struct mt_past *past, const char name[MT_THREAD_NAME_BYTES])
{
    struct mt_thread_key key = {0};
    memcpy(key.name, name, sizeof key.name);
    uint32_t row = MT_TABLE_CLAIM(&past->threads, &key);
    memcpy(MT_KEPT(past, thread, row)->name, key.name, sizeof key.name);
    return row;
}

uint32_t mt_past_context(struct mt_past *past, const struct mt_past_context *key)
{
    uint32_t row = MT_TABLE_CLAIM(&past->contexts, key);
    MT_KEPT(past, context, row)->heap_row = mt_past_heap(past, key->heap);
    return row;
}

void mt_past_name_thread(char name[MT_THREAD_NAME_BYTES], struct mt_cursor text)
{
    memset(name, 0, MT_THREAD_NAME_BYTES);
    memcpy(name, text.at, MT_MIN((size_t)(text.end - text.at), MT_THREAD_NAME_BYTES));
}

void mt_past_add_moment(struct mt_past *past, const struct mt_past_moment *facts, uint32_t end_step)
{
    past->arena->failed |= past->moments.count + 2 >= 1 << MT_MOMENT_BITS;
    *(struct mt_kept_moment *)mt_table_append(&past->moments) =
        (struct mt_kept_moment){.facts = *facts, .end_step = end_step};
}

uint32_t mt_past_moment_after(const struct mt_past *past, uint32_t step)
{
    uint32_t low = 1, high = past->moments.count + 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (MT_KEPT(past, moment, middle)->end_step <= step)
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

void mt_past_carry(struct mt_past *past, uint8_t kind, struct mt_cursor fields)
{
    struct mt_kept_scan *scan = &past->open_scan;
    size_t bytes = (size_t)(fields.end - fields.at);
    if (kind < MT_RECORD_SCAN_BEGIN || kind >= MT_RECORD_PAST)
        return;
    if (kind == MT_RECORD_SCAN_BEGIN)
        scan->bytes = 0;
    if (!make_room(past->arena, scan, MT_RECORD_PREFIX_BYTES + bytes))
        return;
    scan->records[scan->bytes] = kind;
    scan->bytes = (size_t)(mt_put_bytes(scan->records + scan->bytes + 1, fields.at, bytes) - scan->records);
    if (kind == MT_RECORD_SCAN && is_whole(fields)) {
        struct mt_kept_scan replaced = past->whole_scan;
        past->whole_scan = *scan;
        *scan = (struct mt_kept_scan){replaced.records, 0, replaced.capacity};
    }
}

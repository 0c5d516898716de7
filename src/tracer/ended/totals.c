#include "tracer/ended/totals.h"

enum { MOST_THREAD_NAMES = 256, LEAST_SLICE_BITS = 20 };

_Static_assert(sizeof(struct mt_total_key) % sizeof(uint64_t) == 0, "a table's key");

void mt_totals_init(struct mt_totals *totals, struct mt_arena *arena, uint64_t now_ns)
{
    totals->arena = arena;
    totals->head.slice_bits = LEAST_SLICE_BITS;
    while (now_ns >> totals->head.slice_bits >= MT_MERGED_SLICES)
        totals->head.slice_bits++;
    mt_table_init(&totals->ranges, arena, sizeof(struct mt_merged_range), 0);
    mt_table_init(&totals->marks, arena, sizeof(struct mt_total_mark), 0);
    mt_table_init(&totals->definitions, arena, sizeof(struct mt_total_definition),
                  sizeof(struct mt_definition_key));
    mt_table_init(&totals->nodes, arena, sizeof(struct mt_total_node), sizeof(struct mt_total_node));
    mt_table_init(&totals->slices, arena, sizeof(struct mt_total_slice),
                  offsetof(struct mt_total_slice, means));
    mt_table_init(&totals->sums, arena, sizeof(struct mt_total_sum), sizeof(struct mt_total_key));
    mt_table_init(&totals->groups, arena, sizeof(struct mt_merged_group), sizeof(uint64_t));
    mt_table_init(&totals->heaps, arena, sizeof(struct mt_merged_heap),
                  offsetof(struct mt_merged_heap, byte_interval));
}

/* Returns the row, or 0 and the key that it would have. */
static uint32_t find_definition(const struct mt_totals *totals, enum mt_record_kind kind, const void *fields,
                                size_t bytes, struct mt_definition_key *key)
{
    *key = (struct mt_definition_key){mt_crc(kind, fields, bytes), 0};
    for (uint32_t row; (row = MT_TABLE_FIND(&totals->definitions, key)); key->attempt++) {
        const struct mt_total_definition *known = mt_table_row(&totals->definitions, row);
        if (known->kind == kind && known->bytes == bytes && memcmp(known->fields, fields, bytes) == 0)
            return row;
    }
    return 0;
}

uint32_t mt_totals_define(struct mt_totals *totals, enum mt_record_kind kind, const void *fields,
                          size_t bytes)
{
    struct mt_definition_key key;
    uint32_t row = find_definition(totals, kind, fields, bytes, &key);
    uint8_t *copy = !row && bytes <= MT_MOST_DEFINITION_BYTES ? mt_arena_take(totals->arena, bytes) : NULL;
    if (copy) {
        row = mt_table_add(&totals->definitions, &key);
        *(struct mt_total_definition *)mt_table_row(&totals->definitions, row) =
            (struct mt_total_definition){key, memcpy(copy, fields, bytes), (uint32_t)bytes, kind, false};
    }
    return row ? MT_FIRST_NAME + row : 0;
}

uint32_t mt_totals_node(struct mt_totals *totals, uint32_t parent, uint32_t site)
{
    struct mt_total_node node = {parent, site};
    uint32_t row = MT_TABLE_CLAIM(&totals->nodes, &node);
    return row ? MT_FIRST_NODE - 1 + row : 0;
}

uint32_t mt_totals_thread_name(struct mt_totals *totals, const char *name, size_t limit, uint64_t *flags)
{
    uint8_t fields[MT_MAX_VARINT_BYTES + MT_MAX_NAME_BYTES];
    struct mt_definition_key key;
    size_t bytes = (size_t)(mt_put_text(fields, name, MT_MIN(limit, MT_MAX_NAME_BYTES)) - fields);
    if (totals->thread_names >= MOST_THREAD_NAMES &&
        !find_definition(totals, MT_RECORD_NAME, fields, bytes, &key)) {
        bytes = (size_t)(mt_put_text(fields, "[ended]", MT_MAX_NAME_BYTES) - fields);
        *flags |= MT_MERGED_NAMES_LOST;
    }
    uint32_t id = mt_totals_define(totals, MT_RECORD_NAME, fields, bytes);
    mt_totals_count_thread_name(totals, id);
    return id;
}

void mt_totals_count_thread_name(struct mt_totals *totals, uint32_t id)
{
    struct mt_total_definition *name = mt_totals_definition(totals, id);
    totals->thread_names += !name->names_a_thread;
    name->names_a_thread = true;
}

struct mt_merged_group *mt_totals_group(struct mt_totals *totals, uint64_t id)
{
    uint32_t row = MT_TABLE_CLAIM(&totals->groups, &id);
    return mt_table_row(&totals->groups, row);
}

void mt_totals_add_heap(struct mt_totals *totals, const struct mt_merged_heap *part)
{
    uint32_t row = mt_table_claim(&totals->heaps, part, offsetof(struct mt_merged_heap, byte_interval));
    struct mt_merged_heap *heap = mt_table_row(&totals->heaps, row);
    struct mt_cursor unused = {0};
    heap->byte_interval = MT_MAX(heap->byte_interval, part->byte_interval);
    heap->object_interval = MT_MAX(heap->object_interval, part->object_interval);
    heap->largest_bytes = MT_MAX(heap->largest_bytes, part->largest_bytes);
    if (mt_real_value(part->real_unseen_cpu_ns, &unused) > mt_real_value(heap->real_unseen_cpu_ns, &unused))
        heap->real_unseen_cpu_ns = part->real_unseen_cpu_ns;
}

void mt_totals_add_sum(struct mt_totals *totals, struct mt_total_key key,
                       const struct mt_checkpoint_amount *part)
{
    uint32_t row = MT_TABLE_CLAIM(&totals->sums, &key);
    struct mt_checkpoint_amount *sum = &((struct mt_total_sum *)mt_table_row(&totals->sums, row))->amount;
    sum->bytes += part->bytes;
    sum->blocks += part->blocks;
    sum->seen_bytes += part->seen_bytes;
    sum->variance += part->variance;
    sum->samples += part->samples;
}

struct mt_total_slice *mt_totals_slice(struct mt_totals *totals, uint64_t group, uint64_t slice)
{
    uint64_t key[] = {group, MT_MIN(slice, MT_MERGED_SLICES - 1)};
    uint32_t row = MT_TABLE_CLAIM(&totals->slices, &key);
    return mt_table_row(&totals->slices, row);
}

void mt_totals_add_trend(struct mt_totals *totals, uint32_t group, const struct mt_checkpoint_trend *point,
                         uint64_t from_ns, uint64_t to_ns)
{
    uint64_t bits = totals->head.slice_bits;
    for (to_ns = MT_MIN(to_ns, (uint64_t)MT_MERGED_SLICES << bits); from_ns < to_ns;) {
        uint64_t end_ns = MT_MIN(to_ns, ((from_ns >> bits) + 1) << bits);
        double share = (double)(end_ns - from_ns) / (double)(UINT64_C(1) << bits);
        struct mt_total_slice *slice = mt_totals_slice(totals, group, from_ns >> bits);
        for (int heap = 0; heap < MT_TREND_HEAPS; heap++)
            slice->means[heap] += share * (double)point->last_bytes[heap];
        slice->means[MT_TREND_HEAPS] += share * (double)point->resident_bytes;
        from_ns = end_ns;
    }
}

static bool ends_a_period(const struct mt_merged_head *head, uint64_t time_ns)
{
    unsigned period = mt_merged_period(head, time_ns);
    return period < head->time_count && head->times_ns[period] == time_ns;
}

void mt_totals_add_mark(struct mt_totals *totals, struct mt_cursor fields)
{
    struct mt_total_mark mark = {.time_ns = mt_take_number(&fields)}, *place = NULL;
    struct mt_cursor name = mt_take_bytes(&fields);
    mark.bytes = (uint8_t)MT_MIN(name.end - name.at, MT_MAX_NAME_BYTES);
    memcpy(mark.name, name.at, mark.bytes);
    for (uint32_t row = 1; row <= totals->marks.count; row++) {
        struct mt_total_mark *kept = mt_table_row(&totals->marks, row);
        if (kept->time_ns == mark.time_ns && memcmp(kept->name, mark.name, sizeof mark.name) == 0)
            return;
        if (!ends_a_period(&totals->head, kept->time_ns) && (!place || kept->time_ns < place->time_ns))
            place = kept;
    }
    if (totals->marks.count < MT_MOST_MERGED_MARKS || !place) {
        *(struct mt_total_mark *)mt_table_append(&totals->marks) = mark;
        return;
    }
    totals->head.marks_dropped++;
    if (mark.time_ns > place->time_ns || ends_a_period(&totals->head, mark.time_ns))
        *place = mark;
}

void mt_totals_offer_time(struct mt_totals *totals, uint64_t time_ns)
{
    struct mt_merged_head *head = &totals->head;
    if (!time_ns || head->time_count == MT_MERGED_TIMES || mt_merged_period(head, time_ns) < head->time_count)
        return;
    for (uint32_t row = 1; row <= totals->groups.count; row++)
        if (((const struct mt_merged_group *)mt_table_row(&totals->groups, row))->end_ns > time_ns)
            return;
    head->times_ns[head->time_count++] = time_ns;
}

/* The last range that starts no later than this number; or 0. */
static uint32_t range_before(const struct mt_table *ranges, uint64_t number)
{
    uint32_t low = 0, high = ranges->count;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (((const struct mt_merged_range *)mt_table_row(ranges, middle))->first <= number)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

bool mt_totals_has_process(const struct mt_totals *totals, uint64_t number)
{
    uint32_t row = range_before(&totals->ranges, number);
    const struct mt_merged_range *range = mt_table_row(&totals->ranges, row);
    return row && number - range->first < range->count;
}

void mt_totals_add_process(struct mt_totals *totals, uint64_t number)
{
    struct mt_table *ranges = &totals->ranges;
    uint32_t row = range_before(ranges, number), later = ranges->count - row;
    if (!mt_table_add(ranges, NULL))
        return;
    struct mt_merged_range *added = mt_table_row(ranges, row + 1);
    memmove(added + 1, added, later * sizeof *added);
    *added = (struct mt_merged_range){number, 1};
    bool joins_next = later && added[1].first == number + 1,
         joins_last = row && added[-1].first + added[-1].count == number;
    struct mt_merged_range *kept = added - joins_last;
    kept->count += joins_last + (joins_next ? added[1].count : 0);
    memmove(kept + 1, added + 1 + joins_next, (later - joins_next) * sizeof *added);
    ranges->count -= (uint32_t)joins_last + joins_next;
}

/* totals_packets.c: rows are written and read in order, so each gets its id again. */
#include "tracer/ended/totals_packets.h"

#include <errno.h>

enum { MOST_ITEM_BYTES = MT_MOST_DEFINITION_BYTES + 512, ENTRIES_PER_RECORD = 64 };

/* Each writes one record, from `*row` on, and leaves that at the last row that it used. */
typedef uint8_t *put_fn(uint8_t *at, const struct mt_totals *totals, uint32_t *row);

static uint8_t *put_numbers(uint8_t *record, enum mt_record_kind kind, const void *numbers, size_t bytes)
{
    return mt_record_end(record, mt_put_numbers(mt_record_begin(record, kind), numbers, bytes));
}

static uint8_t *put_range(uint8_t *at, const struct mt_totals *totals, uint32_t *row)
{
    return put_numbers(at, MT_RECORD_MERGED_RANGE, mt_table_row(&totals->ranges, *row),
                       sizeof(struct mt_merged_range));
}

static uint8_t *put_mark(uint8_t *record, const struct mt_totals *totals, uint32_t *row)
{
    const struct mt_total_mark *mark = mt_table_row(&totals->marks, *row);
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_MARK), mark->time_ns);
    return mt_record_end(record, mt_put_bytes(at, mark->name, mark->bytes));
}

static uint8_t *put_definition(uint8_t *record, const struct mt_totals *totals, uint32_t *row)
{
    const struct mt_total_definition *definition = mt_table_row(&totals->definitions, *row);
    uint8_t *at = mt_record_begin(record, definition->kind);
    uint64_t id = MT_FIRST_NAME + *row;
    if (definition->kind != MT_RECORD_MERGED_GROUP)
        return mt_record_end(record, mempcpy(mt_put_number(at, id), definition->fields, definition->bytes));
    at = mt_put_numbers(at, mt_table_row(&totals->groups, MT_TABLE_FIND(&totals->groups, &id)),
                        sizeof(struct mt_merged_group));
    return mt_record_end(record, mt_put_bytes(at, definition->fields, definition->bytes));
}

static uint8_t *put_nodes(uint8_t *record, const struct mt_totals *totals, uint32_t *row)
{
    const struct mt_total_node *node = mt_table_row(&totals->nodes, *row);
    uint32_t id = MT_FIRST_NODE - 1 + *row;
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_NODES), id);
    at = mt_put_number(mt_put_number(at, id - node->parent), node->site);
    for (int i = 1; i < ENTRIES_PER_RECORD && *row < totals->nodes.count && node[1].parent == id; i++, id++) {
        at = mt_put_number(at, (++node)->site);
        ++*row;
    }
    return mt_record_end(record, at);
}

static uint8_t *put_heap(uint8_t *at, const struct mt_totals *totals, uint32_t *row)
{
    return put_numbers(at, MT_RECORD_MERGED_HEAP, mt_table_row(&totals->heaps, *row),
                       sizeof(struct mt_merged_heap));
}

static uint8_t *put_slice(uint8_t *at, const struct mt_totals *totals, uint32_t *row)
{
    const struct mt_total_slice *kept = mt_table_row(&totals->slices, *row);
    struct mt_merged_slice slice = {kept->group, kept->slice,
                                    .mean_resident_bytes = (uint64_t)(kept->means[MT_TREND_HEAPS] + 0.5)};
    for (int heap = 0; heap < MT_TREND_HEAPS; heap++) {
        slice.mean_bytes[heap] = (uint64_t)(kept->means[heap] + 0.5);
        slice.ended_peak_bytes[heap] = kept->ended_peak_bytes[heap];
    }
    return mt_record_end(at, mt_merged_put_slice(mt_record_begin(at, MT_RECORD_MERGED_SLICE), &slice));
}

static uint8_t *put_sums(uint8_t *record, const struct mt_totals *totals, uint32_t *row)
{
    uint8_t *at = mt_record_begin(record, MT_RECORD_MERGED_SUMS);
    struct mt_checkpoint_sum last = {0};
    uint32_t first = *row;
    *row = MT_MIN(first + ENTRIES_PER_RECORD - 1, totals->sums.count);
    for (uint32_t each = first; each <= *row; each++) {
        const struct mt_total_sum *kept = mt_table_row(&totals->sums, each);
        const struct mt_total_key *key = &kept->key;
        struct mt_merged_context context = {key->account.group, key->account.thread_name, key->account.heap,
                                            key->account.scope};
        struct mt_checkpoint_sum sum = {key->kind, key->bucket, key->account.node, key->born,
                                        key->from, key->died,   kept->amount};
        at = mt_checkpoint_put_sum(mt_put_numbers(at, &context, sizeof context), &sum, &last);
    }
    return mt_record_end(record, at);
}

size_t mt_totals_put_packet(const struct mt_totals *totals, struct mt_totals_place *place,
                            uint8_t raw[MT_MERGED_PACKET_BYTES])
{
    const struct {
        const struct mt_table *table;
        put_fn *put;
    } sections[] = {
        {&totals->ranges, put_range}, {&totals->marks, put_mark}, {&totals->definitions, put_definition},
        {&totals->nodes, put_nodes},  {&totals->heaps, put_heap}, {&totals->slices, put_slice},
        {&totals->sums, put_sums},
    };
    uint8_t *at = raw;
    if (place->section == 0 && place->row == 0)
        at = put_numbers(at, MT_RECORD_MERGED_HEAD, &totals->head, sizeof totals->head);
    while (place->section < MT_COUNT(sections) && at + MOST_ITEM_BYTES <= raw + MT_MERGED_PACKET_BYTES) {
        if (place->row++ < sections[place->section].table->count)
            at = sections[place->section].put(at, totals, &place->row);
        else
            *place = (struct mt_totals_place){place->section + 1, 0};
    }
    return (size_t)(at - raw);
}

static void take_head(struct mt_totals *totals, struct mt_cursor *fields)
{
    uint64_t wanted_bits = totals->head.slice_bits;
    MT_TAKE_NUMBERS(fields, &totals->head);
    fields->overrun |= totals->head.time_count > MT_MERGED_TIMES || totals->head.slice_bits >= 64;
    totals->loaded_slice_bits = (unsigned)totals->head.slice_bits;
    totals->head.slice_bits = MT_MAX(totals->head.slice_bits, wanted_bits);
}

static void take_group(struct mt_totals *totals, struct mt_cursor *fields)
{
    struct mt_merged_group group;
    MT_TAKE_NUMBERS(fields, &group);
    struct mt_cursor shared = mt_take_bytes(fields);
    fields->overrun |= group.id != mt_totals_define(totals, MT_RECORD_MERGED_GROUP, shared.at,
                                                    (size_t)(shared.end - shared.at));
    *mt_totals_group(totals, group.id) = group;
}

static void take_nodes(struct mt_totals *totals, struct mt_cursor *fields)
{
    uint64_t id = mt_take_number(fields), parent = id - mt_take_number(fields);
    for (; fields->at < fields->end && !fields->overrun; parent = id++) {
        uint32_t site = (uint32_t)mt_take_number(fields);
        fields->overrun |= id != mt_totals_node(totals, (uint32_t)parent, site);
    }
}

static void take_slice(struct mt_totals *totals, struct mt_cursor *fields)
{
    struct mt_merged_slice stored;
    mt_merged_take_slice(fields, &stored);
    uint64_t halvings = totals->head.slice_bits - totals->loaded_slice_bits;
    double share = 1 / (double)(UINT64_C(1) << halvings);
    struct mt_total_slice *slice = mt_totals_slice(totals, stored.group, stored.slice >> halvings);
    for (int heap = 0; heap < MT_TREND_HEAPS; heap++) {
        slice->means[heap] += share * (double)stored.mean_bytes[heap];
        slice->ended_peak_bytes[heap] += stored.ended_peak_bytes[heap];
    }
    slice->means[MT_TREND_HEAPS] += share * (double)stored.mean_resident_bytes;
}

static void take_sums(struct mt_totals *totals, struct mt_cursor *fields)
{
    for (struct mt_checkpoint_sum sum = {0}; fields->at < fields->end && !fields->overrun;) {
        struct mt_merged_context context;
        MT_TAKE_NUMBERS(fields, &context);
        fields->overrun |= !mt_checkpoint_take_sum(fields, &sum);
        struct mt_total_account account = {(uint32_t)context.group, (uint32_t)context.thread_name,
                                           (uint32_t)context.heap, (uint32_t)context.scope,
                                           (uint32_t)sum.account};
        mt_totals_count_thread_name(totals, account.thread_name);
        mt_totals_add_sum(
            totals,
            (struct mt_total_key){account, sum.kind, sum.bucket, (uint8_t)sum.born, sum.from, sum.died},
            &sum.amount);
    }
}

static void take_record(struct mt_totals *totals, uint8_t kind, struct mt_cursor *fields)
{
    struct mt_merged_heap heap;
    uint64_t id;
    switch (kind) {
    case MT_RECORD_MERGED_HEAD:
        take_head(totals, fields);
        break;
    case MT_RECORD_MERGED_RANGE:
        mt_take_numbers(fields, mt_table_append(&totals->ranges), sizeof(struct mt_merged_range));
        break;
    case MT_RECORD_MARK:
        mt_totals_add_mark(totals, *fields);
        break;
    case MT_RECORD_MERGED_GROUP:
        take_group(totals, fields);
        break;
    case MT_RECORD_NODES:
        take_nodes(totals, fields);
        break;
    case MT_RECORD_MERGED_HEAP:
        MT_TAKE_NUMBERS(fields, &heap);
        mt_totals_add_heap(totals, &heap);
        break;
    case MT_RECORD_MERGED_SLICE:
        take_slice(totals, fields);
        break;
    case MT_RECORD_MERGED_SUMS:
        take_sums(totals, fields);
        break;
    default:
        id = mt_take_number(fields);
        fields->overrun |=
            id != mt_totals_define(totals, kind, fields->at, (size_t)(fields->end - fields->at));
    }
}

int mt_totals_take_packet(struct mt_totals *totals, const uint8_t *raw, size_t bytes)
{
    for (const uint8_t *at = raw; at < raw + bytes;) {
        struct mt_cursor rest = {at + 1, raw + bytes, false}, fields = mt_take_bytes(&rest);
        take_record(totals, *at, &fields);
        if (rest.overrun || fields.overrun)
            return -EBADMSG;
        at = rest.at;
    }
    return 0;
}

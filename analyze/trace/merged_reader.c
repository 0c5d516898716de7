#include "trace/merged_reader.h"

#include "common/event.h"
#include "trace/image.h"

#include <errno.h>

enum { EXPANDED_BASE_BYTES = 8 << 20, EXPANDED_PER_FILE_BYTE = 64, MOST_SLICE_BITS = 54 };

struct merged_packet {
    uint32_t round;
    struct mt_piece piece;
};

struct loading {
    struct mt_trace *trace;
    struct mt_image *definer; /* holds the definitions of all groups */
    struct mt_merged_head head;
    GArray *ranges, *marks;
    GPtrArray *groups;
    struct mt_map by_id;
};

void mt_merged_reader_init(struct mt_merged_reader *merged)
{
    *merged = (struct mt_merged_reader){
        .packets = g_array_new(FALSE, FALSE, sizeof(struct merged_packet)),
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct mt_merged_range)),
    };
}

void mt_merged_reader_clear(struct mt_merged_reader *merged)
{
    g_array_unref(merged->packets);
    g_array_unref(merged->ranges);
}

void mt_merged_reader_add_packet(struct mt_merged_reader *merged, uint32_t round,
                                 const struct mt_piece *payload)
{
    g_array_append_val(merged->packets, ((struct merged_packet){round, *payload}));
}

bool mt_merged_reader_is_behind(struct mt_trace *trace)
{
    uint64_t offset = offsetof(struct mt_file_header, merged), raw = 0;
    mt_guarded word;
    if (mt_file_read(&trace->file, offset, &raw, sizeof raw) < 0 || raw == 0)
        return false;
    trace->merged.word =
        mt_file_read_guarded(&trace->file, offset, &word, 1) == 0 ? mt_guarded_load(&word) : MT_GUARDED_MAX;
    return trace->merged.word != trace->merged.loaded_word;
}

static void take_head(struct loading *loading, struct mt_cursor *fields)
{
    struct mt_merged_head *head = &loading->head;
    MT_TAKE_NUMBERS(fields, head);
    fields->overrun |=
        head->time_count > MT_MERGED_TIMES || head->slice_bits > MOST_SLICE_BITS || loading->groups->len;
    for (unsigned i = 1; i < head->time_count && !fields->overrun; i++)
        fields->overrun |= head->times_ns[i] <= head->times_ns[i - 1];
}

static void take_range(struct loading *loading, struct mt_cursor *fields)
{
    GArray *ranges = loading->ranges;
    struct mt_merged_range range, last = {0};
    MT_TAKE_NUMBERS(fields, &range);
    if (ranges->len)
        last = g_array_index(ranges, struct mt_merged_range, ranges->len - 1);
    fields->overrun |= (range.first | range.count) > UINT32_MAX || range.first < last.first + last.count;
    g_array_append_val(ranges, range);
}

static void take_mark(struct loading *loading, struct mt_cursor *fields)
{
    struct mt_trace_mark mark = {.time_ns = mt_take_number(fields)};
    mark.name = mt_take_string(fields, loading->trace->strings);
    fields->overrun |= mark.time_ns > MT_MAX_TIME_NS;
    g_array_append_val(loading->marks, mark);
}

static void take_group(struct loading *loading, struct mt_cursor *fields)
{
    struct mt_merged_group facts;
    MT_TAKE_NUMBERS(fields, &facts);
    struct mt_cursor description = mt_take_bytes(fields);
    fields->overrun |= facts.end_ns > MT_MAX_TIME_NS || facts.start_ns > facts.end_ns || !facts.images ||
                       facts.images > UINT32_MAX || facts.replaced > facts.images ||
                       facts.killed > facts.images || facts.failed > facts.images ||
                       mt_map_get(&loading->by_id, facts.id);
    if (fields->overrun)
        return;
    struct mt_image *image = mt_image_new(loading->trace, UINT32_MAX - loading->groups->len);
    *mt_map_claim(&loading->by_id, facts.id) = (uintptr_t)image;
    g_ptr_array_add(loading->groups, image);
    mt_contents_read_description(loading->trace, image, description);
    g_ptr_array_insert(image->command, 0, (char *)image->executable);
    image->group = g_new(struct mt_group, 1);
    *image->group = (struct mt_group){
        .facts = facts,
        .head = loading->head,
        .heaps = g_array_new(FALSE, FALSE, sizeof(struct mt_merged_heap)),
        .slices = g_array_new(FALSE, FALSE, sizeof(struct mt_merged_slice)),
        .sums = g_array_new(FALSE, FALSE, sizeof(struct mt_group_sum)),
    };
    image->state = MT_STATE_EXIT;
    image->start_ns = facts.start_ns;
    image->end_ns = facts.end_ns;
    image->lost_allocations = facts.lost_allocations;
    image->lost_frees = facts.lost_frees;
    image->fault = facts.fault;
    image->finished = true;
    memset(image->definitions.first_own, 0xff, sizeof image->definitions.first_own);
    mt_definition_table_inherit(&image->definitions, &loading->definer->definitions);
}

/* NULL if the record is malformed. */
static struct mt_group *group_with(const struct loading *loading, uint64_t id, struct mt_cursor *fields)
{
    const struct mt_image *image = mt_map_pointer(mt_map_get(&loading->by_id, id));
    fields->overrun |= !image;
    return image && !fields->overrun ? image->group : NULL;
}

static void take_heap(struct loading *loading, struct mt_cursor *fields)
{
    struct mt_merged_heap heap;
    MT_TAKE_NUMBERS(fields, &heap);
    mt_real_value(heap.real_unseen_cpu_ns, fields);
    struct mt_group *group = group_with(loading, heap.group, fields);
    if (group)
        g_array_append_val(group->heaps, heap);
}

static void take_slice(struct loading *loading, struct mt_cursor *fields)
{
    struct mt_merged_slice slice;
    mt_merged_take_slice(fields, &slice);
    fields->overrun |= slice.slice >= MT_MERGED_SLICES;
    struct mt_group *group = group_with(loading, slice.group, fields);
    if (group)
        g_array_append_val(group->slices, slice);
}

static void take_sums(struct loading *loading, struct mt_cursor *fields)
{
    for (struct mt_group_sum entry = {0}; fields->at < fields->end && !fields->overrun;) {
        MT_TAKE_NUMBERS(fields, &entry.context);
        fields->overrun |=
            !mt_checkpoint_take_sum(fields, &entry.sum) || entry.sum.died > loading->head.time_count;
        struct mt_group *group = group_with(loading, entry.context.group, fields);
        if (group)
            g_array_append_val(group->sums, entry);
    }
}

static int take_records(struct loading *loading, const GByteArray *raw)
{
    static void (*const takers[UINT8_MAX + 1])(struct loading *, struct mt_cursor *) = {
        [MT_RECORD_MERGED_HEAD] = take_head,   [MT_RECORD_MERGED_RANGE] = take_range,
        [MT_RECORD_MERGED_GROUP] = take_group, [MT_RECORD_MERGED_HEAP] = take_heap,
        [MT_RECORD_MERGED_SLICE] = take_slice, [MT_RECORD_MERGED_SUMS] = take_sums,
        [MT_RECORD_MARK] = take_mark,
    };
    for (guint at = 0; at < raw->len;) {
        uint8_t kind = raw->data[at];
        struct mt_cursor rest = {raw->data + at + 1, raw->data + raw->len, false};
        struct mt_cursor fields = mt_take_bytes(&rest);
        if (takers[kind])
            takers[kind](loading, &fields);
        else
            mt_definition_table_add(&loading->definer->definitions, kind, &fields, loading->trace->strings);
        if (rest.overrun || fields.overrun)
            return -EIO;
        at = (guint)(rest.at - raw->data);
    }
    return 0;
}

static int compare_packets(const void *left, const void *right)
{
    const struct merged_packet *a = left, *b = right;
    if (a->round != b->round)
        return a->round < b->round ? -1 : 1;
    return (a->piece.sequence > b->piece.sequence) - (a->piece.sequence < b->piece.sequence);
}

static int take_packets(struct loading *loading)
{
    struct mt_trace *trace = loading->trace;
    GArray *packets = trace->merged.packets;
    uint32_t round = mt_merged_round(trace->merged.word), count = mt_merged_packet_count(trace->merged.word);
    g_array_sort(packets, compare_packets);
    guint older = 0;
    while (older < packets->len && g_array_index(packets, struct merged_packet, older).round < round)
        older++;
    if (older)
        g_array_remove_range(packets, 0, older);

    g_autoptr(GByteArray) raw = g_byte_array_new();
    uint64_t expanded_bytes = 0;
    for (guint i = 0; i < count && i < packets->len; i++) {
        const struct merged_packet *packet = &g_array_index(packets, struct merged_packet, i);
        expanded_bytes += packet->piece.raw_bytes;
        if (packet->round != round || packet->piece.sequence != i ||
            expanded_bytes > mt_trace_budget(trace, EXPANDED_BASE_BYTES, EXPANDED_PER_FILE_BYTE) ||
            mt_file_load(&trace->file, &packet->piece, raw) < 0 || take_records(loading, raw) < 0)
            return -EIO;
    }
    return count && count <= packets->len ? 0 : -EIO;
}

/* The trace may have a mark already, from its process or from earlier totals. */
static void add_new_marks(struct mt_trace *trace, const GArray *marks)
{
    struct mt_map known = {0};
    for (guint i = 0; i < trace->marks->len; i++) {
        const struct mt_trace_mark *mark = &g_array_index(trace->marks, struct mt_trace_mark, i);
        *mt_map_claim(&known, mark->time_ns ^ (uint64_t)g_str_hash(mark->name) << 32) = true;
    }
    for (guint i = 0; i < marks->len; i++) {
        const struct mt_trace_mark *mark = &g_array_index(marks, struct mt_trace_mark, i);
        if (!mt_map_get(&known, mark->time_ns ^ (uint64_t)g_str_hash(mark->name) << 32))
            g_array_append_val(trace->marks, *mark);
    }
    mt_map_clear(&known);
}

static void adopt(struct loading *loading)
{
    struct mt_trace *trace = loading->trace;
    struct mt_merged_reader *merged = &trace->merged;
    mt_definition_table_settle(&loading->definer->definitions);
    for (guint i = 0; i < loading->groups->len; i++)
        mt_definition_table_settle(&((struct mt_image *)loading->groups->pdata[i])->definitions);
    add_new_marks(trace, loading->marks);
    g_array_unref(merged->ranges);
    merged->ranges = g_array_ref(loading->ranges);
    merged->loaded_word = merged->word;
    merged->marks_dropped = loading->head.marks_dropped;
    merged->images = 0;
    for (guint i = 0; i < loading->groups->len; i++) {
        struct mt_image *image = loading->groups->pdata[i];
        merged->images += image->group->facts.images;
        merged->joined |= image->group->facts.images > image->group->facts.forked;
        image->listed = true;
        g_ptr_array_add(trace->images, image);
        trace->duration_ns = MAX(trace->duration_ns, image->end_ns);
    }
}

int mt_merged_reader_load(struct mt_trace *trace)
{
    guint first = trace->found->len;
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct mt_merged_range));
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(struct mt_trace_mark));
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    struct loading loading = {trace, mt_image_new(trace, UINT32_MAX), .ranges = ranges, .marks = marks,
                              .groups = groups};
    int rc = take_packets(&loading);
    mt_map_clear(&loading.by_id);
    for (guint i = 0; i < trace->found->len; i++) {
        struct mt_image *image = trace->found->pdata[i];
        image->is_of_totals |= i >= first;
        image->is_merged |= image->is_of_totals && (i >= first) == (rc < 0);
    }
    if (rc == 0)
        adopt(&loading);
    return rc;
}

static bool is_in_ranges(const GArray *ranges, uint32_t number)
{
    guint low = 0, high = ranges->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        const struct mt_merged_range *range = &g_array_index(ranges, struct mt_merged_range, middle);
        if (number < range->first)
            high = middle;
        else if (number - range->first >= range->count)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

void mt_merged_reader_drop_members(struct mt_trace *trace)
{
    if (!trace->merged.word)
        return;
    for (guint i = 0; i < trace->found->len; i++) {
        struct mt_image *image = trace->found->pdata[i];
        image->is_merged |= !image->is_of_totals && is_in_ranges(trace->merged.ranges, image->number);
    }
    mt_image_drop_merged(trace);
}

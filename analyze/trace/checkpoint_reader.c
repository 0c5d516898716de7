#include "trace/checkpoint_reader.h"

#include "common/event.h"

#include <errno.h>

enum { MOMENTS_BASE = 1 << 16, MOMENTS_PER_FILE_BYTE = 1 };

struct mt_checkpoint_packet {
    uint32_t generation;
    struct mt_piece piece;
};

struct loading {
    struct mt_trace *trace;
    struct mt_image *image;
};

static struct mt_checkpoint_packet *packet_at(const struct mt_checkpoint_reader *checkpoint, guint index)
{
    return &g_array_index(checkpoint->packets, struct mt_checkpoint_packet, index);
}

static const struct mt_checkpoint_moment *moment_at(const struct mt_checkpoint_reader *checkpoint,
                                                    guint index)
{
    return &g_array_index(checkpoint->moments, struct mt_checkpoint_moment, index);
}

void mt_checkpoint_reader_init(struct mt_checkpoint_reader *checkpoint)
{
    *checkpoint = (struct mt_checkpoint_reader){
        .packets = g_array_new(FALSE, FALSE, sizeof(struct mt_checkpoint_packet)),
        .moments = g_array_new(FALSE, FALSE, sizeof(struct mt_checkpoint_moment)),
    };
}

void mt_checkpoint_reader_clear(struct mt_checkpoint_reader *checkpoint)
{
    for (guint i = 0; i < checkpoint->packets->len; i++)
        g_free(packet_at(checkpoint, i)->piece.copy);
    g_array_unref(checkpoint->packets);
    g_array_unref(checkpoint->moments);
}

void mt_checkpoint_reader_add_packet(struct mt_checkpoint_reader *checkpoint, uint32_t generation,
                                     const struct mt_piece *payload)
{
    g_array_append_val(checkpoint->packets, ((struct mt_checkpoint_packet){generation, *payload}));
}

/* How many generations later than the wanted one; they wrap round, so half of them count as earlier. */
static uint32_t generations_ahead(const struct mt_checkpoint_packet *packet, uint64_t word)
{
    return (packet->generation - mt_checkpoint_generation(word)) % MT_CHECKPOINT_GENERATIONS;
}

static int compare_packets(const void *left, const void *right, void *word)
{
    const struct mt_checkpoint_packet *a = left, *b = right;
    uint32_t a_ahead = generations_ahead(a, *(uint64_t *)word),
             b_ahead = generations_ahead(b, *(uint64_t *)word);
    if (a_ahead != b_ahead)
        return a_ahead < b_ahead ? -1 : 1;
    return (a->piece.sequence > b->piece.sequence) - (a->piece.sequence < b->piece.sequence);
}

/* Puts the wanted packets first, and keeps those that may yet be committed. Returns whether all are there. */
static bool sort_packets(struct mt_checkpoint_reader *checkpoint)
{
    GArray *packets = checkpoint->packets;
    g_array_sort_with_data(packets, compare_packets, &checkpoint->word);
    while (packets->len && generations_ahead(packet_at(checkpoint, packets->len - 1), checkpoint->word) >=
                               MT_CHECKPOINT_GENERATIONS / 2) {
        g_free(packet_at(checkpoint, packets->len - 1)->piece.copy);
        g_array_set_size(packets, packets->len - 1);
    }
    guint count = mt_checkpoint_packet_count(checkpoint->word);
    for (guint i = 0; i < count; i++)
        if (i == packets->len || generations_ahead(packet_at(checkpoint, i), checkpoint->word) ||
            packet_at(checkpoint, i)->piece.sequence != i)
            return false;
    return count > 0;
}

int mt_checkpoint_reader_read(const struct mt_checkpoint_reader *checkpoint, struct mt_file *file,
                              mt_checkpoint_fn *take, void *context)
{
    g_autoptr(GByteArray) raw = g_byte_array_new();
    for (guint i = 0; i < mt_checkpoint_packet_count(checkpoint->adopted_word); i++) {
        if (checkpoint->broken || mt_file_load(file, &packet_at(checkpoint, i)->piece, raw) < 0)
            return -EIO;
        for (guint at = 0; at < raw->len;) {
            struct mt_cursor rest = {raw->data + at + 1, raw->data + raw->len, false};
            struct mt_cursor fields = mt_take_bytes(&rest);
            bool goes_on = !rest.overrun && take(raw->data[at], &fields, context);
            if (rest.overrun || fields.overrun)
                return -EIO;
            if (!goes_on)
                return 0;
            at = (guint)(rest.at - raw->data);
        }
    }
    return 0;
}

static void take_position(const struct loading *loading, struct mt_cursor *fields)
{
    struct mt_checkpoint_position position;
    MT_TAKE_NUMBERS(fields, &position);
    fields->overrun |= position.writer > UINT32_MAX || position.sequence > MT_GUARDED_MAX ||
                       position.offset > MT_MAX_PACKET_BYTES || position.time_ns > MT_MAX_TIME_NS;
    uint64_t key = mt_map_pair(loading->image->number, (uint32_t)position.writer);
    const struct mt_writer_streams *writer = mt_map_pointer(mt_map_get(&loading->trace->writers, key));
    if (!writer || fields->overrun)
        return;
    struct mt_stream_reader *stream = writer->channels[MT_CHANNEL_EVENTS];
    stream->start = (struct mt_stream_position){position.sequence, (uint32_t)position.offset};
    stream->start_ns = position.time_ns;
}

static void take_moment(const struct loading *loading, struct mt_cursor *fields)
{
    struct mt_checkpoint_reader *checkpoint = &loading->image->checkpoint;
    guint count = checkpoint->moments->len;
    struct mt_checkpoint_moment moment,
        last = count ? *moment_at(checkpoint, count - 1) : (struct mt_checkpoint_moment){0};
    mt_checkpoint_take_moment(fields, &moment);
    fields->overrun |=
        moment.time_ns < last.time_ns + last.quiet_ns || moment.time_ns > checkpoint->head.time_ns ||
        moment.quiet_ns > checkpoint->head.time_ns - moment.time_ns ||
        moment.allocations < last.allocations || moment.allocations > checkpoint->head.allocations ||
        count > mt_trace_budget(loading->trace, MOMENTS_BASE, MOMENTS_PER_FILE_BYTE);
    g_array_append_val(checkpoint->moments, moment);
}

static bool take_head_record(uint8_t kind, struct mt_cursor *fields, void *context)
{
    const struct loading *loading = context;
    struct mt_checkpoint_reader *checkpoint = &loading->image->checkpoint;
    if (kind == MT_RECORD_CHECKPOINT_HEAD) {
        MT_TAKE_NUMBERS(fields, &checkpoint->head);
        fields->overrun |= checkpoint->head.time_ns > MT_MAX_TIME_NS ||
                           checkpoint->head.allocations > INT64_MAX ||
                           checkpoint->head.paused_ns > checkpoint->head.time_ns || checkpoint->moments->len;
    } else if (kind == MT_RECORD_CHECKPOINT_POSITION) {
        take_position(loading, fields);
    } else if (kind == MT_RECORD_CHECKPOINT_MOMENT) {
        take_moment(loading, fields);
    }
    return kind != MT_RECORD_CHECKPOINT_HEAP;
}

static void open_checkpoint(struct mt_trace *trace, struct mt_image *image)
{
    struct mt_checkpoint_reader *checkpoint = &image->checkpoint;
    checkpoint->adopted_word = checkpoint->word;
    checkpoint->broken = !sort_packets(checkpoint);
    g_array_set_size(checkpoint->moments, 0);
    for (guint i = 0; i < mt_checkpoint_packet_count(checkpoint->word) && trace->alive && !checkpoint->broken;
         i++)
        checkpoint->broken = mt_file_copy(&trace->file, &packet_at(checkpoint, i)->piece) < 0;
    struct loading loading = {trace, image};
    if (mt_checkpoint_reader_read(checkpoint, &trace->file, take_head_record, &loading) < 0 ||
        !checkpoint->moments->len) {
        checkpoint->broken = true;
        checkpoint->head = (struct mt_checkpoint_head){0};
        g_array_set_size(checkpoint->moments, 0);
    }
}

static bool has_newer_checkpoint(const struct mt_trace *trace, const struct mt_image *image)
{
    mt_guarded word;
    uint64_t offset = image->status_offset + offsetof(struct mt_status, checkpoint);
    return image->changing && mt_file_read_guarded(&trace->file, offset, &word, 1) == 0 &&
           mt_guarded_load(&word) != image->checkpoint.word;
}

int mt_checkpoint_reader_adopt(struct mt_trace *trace, struct mt_image *image)
{
    struct mt_checkpoint_reader *checkpoint = &image->checkpoint;
    if (checkpoint->word && checkpoint->word != checkpoint->adopted_word)
        open_checkpoint(trace, image);
    bool is_whole = !checkpoint->broken;
    for (guint i = 0; i < image->writers->len && !checkpoint->broken; i++) {
        const struct mt_writer_streams *writer = g_ptr_array_index(image->writers, i);
        mt_stream_reader_drop_superseded(writer->channels[MT_CHANNEL_EVENTS]);
        if (trace->alive)
            is_whole &= mt_stream_reader_copy_pieces(writer->channels[MT_CHANNEL_EVENTS], &trace->file);
    }
    return !is_whole && has_newer_checkpoint(trace, image) ? -EAGAIN : 0;
}

struct mt_kept_times mt_checkpoint_reader_around(const struct mt_checkpoint_reader *checkpoint,
                                                 uint64_t time_ns)
{
    guint low = 0, high = checkpoint->moments->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (moment_at(checkpoint, middle)->time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const struct mt_checkpoint_moment *before = low ? moment_at(checkpoint, low - 1) : NULL;
    if (!before || low == checkpoint->moments->len || time_ns - before->time_ns < before->quiet_ns)
        return (struct mt_kept_times){time_ns, time_ns};
    return (struct mt_kept_times){before->time_ns, moment_at(checkpoint, low)->time_ns};
}

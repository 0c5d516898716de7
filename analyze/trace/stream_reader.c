#include "trace/stream_reader.h"

#include <errno.h>

static struct mt_piece *piece_at(const GArray *pieces, guint index)
{
    return &g_array_index(pieces, struct mt_piece, index);
}

struct mt_stream_reader *mt_stream_reader_new(void)
{
    struct mt_stream_reader *stream = g_new0(struct mt_stream_reader, 1);
    stream->chunks = g_array_new(FALSE, FALSE, sizeof(struct mt_piece));
    stream->arrivals = g_array_new(FALSE, FALSE, sizeof(struct mt_piece));
    stream->pieces = g_array_new(FALSE, FALSE, sizeof(struct mt_piece));
    return stream;
}

static void drop_chunk_pieces(GArray *pieces)
{
    guint kept = 0;
    for (guint i = 0; i < pieces->len; i++) {
        if (piece_at(pieces, i)->in_chunk)
            g_free(piece_at(pieces, i)->copy);
        else
            *piece_at(pieces, kept++) = *piece_at(pieces, i);
    }
    g_array_set_size(pieces, kept);
}

void mt_stream_reader_free(struct mt_stream_reader *stream)
{
    for (guint i = 0; i < stream->pieces->len; i++)
        g_free(piece_at(stream->pieces, i)->copy);
    g_array_unref(stream->chunks);
    g_array_unref(stream->arrivals);
    g_array_unref(stream->pieces);
    g_free(stream);
}

void mt_stream_reader_read_chunks(struct mt_stream_reader *stream, const struct mt_file *file, bool changing)
{
    drop_chunk_pieces(stream->pieces);
    stream->length = 0;
    stream->lost_tail = false;
    for (guint i = 0; i < stream->chunks->len; i++) {
        struct mt_piece committed;
        if (mt_file_read_chunk(file, piece_at(stream->chunks, i), changing, &committed) < 0) {
            stream->lost_tail = true;
            continue;
        }
        g_array_append_val(stream->pieces, committed);
        stream->length = MAX(stream->length, committed.sequence + 1);
    }
}

/* A SEALED packet goes before a chunk with the same number, which may have been emptied. */
static int compare_pieces(const void *left, const void *right)
{
    const struct mt_piece *a = left, *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return a->in_chunk - b->in_chunk;
}

void mt_stream_reader_settle(struct mt_stream_reader *stream, bool changing)
{
    g_array_append_vals(stream->pieces, stream->arrivals->data, stream->arrivals->len);
    g_array_set_size(stream->arrivals, 0);
    g_array_sort(stream->pieces, compare_pieces);
    /* A running writer seals pieces beyond the chunks that were read; they wait for the next reading. */
    if (stream->pieces->len == 0 || (changing && !stream->lost_tail))
        return;
    uint64_t last = piece_at(stream->pieces, stream->pieces->len - 1)->sequence;
    if (last >= stream->length) {
        stream->length = MIN(last, MT_GUARDED_MAX) + 1;
        stream->lost_chunk = !stream->lost_tail;
        stream->lost_tail = true;
    }
}

void mt_stream_reader_drop_superseded(struct mt_stream_reader *stream)
{
    guint count = 0;
    while (count < stream->pieces->len && piece_at(stream->pieces, count)->sequence < stream->start.sequence)
        g_free(piece_at(stream->pieces, count++)->copy);
    if (count)
        g_array_remove_range(stream->pieces, 0, count);
}

bool mt_stream_reader_copy_pieces(struct mt_stream_reader *stream, const struct mt_file *file)
{
    uint64_t wanted = stream->start.sequence;
    for (guint i = 0; i < stream->pieces->len && wanted < stream->length; i++) {
        struct mt_piece *piece = piece_at(stream->pieces, i);
        if (piece->sequence == wanted && mt_file_copy(file, piece) < 0)
            return false;
        wanted += piece->sequence == wanted;
    }
    return wanted >= stream->length;
}

const struct mt_piece *mt_stream_reader_piece_from(const struct mt_stream_reader *stream, uint64_t sequence)
{
    guint low = 0, high = stream->pieces->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (piece_at(stream->pieces, middle)->sequence < sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low < stream->pieces->len ? piece_at(stream->pieces, low) : NULL;
}

int mt_stream_reader_read(const struct mt_stream_reader *stream, struct mt_file *file,
                          struct mt_stream_position *position, GByteArray *raw, uint32_t *from)
{
    while (position->sequence < stream->length) {
        const struct mt_piece *piece = mt_stream_reader_piece_from(stream, position->sequence);
        if (!piece || piece->sequence != position->sequence)
            return -EIO;
        if (position->offset == 0 || position->offset < piece->raw_bytes) {
            if (mt_file_load(file, piece, raw) < 0)
                return -EIO;
            if (position->offset < raw->len) {
                *from = position->offset;
                position->offset = raw->len;
                return 1;
            }
        }
        /* The last piece may still grow. */
        if (position->sequence + 1 == stream->length)
            break;
        *position = (struct mt_stream_position){.sequence = position->sequence + 1};
    }
    return stream->lost_tail ? -EIO : 0;
}

#include "holders/embedded_names.h"

#include "common/encoding.h"
#include "common/format.h"
#include "symbols/frame.h"

enum {
    PART_BYTES = MT_MAX_RECORD_BYTES - 6 * MT_MAX_VARINT_BYTES,
    PARTS_PER_PAYLOAD = MT_MAX_PACKET_BYTES / (MT_RECORD_PREFIX_BYTES + MT_MAX_RECORD_BYTES),
    MOST_TEXT_BYTES = 16 << 20,
    MOST_INDEX_BYTES = 5
};

static void put_number(GByteArray *raw, uint64_t number)
{
    uint8_t bytes[MT_MAX_VARINT_BYTES];
    g_byte_array_append(raw, bytes, (guint)(mt_put_number(bytes, number) - bytes));
}

static void put_name(GByteArray *raw, const char *name)
{
    guint bytes = name ? (guint)strlen(name) : 0;
    put_number(raw, bytes);
    g_byte_array_append(raw, (const uint8_t *)name, bytes);
}

static GByteArray *encode(const struct mt_graph_names *names, const struct mt_heap_graph *graph)
{
    GByteArray *raw = g_byte_array_new();
    for (guint i = 0; i < graph->modules->len; i++)
        put_number(raw, names->sources[i]);
    put_number(raw, names->variables->len - 1);
    for (guint i = 1; i < names->variables->len; i++)
        put_name(raw, names->variables->pdata[i]);
    put_number(raw, names->types->len - 1);
    for (guint i = 1; i < names->types->len; i++) {
        const struct mt_block_type *type = &g_array_index(names->types, struct mt_block_type, i);
        put_name(raw, type->name);
        put_number(raw, type->is_plumbing);
    }
    for (guint i = 0; i < graph->roots->len; i++)
        put_number(raw, names->root_variables[i]);
    for (uint32_t i = 0; i < graph->block_count; i++)
        put_number(raw, names->block_types[i]);
    for (size_t i = 0, next = 0; i < (size_t)graph->pointer_count + graph->roots->len; i++) {
        if (names->is_weak[i]) {
            put_number(raw, i - next);
            next = i + 1;
        }
    }
    return raw;
}

void mt_embedded_names_save(const struct mt_graph_names *names, const struct mt_heap_graph *graph,
                            const struct mt_image *image, const struct mt_snapshot *snapshot,
                            GPtrArray *payloads)
{
    g_autoptr(GByteArray) raw = encode(names, graph), payload = g_byte_array_new();
    size_t room = ZSTD_compressBound(raw->len);
    g_autofree uint8_t *packed = g_malloc(room),
                       *record = g_malloc(MT_RECORD_PREFIX_BYTES + MT_MAX_RECORD_BYTES);
    size_t bytes = ZSTD_compress(packed, room, raw->data, raw->len, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(bytes))
        return;
    uint32_t checksum = mt_crc(MT_CRC_SEED, packed, bytes);
    for (size_t offset = 0, parts = 1; offset < bytes; offset += PART_BYTES, parts++) {
        uint8_t *at = mt_record_begin(record, MT_RECORD_HOLDER_NAMES);
        at = mt_put_number(mt_put_number(at, image->number), snapshot->serial);
        at = mt_put_number(mt_put_number(mt_put_number(at, checksum), bytes), offset);
        at = mt_put_bytes(at, packed + offset, MIN(bytes - offset, PART_BYTES));
        g_byte_array_append(payload, record, (guint)(mt_record_end(record, at) - record));
        if (parts % PARTS_PER_PAYLOAD == 0 || offset + PART_BYTES >= bytes) {
            g_ptr_array_add(payloads, g_bytes_new(payload->data, payload->len));
            g_byte_array_set_size(payload, 0);
        }
    }
}

static uint32_t take_below(struct mt_cursor *fields, uint64_t limit)
{
    uint64_t number = mt_take_number(fields);
    fields->overrun |= number >= limit;
    return fields->overrun ? 0 : (uint32_t)number;
}

static bool decode(struct mt_graph_names *names, const struct mt_heap_graph *graph, struct mt_cursor fields)
{
    for (guint i = 0; i < graph->modules->len; i++)
        names->sources[i] = (enum mt_module_state)take_below(&fields, MT_MODULE_REBUILT + 1);
    for (uint64_t left = take_below(&fields, graph->roots->len + 1); left > 0 && !fields.overrun; left--)
        g_ptr_array_add(names->variables, (void *)mt_take_string(&fields, names->strings));
    for (uint64_t left = take_below(&fields, MOST_TEXT_BYTES); left > 0 && !fields.overrun; left--) {
        const char *name = mt_take_string(&fields, names->strings);
        struct mt_block_type type = {*name ? name : NULL, take_below(&fields, 2)};
        g_array_append_val(names->types, type);
    }
    for (guint i = 0; i < graph->roots->len; i++)
        names->root_variables[i] = take_below(&fields, names->variables->len);
    for (uint32_t i = 0; i < graph->block_count && !fields.overrun; i++)
        names->block_types[i] = take_below(&fields, names->types->len);
    uint64_t count = (uint64_t)graph->pointer_count + graph->roots->len;
    for (uint64_t next = 0; fields.at < fields.end && !fields.overrun; next++) {
        next += take_below(&fields, count - next);
        names->is_weak[next] = true;
    }
    return !fields.overrun;
}

bool mt_embedded_names_load(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                            const struct mt_snapshot *snapshot)
{
    const GByteArray *packed = snapshot->names;
    if (!packed)
        return false;
    uint64_t bytes = ZSTD_getFrameContentSize(packed->data, packed->len);
    if (bytes > MOST_TEXT_BYTES + MOST_INDEX_BYTES * ((uint64_t)graph->block_count + graph->pointer_count +
                                                      2 * (uint64_t)graph->roots->len))
        return false;
    g_autofree uint8_t *raw = g_try_malloc(bytes);
    return raw && ZSTD_decompress(raw, bytes, packed->data, packed->len) == bytes &&
           decode(names, graph, (struct mt_cursor){raw, raw + bytes, false});
}

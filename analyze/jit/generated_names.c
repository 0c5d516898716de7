#include "jit/generated_names.h"

#include "jit/code_file.h"

enum { PAYLOAD_BYTES = MT_MAX_PACKET_BYTES / 2 };

/* A jitdump file has times of its own, but is often written in large pieces. */
static GHashTable *read_best_file(const struct mt_trace *trace, const struct mt_image *image)
{
    bool lacks_end = false;
    g_autoptr(GHashTable) from_dump = mt_jitdump_read(trace, image, &lacks_end);
    GHashTable *from_map = !from_dump || lacks_end ? mt_perf_map_read(trace, image) : NULL;
    return from_map ? from_map : g_steal_pointer(&from_dump);
}

void mt_generated_names_read(struct mt_trace *trace)
{
    for (guint i = 0; i < trace->images->len; i++) {
        const struct mt_image *image = trace->images->pdata[i];
        struct mt_generated_code *code = image->definitions.generated;
        if (!code || !code->is_described)
            continue;
        code->condensed_ns = image->checkpoint.word ? image->checkpoint.head.time_ns : 0;
        uint64_t evidence = image->definitions.sites->len + code->map_sizes->len + !image->alive;
        GHashTable *names = evidence != code->evidence ? read_best_file(trace, image) : NULL;
        code->evidence = evidence;
        if (names)
            mt_generated_code_set_names(code, names);
    }
}

static void put_span(GByteArray *payload, const struct mt_image *image, uint64_t address,
                     struct mt_name_span span)
{
    uint8_t record[MT_MAX_RECORD_BYTES];
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_GENERATED_NAME), image->number);
    at = mt_put_number(mt_put_number(at, address), span.from_ns);
    at = mt_put_text(at, span.name ? span.name : "", MT_MOST_CODE_NAME_BYTES);
    g_byte_array_append(payload, record, (guint)(mt_record_end(record, at) - record));
}

static void end_payload(GByteArray *payload, GPtrArray *payloads)
{
    if (payload->len)
        g_ptr_array_add(payloads, g_bytes_new(payload->data, payload->len));
    g_byte_array_set_size(payload, 0);
}

static void save_image(const struct mt_image *image, GByteArray *payload, GPtrArray *payloads)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, image->definitions.generated->from_file);
    for (void *address, *value; g_hash_table_iter_next(&iterator, &address, &value);) {
        const GArray *spans = value;
        for (guint i = 0; i < spans->len; i++) {
            struct mt_name_span span = g_array_index(spans, struct mt_name_span, i);
            if (!image->alive || span.from_ns <= image->end_ns)
                put_span(payload, image, (uintptr_t)address, span);
            if (payload->len > PAYLOAD_BYTES)
                end_payload(payload, payloads);
        }
        /* A running process may yet put other code there. */
        if (image->alive)
            put_span(payload, image, (uintptr_t)address, (struct mt_name_span){image->end_ns + 1, NULL});
    }
}

void mt_generated_names_save(const struct mt_trace *trace, GPtrArray *payloads)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    for (guint i = 0; i < trace->images->len; i++) {
        const struct mt_image *image = trace->images->pdata[i];
        if (image->definitions.generated && image->definitions.generated->from_file)
            save_image(image, payload, payloads);
    }
    end_payload(payload, payloads);
}

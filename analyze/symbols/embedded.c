/* embedded.c: resolved frames to and from the records of NOTE packets, as docs/internals/format.md describes
 * them. */
#include "common/encoding.h"
#include "symbols/symbols_private.h"

enum {
    FRAME_FIELDS = 8,
    MOST_FIELD_BYTES = 5 /* of 32 bits */,
    FRAME_EXPORTED = 1,
    FRAME_DESCRIBED_APART = 2,
    FRAME_IN_CLANG_DWARF5 = 4,
    MAX_FRAMES = 1024
};

struct note_writer {
    GPtrArray *payloads;
    GByteArray *payload;
    GHashTable *text_numbers;       /* interned text to its number in this payload */
    const struct mt_module *module; /* that the payload's last SYMBOL_MODULE names */
    uint8_t record[MT_RECORD_PREFIX_BYTES + MT_MAX_RECORD_BYTES];
};

_Static_assert(6 * MT_MAX_VARINT_BYTES + FRAME_FIELDS * MAX_FRAMES * MOST_FIELD_BYTES <= MT_MAX_RECORD_BYTES,
               "an address fits");
_Static_assert(2 * MT_MAX_SYMBOL_BYTES + 4 * MT_MAX_VARINT_BYTES <= MT_MAX_RECORD_BYTES, "a module fits");

static void end_record(struct note_writer *writer, const uint8_t *fields_end)
{
    uint8_t *end = mt_record_end(writer->record, fields_end);
    g_byte_array_append(writer->payload, writer->record, (guint)(end - writer->record));
}

static void put_module(struct note_writer *writer, const struct mt_module *module)
{
    uint8_t *at = mt_record_begin(writer->record, MT_RECORD_SYMBOL_MODULE);
    at = mt_put_number(at, module->identity.file_bytes);
    at = mt_put_number(at, module->identity.mtime_ns);
    at = mt_put_text(at, module->identity.build_id, MT_MAX_SYMBOL_BYTES);
    end_record(writer, mt_put_text(at, module->identity.path, MT_MAX_SYMBOL_BYTES));
    writer->module = module;
}

static unsigned number_of_text(const struct note_writer *writer, const char *text)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(writer->text_numbers, text));
}

static void put_text_once(struct note_writer *writer, const char *text)
{
    if (!text || number_of_text(writer, text))
        return;
    uint8_t *at = mt_record_begin(writer->record, MT_RECORD_SYMBOL_TEXT);
    end_record(writer, mt_put_text(at, text, MT_MAX_SYMBOL_BYTES));
    guint number = g_hash_table_size(writer->text_numbers) + 1;
    g_hash_table_insert(writer->text_numbers, (void *)text, GUINT_TO_POINTER(number));
}

static void put_address(struct note_writer *writer, const struct mt_resolution *resolution)
{
    const struct mt_frame *frames = resolution->frames;
    if (writer->module != frames->module)
        put_module(writer, frames->module);
    for (size_t i = 0; i < resolution->count; i++) {
        put_text_once(writer, frames[i].function);
        put_text_once(writer, frames[i].symbol);
        put_text_once(writer, frames[i].file);
        put_text_once(writer, frames[i].source_name);
        put_text_once(writer, frames[i].debug_name);
        put_text_once(writer, frames[i].aliases);
    }
    put_text_once(writer, resolution->problem);
    uint8_t *at = mt_record_begin(writer->record, MT_RECORD_SYMBOL_ADDRESS);
    at = mt_put_number(at, resolution->offset);
    at = mt_put_number(at, resolution->interrupted ? MT_SITE_INTERRUPTED : 0);
    at = mt_put_number(at, resolution->state);
    at = mt_put_number(at, resolution->count);
    for (size_t i = 0; i < resolution->count; i++) {
        at = mt_put_number(at, number_of_text(writer, frames[i].function));
        at = mt_put_number(at, number_of_text(writer, frames[i].symbol));
        at = mt_put_number(at, number_of_text(writer, frames[i].file));
        at = mt_put_number(at, frames[i].line);
        at = mt_put_number(at, (frames[i].exported ? FRAME_EXPORTED : 0) |
                                   (frames[i].described_apart ? FRAME_DESCRIBED_APART : 0) |
                                   (frames[i].in_clang_dwarf5 ? FRAME_IN_CLANG_DWARF5 : 0));
    }
    for (size_t i = 0; i < resolution->count; i++) {
        at = mt_put_number(at, number_of_text(writer, frames[i].source_name));
        at = mt_put_number(at, number_of_text(writer, frames[i].debug_name));
        at = mt_put_number(at, number_of_text(writer, frames[i].aliases));
    }
    uint64_t function_start = frames[resolution->count - 1].function_start;
    if (function_start || resolution->problem) {
        at = mt_put_number(at, function_start);
        at = mt_put_number(at, number_of_text(writer, resolution->problem));
    }
    end_record(writer, at);
}

static void finish_payload(struct note_writer *writer)
{
    if (writer->payload->len > 0)
        g_ptr_array_add(writer->payloads, g_bytes_new(writer->payload->data, writer->payload->len));
    g_byte_array_set_size(writer->payload, 0);
    g_hash_table_remove_all(writer->text_numbers);
    writer->module = NULL;
}

/* If the address overfills the payload, this finishes the payload without it. */
static bool try_address(struct note_writer *writer, const struct mt_resolution *resolution)
{
    guint before = writer->payload->len;
    put_address(writer, resolution);
    if (writer->payload->len <= MT_MAX_PACKET_BYTES)
        return true;
    g_byte_array_set_size(writer->payload, before);
    finish_payload(writer);
    return false;
}

static int by_offset(const void *left, const void *right)
{
    const struct mt_resolution *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

GPtrArray *mt_symbols_save(struct mt_symbols *symbols)
{
    g_autofree struct note_writer *writer = g_new0(struct note_writer, 1);
    writer->payloads = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    writer->payload = g_byte_array_new();
    writer->text_numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < symbols->modules->len; i++) {
        const struct mt_module_entry *entry = symbols->modules->pdata[i];
        /* Neighbours share names, so in this order few names recur in a second payload. */
        g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(entry->resolved), by_offset);
        for (const GList *link = sorted; link; link = link->next) {
            const struct mt_resolution *resolution = link->data;
            bool wanted = !resolution->embedded && mt_module_state_has_names(resolution->state) &&
                          resolution->count <= MAX_FRAMES;
            if (wanted && !try_address(writer, resolution))
                try_address(writer, resolution);
        }
    }
    finish_payload(writer);
    g_byte_array_unref(writer->payload);
    g_hash_table_unref(writer->text_numbers);
    return writer->payloads;
}

struct note_reader {
    struct mt_symbols *symbols;
    GPtrArray *texts; /* interned, by number; 0 is NULL */
    struct mt_module_entry *entry;
};

static char *take_string(struct mt_cursor *fields)
{
    struct mt_cursor bytes = mt_take_bytes(fields);
    return g_strndup((const char *)bytes.at, (size_t)(bytes.end - bytes.at));
}

static void take_module(struct note_reader *reader, struct mt_cursor *fields)
{
    struct mt_module_identity identity;
    identity.file_bytes = mt_take_number(fields);
    identity.mtime_ns = mt_take_number(fields);
    g_autofree char *build_id = take_string(fields);
    g_autofree char *path = take_string(fields);
    identity.build_id = build_id;
    identity.path = path;
    if (!fields->overrun)
        reader->entry = (struct mt_module_entry *)mt_symbols_module(reader->symbols, &identity);
}

static void take_text(struct note_reader *reader, struct mt_cursor *fields)
{
    g_autofree char *text = take_string(fields);
    g_ptr_array_add(reader->texts,
                    *text ? (void *)mt_symbol_names_intern(reader->symbols->names, text) : NULL);
}

static const char *take_text_by_number(const struct note_reader *reader, struct mt_cursor *fields)
{
    uint64_t number = mt_take_number(fields);
    if (number < reader->texts->len)
        return reader->texts->pdata[number];
    fields->overrun = true;
    return NULL;
}

static void take_address(struct note_reader *reader, struct mt_cursor *fields)
{
    uint64_t offset = mt_take_number(fields), flags = mt_take_number(fields);
    uint64_t state = mt_take_number(fields), count = mt_take_number(fields);
    if (!reader->entry || state > MT_MODULE_STRIPPED || state == MT_MODULE_UNREAD || count == 0 ||
        count > MAX_FRAMES)
        return;
    g_autofree struct mt_resolution *resolution =
        mt_resolution_new(offset, flags & MT_SITE_INTERRUPTED, count);
    resolution->state = (enum mt_module_state)state;
    resolution->embedded = true;
    for (size_t i = 0; i < count && !fields->overrun; i++) {
        struct mt_frame *frame = &resolution->frames[i];
        frame->function = take_text_by_number(reader, fields);
        frame->symbol = take_text_by_number(reader, fields);
        frame->file = take_text_by_number(reader, fields);
        frame->line = (uint32_t)mt_take_number(fields);
        uint64_t frame_flags = mt_take_number(fields);
        frame->exported = frame_flags & FRAME_EXPORTED;
        frame->described_apart = frame_flags & FRAME_DESCRIBED_APART;
        frame->in_clang_dwarf5 = frame_flags & FRAME_IN_CLANG_DWARF5;
    }
    for (size_t i = 0; i < count && fields->at < fields->end; i++) {
        struct mt_frame *frame = &resolution->frames[i];
        frame->source_name = take_text_by_number(reader, fields);
        frame->debug_name = take_text_by_number(reader, fields);
        frame->aliases = take_text_by_number(reader, fields);
    }
    if (fields->at < fields->end) {
        resolution->frames[count - 1].function_start = mt_take_number(fields);
        resolution->problem = take_text_by_number(reader, fields);
    }
    const struct mt_resolution *other = g_hash_table_lookup(reader->entry->embedded, resolution);
    if (!fields->overrun && (!other || mt_module_state_is_better(resolution->state, other->state)))
        g_hash_table_add(reader->entry->embedded, g_steal_pointer(&resolution));
}

void mt_symbols_load(struct mt_symbols *symbols, const uint8_t *payload, size_t bytes)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    g_ptr_array_add(texts, NULL);
    struct note_reader reader = {.symbols = symbols, .texts = texts};
    struct mt_cursor records = {payload, payload + bytes, false};
    while (records.at < records.end) {
        uint8_t kind = *records.at++;
        struct mt_cursor fields = mt_take_bytes(&records);
        if (records.overrun)
            return;
        if (kind == MT_RECORD_SYMBOL_MODULE)
            take_module(&reader, &fields);
        else if (kind == MT_RECORD_SYMBOL_TEXT)
            take_text(&reader, &fields);
        else if (kind == MT_RECORD_SYMBOL_ADDRESS)
            take_address(&reader, &fields);
        /* Later records build on this one, and would get the wrong module or text. */
        if (fields.overrun)
            return;
    }
}

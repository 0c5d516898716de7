#include "snapshot_run.h"

#include "common/encoding.h"
#include "common/snapshot.h"

#include <zstd.h>

enum { MOST_BLOCKS = 64, MOST_ROOTS = 12, MOST_POINTERS = 4 /* in a block */, THREADS = 2 };

struct snapshot_writer {
    struct mt_cursor input;
    GByteArray *records;
    struct mt_snapshot_facts facts;
    uint32_t nodes[4];
    uint64_t counted_bytes;
};

static uint64_t pick(struct snapshot_writer *writer, uint64_t choices)
{
    return writer->input.at < writer->input.end ? *writer->input.at++ % choices : 0;
}

static void put(GByteArray *fields, uint64_t number)
{
    uint8_t bytes[16];
    g_byte_array_append(fields, bytes, (guint)(mt_put_number(bytes, number) - bytes));
}

static void put_text(GByteArray *fields, const char *text)
{
    put(fields, strlen(text));
    g_byte_array_append(fields, (const uint8_t *)text, (guint)strlen(text));
}

/* Takes the fields. */
static void add_record(GByteArray *records, uint8_t kind, GByteArray *fields)
{
    put(g_byte_array_append(records, &kind, 1), fields->len);
    g_byte_array_append(records, fields->data, fields->len);
    g_byte_array_unref(fields);
}

static void add_tables(struct snapshot_writer *writer)
{
    GByteArray *module = g_byte_array_new();
    for (int i = 0; i < 8; i++)
        put(module, i == 0);
    put_text(module, "\x12\x34");
    put_text(module, "app");
    add_record(writer->records, MT_RECORD_MODULE, module);
    for (uint64_t tid = 10; tid < 10 + THREADS; tid++)
        BUILDER_RECORD(writer->records, MT_RECORD_SNAPSHOT_THREAD, "worker", tid);
    BUILDER_RECORD(writer->records, MT_RECORD_SNAPSHOT_VTABLE, "N3app5ShapeE", 1, 0x100);
    BUILDER_RECORD(writer->records, MT_RECORD_SNAPSHOT_VTABLE, "", 1, 0x200);
}

static void add_roots(struct snapshot_writer *writer)
{
    GByteArray *fields = g_byte_array_new();
    for (uint64_t i = 0, last = 0; i < writer->facts.roots; i++) {
        uint64_t target = pick(writer, writer->facts.blocks);
        put(fields, pick(writer, MT_ROOT_KIND_COUNT));
        put(fields, pick(writer, 2));
        put(fields, pick(writer, THREADS + 1));
        put(fields, pick(writer, 4));
        put(fields, mt_zigzag(8));
        put(fields, mt_zigzag((int64_t)(target - last)));
        put(fields, 8 * pick(writer, 2));
        last = target;
    }
    add_record(writer->records, MT_RECORD_SNAPSHOT_ROOTS, fields);
}

static void add_blocks(struct snapshot_writer *writer)
{
    GByteArray *fields = g_byte_array_new();
    for (uint64_t i = 0, last = 0; i < writer->facts.blocks; i++) {
        uint64_t flags = pick(writer, 4) ? 0 : pick(writer, MT_BLOCK_PINS + MT_BLOCK_PINS);
        uint64_t bytes = 8 * pick(writer, 32),
                 node = writer->nodes[pick(writer, G_N_ELEMENTS(writer->nodes))];
        put(fields, flags);
        put(fields, bytes);
        put(fields, mt_zigzag((int64_t)(node - last)));
        put(fields, mt_zigzag(1));
        for (int k = 0; k < 2 && flags & MT_BLOCK_NEW_CONTEXT; k++)
            put(fields, pick(writer, 3));
        if (flags & MT_BLOCK_HAS_VTABLE)
            put(fields, 1 + pick(writer, 2));
        if (flags & MT_BLOCK_PINS)
            put(fields, pick(writer, 256));
        writer->counted_bytes += flags & MT_BLOCK_UNCOUNTED ? 0 : bytes;
        last = node;
    }
    add_record(writer->records, MT_RECORD_SNAPSHOT_BLOCKS, fields);
}

static void add_pointers(struct snapshot_writer *writer)
{
    GByteArray *fields = g_byte_array_new();
    for (uint64_t holder = 0, last = 0; holder < writer->facts.blocks; holder++) {
        for (uint64_t left = pick(writer, MOST_POINTERS); left > 0; left--, last = holder) {
            put(fields, holder - last);
            put(fields, 1);
            put(fields, mt_zigzag((int64_t)(pick(writer, writer->facts.blocks) - holder)));
            put(fields, 0);
            writer->facts.pointers++;
        }
    }
    add_record(writer->records, MT_RECORD_SNAPSHOT_POINTERS, fields);
}

static void add_facts(struct snapshot_writer *writer)
{
    uint64_t numbers[MT_SNAPSHOT_FACT_COUNT];
    memcpy(numbers, &writer->facts, sizeof numbers);
    GByteArray *fields = g_byte_array_new();
    put_text(fields, "taken");
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        put(fields, numbers[i]);
    add_record(writer->records, MT_RECORD_SNAPSHOT, fields);
}

/* What the frame of HOLDER_NAMES holds, before it is compressed. */
static void add_names(struct snapshot_writer *writer)
{
    GByteArray *raw = writer->records;
    put(raw, 1);
    put(raw, 2);
    put_text(raw, "bus.listeners");
    put_text(raw, "cache");
    put(raw, 2);
    put_text(raw, "Session");
    put(raw, false);
    put_text(raw, "");
    put(raw, true);
    for (uint64_t i = 0; i < writer->facts.roots + writer->facts.blocks; i++)
        put(raw, i % 3);
}

static void embed_names(struct builder *builder, uint32_t process, const uint8_t *raw, size_t raw_bytes)
{
    uint8_t frame[1024];
    size_t bytes = ZSTD_compress(frame, sizeof frame, raw, raw_bytes, 1);
    g_autoptr(GByteArray) note = g_byte_array_new();
    const size_t ends[] = {0, bytes / 2, bytes};
    for (int part = 0; part < 2; part++) {
        const uint64_t numbers[] = {process, 0, 1, bytes, ends[part], ends[part + 1] - ends[part]};
        GByteArray *fields = g_byte_array_new();
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            put(fields, numbers[i]);
        add_record(note, MT_RECORD_HOLDER_NAMES,
                   g_byte_array_append(fields, frame + ends[part], (guint)numbers[5]));
    }
    builder_note(builder, note->data, note->len);
}

uint64_t snapshot_run_add(struct builder *builder, struct mt_cursor description)
{
    struct builder_process *process = builder_process(builder, 10, "/bin/app");
    g_autoptr(GByteArray) records = g_byte_array_new();
    struct snapshot_writer writer = {
        description, records,
        .facts = {.time_ns = 100, .flags = MT_SNAPSHOT_HAS_BLOCKS | MT_SNAPSHOT_HAS_PAGES, .packets = 1}};
    writer.nodes[0] = builder_stack(process, MT_NODE_ROOT, "main;s1");
    writer.nodes[1] = builder_stack(process, MT_NODE_ROOT, "main;s2");
    writer.nodes[2] = builder_stack(process, writer.nodes[0], "s3");
    builder_allocate(&process->writers[0], 1, writer.nodes[0], 8);
    writer.facts.blocks = 1 + pick(&writer, MOST_BLOCKS);
    writer.facts.roots = pick(&writer, MOST_ROOTS);
    add_tables(&writer);
    add_roots(&writer);
    add_blocks(&writer);
    add_pointers(&writer);
    guint facts_at = records->len;
    add_facts(&writer);
    guint names_at = records->len;
    add_names(&writer);
    while (writer.input.at < writer.input.end) {
        uint64_t at = mt_take_number(&writer.input) % records->len;
        records->data[at] = (uint8_t)pick(&writer, 256);
    }
    struct mt_packet_header packet = {.kind = MT_PACKET_SNAPSHOT, .process = process->number, .sequence = 1};
    process->end_ns = 200;
    builder_end_process(process);
    builder_packet(builder, &packet, records->data, facts_at);
    packet.sequence = 0;
    builder_packet(builder, &packet, records->data + facts_at, names_at - facts_at);
    if (writer.facts.blocks % 2 == 0)
        embed_names(builder, packet.process, records->data + names_at, records->len - names_at);
    builder_finish(builder);
    return writer.counted_bytes;
}

/* trace_fuzz.c: any bytes give a profile that holds together, or a refusal.
 * The first byte picks the query and what the rest is: a whole file, changes to a good one, payloads,
 * changes to a checkpoint, or a snapshot. The last three are wrapped in valid packets so that they get past
 * the checksums. */
#include "../unit/support/condensed_run.h"
#include "../unit/support/random_run.h"
#include "../unit/support/reading.h"
#include "../unit/support/snapshot_run.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static const struct mt_query queries[] = {
    {.heap = "all", .all_heaps = true, .moments = 4},
    {0},
    {.all_heaps = true, .histograms = true, .moments = 8},
    {.at = "peak", .thread_glob = "*", .metrics = 1 << MT_METRIC_RETAINED},
    {.since = "9ns", .until = "20us", .at = "30us", .moments = 3, .ignore_regex = "s1"},
    {.heap = "mmap", .since = "peak", .alloc_fn_regexes = (const char *const[]){"s", NULL}},
    {.at = "a", .metrics = 1 << MT_METRIC_CPU},
    {.snapshots = true, .heap = "all", .all_heaps = true},
    {.snapshots = true, .why = "s1", .since = "9ns", .metrics = 1 << MT_METRIC_HELD},
    {.snapshots = true, .at = "taken#1", .thread_glob = "*", .focus_regex = "s"},
    {.most_stacks = 1, .all_heaps = true, .offers_all = true, .histograms = true, .moments = 4},
    {.inner_functions = 1},
};

/* Where a section of the input goes, and the record kinds that belong there. */
static const struct destination {
    enum { EVENTS, DEFINITIONS, DESCRIPTION, NOTE } place;
    uint8_t first_kind, kind_count;
} destinations[] = {
    {EVENTS, 0, 0},
    {EVENTS, MT_RECORD_RESET, 32},
    {DEFINITIONS, 0, 0},
    {DEFINITIONS, MT_RECORD_MODULE, 8},
    {DESCRIPTION, MT_RECORD_PROCESS, 8},
    {NOTE, 0, 0},
    {NOTE, MT_RECORD_MARK, 2},
    {NOTE, MT_RECORD_SYMBOL_MODULE, 4},
};

static uint8_t take_byte(struct mt_cursor *input)
{
    return input->at < input->end ? *input->at++ : 0;
}

static void add_section(struct builder_process *process, uint8_t choice, struct mt_cursor *input)
{
    const struct destination *to = &destinations[choice % G_N_ELEMENTS(destinations)];
    struct builder_writer *writer = &process->writers[choice / G_N_ELEMENTS(destinations) % 2];
    g_autoptr(GByteArray) note = g_byte_array_new();
    GByteArray *places[] = {writer->pieces[MT_CHANNEL_EVENTS], writer->pieces[MT_CHANNEL_DEFINITIONS],
                            process->description, note};
    uint8_t kind = to->kind_count ? to->first_kind + take_byte(input) % to->kind_count : 0;
    uint8_t length = take_byte(input) % 64;
    length = (uint8_t)MIN(length, input->end - input->at);
    if (kind)
        g_byte_array_append(places[to->place], (uint8_t[]){kind, length}, 2);
    g_byte_array_append(places[to->place], input->at, length);
    input->at += length;
    if (note->len)
        builder_note(process->builder, note->data, note->len);
}

static void wrap_payloads(struct builder *builder, struct mt_cursor input)
{
    struct builder_process *process = builder_process(builder, 10, "/bin/app");
    process->options = MT_OPTION_TIMING | MT_OPTION_MMAP;
    builder_stack(process, MT_NODE_ROOT, "main;s1;s1;s2");
    while (input.at < input.end) {
        uint8_t choice = take_byte(&input);
        if (choice < 0xf0) {
            add_section(process, choice, &input);
        } else if (choice < 0xf8) {
            builder_seal(&process->writers[choice & 1], choice >> 1 & 1);
        } else {
            struct builder_process *next =
                choice & 1 ? builder_fork(process, choice) : builder_process(builder, 10, "/bin/next");
            process->state = choice >> 1 & 3;
            builder_end_process(process);
            process = next;
        }
    }
    builder_end_process(process);
    builder_finish(builder);
}

/* Adds packets whose headers say anything under a right checksum, then changes bytes anywhere. */
static void spoil_good_trace(struct builder *builder, struct mt_cursor input)
{
    builder->piece_bytes = 64;
    g_array_unref(random_run_add(builder, 1, 60, true));
    for (int count = take_byte(&input) % 8; count > 0; count--) {
        struct mt_packet_header packet = {.kind = take_byte(&input) % 8};
        packet.channel = take_byte(&input) % 3;
        packet.process = take_byte(&input) % 3;
        packet.writer = take_byte(&input) % 6;
        packet.sequence = mt_take_number(&input);
        struct mt_cursor payload = mt_take_bytes(&input);
        builder_packet(builder, &packet, payload.at, (size_t)(payload.end - payload.at));
    }
    GByteArray *file = builder_finish(builder);
    while (input.at < input.end) {
        uint64_t at = mt_take_number(&input) % file->len;
        file->data[at] ^= take_byte(&input);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct mt_cursor input = {data, data + bytes, false};
    uint8_t choice = take_byte(&input);
    struct builder *builder = builder_new();
    if (choice % 5 == 0)
        g_byte_array_append(g_byte_array_set_size(builder->file, 0), input.at, (guint)(input.end - input.at));
    else if (choice % 5 == 1)
        spoil_good_trace(builder, input);
    else if (choice % 5 == 2)
        wrap_payloads(builder, input);
    else if (choice % 5 == 3)
        condensed_run_add(builder, input);
    else
        snapshot_run_add(builder, input);
    struct reading reading;
    reading_open(&reading, builder->file->data, builder->file->len);
    if (reading_query(&reading, &queries[choice / 5 % G_N_ELEMENTS(queries)]))
        profile_check(reading.profile);
    else
        g_assert(reading.error.message[0] && !strchr(reading.error.message, '\n'));
    reading_close(&reading);
    builder_free(builder);
    return 0;
}

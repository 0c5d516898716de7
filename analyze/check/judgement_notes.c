/* judgement_notes.c: writes a result into its trace, for the reports. trace/judgements.c reads it back. */
#include "check/result_output.h"

enum { MOST_TITLE_BYTES = 1024, IDS_PER_RECORD = 1024 };
enum { RECORD_BYTES = MT_RECORD_PREFIX_BYTES + (1 + IDS_PER_RECORD) * MT_MAX_VARINT_BYTES };

struct notes {
    GPtrArray *payloads; /* GBytes */
    GByteArray *open;
};

static void close_payload(struct notes *notes)
{
    if (notes->open)
        g_ptr_array_add(notes->payloads, g_byte_array_free_to_bytes(g_steal_pointer(&notes->open)));
}

static void add_record(struct notes *notes, uint8_t *record, const uint8_t *fields_end)
{
    guint bytes = (guint)(mt_record_end(record, fields_end) - record);
    if (notes->open && notes->open->len + bytes > MT_MAX_PACKET_BYTES)
        close_payload(notes);
    notes->open = g_byte_array_append(notes->open ? notes->open : g_byte_array_new(), record, bytes);
}

static void add_process(struct notes *notes, const struct mt_check_result *result, size_t index)
{
    uint8_t record[RECORD_BYTES];
    uint8_t *at = mt_record_begin(record, MT_RECORD_JUDGED);
    at = mt_put_number(at, result->profile->processes[index].number);
    at = mt_put_number(at, result->excused[index] ? MT_JUDGED_EXCUSED : 0);
    add_record(notes, record, mt_put_text(at, result->titles->pdata[index], MOST_TITLE_BYTES));
}

static uint32_t process_of(const struct mt_profile *profile, size_t block)
{
    return profile->rows[profile->leaked_blocks[block].row].process;
}

/* Writes one record, which begins with the block at `first`. Returns the block to go on from. */
static size_t add_suppressed(struct notes *notes, const struct mt_check_result *result, size_t first)
{
    const struct mt_profile *profile = result->profile;
    uint32_t process = process_of(profile, first);
    uint8_t record[RECORD_BYTES];
    uint8_t *at = mt_record_begin(record, MT_RECORD_SUPPRESSED);
    at = mt_put_number(at, profile->processes[process].number);
    size_t block = first, end = MIN(first + IDS_PER_RECORD, profile->leaked_block_count);
    for (; block < end && process_of(profile, block) == process; block++)
        if (result->suppressed[block])
            at = mt_put_number(at, profile->leaked_blocks[block].id);
    add_record(notes, record, at);
    return block;
}

int mt_check_result_embed(const struct mt_check_result *result, struct mt_runs *runs, struct mt_error *err)
{
    g_autoptr(GPtrArray) payloads = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    struct notes notes = {payloads, NULL};
    for (size_t i = 0; i < result->profile->process_count; i++)
        add_process(&notes, result, i);
    for (size_t block = 0; block < result->profile->leaked_block_count;)
        block = result->suppressed[block] ? add_suppressed(&notes, result, block) : block + 1;
    close_payload(&notes);
    return mt_runs_embed_notes(mt_runs_trace(runs, 0), payloads, "the verdict", err);
}

#include "common/mark_ring.h"

size_t mt_mark_ring_put(uint8_t *entry, uint64_t number, uint64_t time_ns, const char *name)
{
    uint8_t *record = entry + sizeof(uint32_t);
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_MARK), time_ns);
    at = mt_record_end(record, mt_put_number(mt_put_text(at, name, MT_MAX_NAME_BYTES), number));
    uint32_t crc = mt_crc(MT_CRC_SEED, record, (size_t)(at - record));
    memcpy(entry, &crc, sizeof crc);
    return (size_t)(at - entry);
}

/* Takes the entry at the start of `rest`, if a whole one is there. */
static bool take_here(struct mt_mark_ring_reader *reader)
{
    uint32_t crc;
    const uint8_t *record = reader->rest.at + sizeof crc;
    if (*record != MT_RECORD_MARK)
        return false;
    memcpy(&crc, reader->rest.at, sizeof crc);
    struct mt_cursor after = {record + 1, reader->rest.end, false};
    struct mt_cursor fields = reader->fields = mt_take_bytes(&after);
    if (after.overrun || after.at - reader->rest.at > MT_MOST_RING_ENTRY_BYTES ||
        mt_crc(MT_CRC_SEED, record, (size_t)(after.at - record)) != crc)
        return false;
    mt_take_number(&fields);
    mt_take_bytes(&fields);
    reader->number = mt_take_number(&fields);
    if (fields.overrun || reader->number > MT_GUARDED_MAX)
        return false;
    reader->rest = after;
    return true;
}

bool mt_mark_ring_take(struct mt_mark_ring_reader *reader)
{
    for (; (size_t)(reader->rest.end - reader->rest.at) > sizeof(uint32_t); reader->rest.at++) {
        if (take_here(reader)) {
            reader->made = MT_MAX(reader->made, reader->number + 1);
            reader->has_first |= reader->number == 0;
            return true;
        }
    }
    return false;
}

/* encoding.h: builds and takes apart long records. Nothing here allocates. */
#pragma once

#include "common/format.h"

enum { MT_MAX_VARINT_BYTES = 10, MT_RECORD_PREFIX_BYTES = 4 /* kind and the longest length */ };

/* The put functions return the position after what they wrote. The caller provides the room. */
static inline uint8_t *mt_put_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *mt_put_bytes(uint8_t *at, const void *data, size_t bytes)
{
    at = mt_put_number(at, bytes);
    if (bytes)
        memcpy(at, data, bytes);
    return at + bytes;
}

/* Text longer than `limit` is cut. */
static inline uint8_t *mt_put_text(uint8_t *at, const char *text, size_t limit)
{
    return mt_put_bytes(at, text, strnlen(text, limit));
}

/* Returns where the fields of a record that starts at `record` go. */
static inline uint8_t *mt_record_begin(uint8_t *record, enum mt_record_kind kind)
{
    record[0] = (uint8_t)kind;
    return record + 2;
}

/* Fills in the length, moving the fields up if it needs more than a byte. Returns the record's end. */
static inline uint8_t *mt_record_end(uint8_t *record, const uint8_t *fields_end)
{
    size_t bytes = (size_t)(fields_end - record) - 2;
    if (bytes >= 0x80)
        memmove(record + (bytes < 0x4000 ? 3 : 4), record + 2, bytes);
    return mt_put_number(record + 1, bytes) + bytes;
}

/* A whole record of `count` numbers. */
static inline uint8_t *mt_put_record(uint8_t *record, enum mt_record_kind kind, const uint64_t *numbers,
                                     size_t count)
{
    uint8_t *at = mt_record_begin(record, kind);
    for (size_t i = 0; i < count; i++)
        at = mt_put_number(at, numbers[i]);
    return mt_record_end(record, at);
}

#define MT_PUT_RECORD(record, kind, ...)                         \
    mt_put_record(record, kind, (const uint64_t[]){__VA_ARGS__}, \
                  sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

/* Untrusted bytes being read. Reading past the end yields zeros and sets `overrun`. */
struct mt_cursor {
    const uint8_t *at, *end;
    bool overrun;
};

static inline uint64_t mt_take_number(struct mt_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->overrun = true;
    return 0;
}

/* Takes a length and that many bytes: a string, or a long record's fields after its kind. */
static inline struct mt_cursor mt_take_bytes(struct mt_cursor *cursor)
{
    uint64_t bytes = mt_take_number(cursor);
    if (bytes > (uint64_t)(cursor->end - cursor->at) || bytes > MT_MAX_RECORD_BYTES) {
        cursor->overrun = true;
        bytes = 0;
    }
    cursor->at += bytes;
    return (struct mt_cursor){cursor->at - bytes, cursor->at, false};
}

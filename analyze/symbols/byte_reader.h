/* byte_reader.h: bounded reads of the little-endian fields of ELF and DWARF. A read past the end gives 0 or
 * nothing, and sets the cursor's `overrun`, which stays set. */
#pragma once

#include "common/encoding.h"

static inline struct mt_cursor mt_span(const void *start, size_t bytes)
{
    return bytes ? (struct mt_cursor){start, (const uint8_t *)start + bytes, false} : (struct mt_cursor){0};
}

static inline size_t mt_span_bytes(struct mt_cursor span)
{
    return (size_t)(span.end - span.at);
}

static inline struct mt_cursor mt_take_span(struct mt_cursor *cursor, uint64_t bytes)
{
    cursor->overrun |= bytes > mt_span_bytes(*cursor);
    if (cursor->overrun) {
        cursor->at = cursor->end;
        return (struct mt_cursor){.overrun = true};
    }
    struct mt_cursor span = mt_span(cursor->at, bytes);
    if (bytes)
        cursor->at = span.end;
    return span;
}

/* What follows the first `offset` bytes. */
static inline struct mt_cursor mt_span_from(struct mt_cursor span, uint64_t offset)
{
    mt_take_span(&span, offset);
    return span;
}

static inline uint64_t mt_take_fixed(struct mt_cursor *cursor, size_t bytes)
{
    struct mt_cursor field = mt_take_span(cursor, bytes);
    uint64_t value = 0;
    while (field.end > field.at)
        value = value << 8 | *--field.end;
    return value;
}

/* Signed LEB128. */
static inline int64_t mt_take_signed(struct mt_cursor *cursor)
{
    const uint8_t *start = cursor->at;
    uint64_t value = mt_take_number(cursor);
    size_t bits = 7 * (size_t)(cursor->at - start);
    if (bits > 0 && bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/* Takes a DWARF unit's length, and returns what it covers. `offset_bytes` becomes 4 or 8. */
static inline struct mt_cursor mt_take_dwarf_unit(struct mt_cursor *cursor, size_t *offset_bytes)
{
    uint64_t bytes = mt_take_fixed(cursor, 4);
    *offset_bytes = bytes == UINT32_MAX ? 8 : 4;
    return mt_take_span(cursor, bytes == UINT32_MAX ? mt_take_fixed(cursor, 8) : bytes);
}

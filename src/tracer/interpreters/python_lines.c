#include "tracer/interpreters/python_lines.h"

/* Pairs of steps in offset and line. The line changes once the offset is reached. */
static int64_t find_in_3_9(const uint8_t *table, size_t bytes, int64_t offset,
                           struct mt_python_line_cursor *cursor)
{
    for (; cursor->at + 1 < bytes && cursor->offset + table[cursor->at] <= offset; cursor->at += 2) {
        cursor->offset += table[cursor->at];
        cursor->line += (int8_t)table[cursor->at + 1];
    }
    return cursor->line;
}

/* Pairs of a range's length and the step to its line. */
static int64_t find_in_3_10(const uint8_t *table, size_t bytes, int64_t offset,
                            struct mt_python_line_cursor *cursor)
{
    for (; cursor->at + 1 < bytes; cursor->at += 2) {
        int8_t step = (int8_t)table[cursor->at + 1];
        if (cursor->offset + table[cursor->at] > offset)
            return step == INT8_MIN ? 0 : cursor->line + step;
        cursor->offset += table[cursor->at];
        cursor->line += step == INT8_MIN ? 0 : step;
    }
    return 0;
}

enum { STARTS_ENTRY = 0x80, ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };

/* Six bits a byte, lowest first, and the sign in the lowest bit of all. */
static int64_t signed_number(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* An entry's first byte has its form, and its length in instructions of 2 bytes. */
static int64_t find_since_3_11(const uint8_t *table, size_t bytes, int64_t offset,
                               struct mt_python_line_cursor *cursor)
{
    while (cursor->at < bytes) {
        const uint8_t *entry = table + cursor->at;
        int form = *entry >> 3 & 15, length = 2 * ((*entry & 7) + 1);
        int64_t line = cursor->line;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_number(entry + 1, table + bytes);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
        if (cursor->offset + length > offset)
            return form == NO_LOCATION ? 0 : line;
        cursor->offset += length;
        cursor->line = line;
        while (++cursor->at < bytes && !(table[cursor->at] & STARTS_ENTRY)) {
        }
    }
    return 0;
}

uint32_t mt_python_line(unsigned minor, const uint8_t *table, size_t bytes, int64_t offset,
                        struct mt_python_line_cursor *cursor)
{
    int64_t line = offset < 0    ? cursor->line
                   : minor == 9  ? find_in_3_9(table, bytes, offset, cursor)
                   : minor == 10 ? find_in_3_10(table, bytes, offset, cursor)
                                 : find_since_3_11(table, bytes, offset, cursor);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

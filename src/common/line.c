#include "common/line.h"

#include <string.h>

static const char digits[] = "0123456789abcdef";

struct mt_line mt_line_over(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (struct mt_line){.text = buffer, .capacity = capacity};
}

void mt_line_add_span(struct mt_line *line, const char *text, size_t length)
{
    size_t room = line->capacity - 1 - line->length;
    if (length > room) {
        length = room;
        line->cut = true;
    }
    memcpy(line->text + line->length, text, length);
    line->length += length;
    line->text[line->length] = '\0';
}

void mt_line_add(struct mt_line *line, const char *text)
{
    mt_line_add_span(line, text, strlen(text));
}

void mt_line_add_printable(struct mt_line *line, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        mt_line_add_span(line, (unsigned char)text[i] < ' ' || text[i] == 0x7f ? "?" : &text[i], 1);
}

void mt_line_add_number(struct mt_line *line, uint64_t value, unsigned base, unsigned width)
{
    char buffer[20];
    size_t count = 0;
    do {
        buffer[sizeof buffer - ++count] = digits[value % base];
        value /= base;
    } while ((value || count < width) && count < sizeof buffer);
    mt_line_add_span(line, buffer + sizeof buffer - count, count);
}

uint64_t mt_scan_number(const char **text, unsigned base)
{
    uint64_t value = 0;
    for (const char *digit; (digit = memchr(digits, **text, base)); ++*text)
        value = value * base + (uint64_t)(digit - digits);
    return value;
}

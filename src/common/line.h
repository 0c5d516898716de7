/* line.h: builds text in a fixed buffer without stdio, which may allocate. The text always ends in a zero. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mt_line {
    char *text;
    size_t length, capacity;
    bool cut; /* something did not fit */
};

struct mt_line mt_line_over(char *buffer, size_t capacity);
void mt_line_add(struct mt_line *line, const char *text);
void mt_line_add_span(struct mt_line *line, const char *text, size_t length);

/* For messages: control characters become '?'. */
void mt_line_add_printable(struct mt_line *line, const char *text, size_t length);

/* At least `width` digits, in base 10 or 16. */
void mt_line_add_number(struct mt_line *line, uint64_t value, unsigned base, unsigned width);

/* Reads digits in base 10 or 16 and moves `*text` past them. */
uint64_t mt_scan_number(const char **text, unsigned base);

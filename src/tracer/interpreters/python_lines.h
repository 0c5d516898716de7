/* python_lines.h: finds a line in a code object's table. Python's own function may take a lock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The start of an entry. A search goes on from the last, or a long module would take quadratic time. */
struct mt_python_line_cursor {
    size_t at;
    int64_t offset, line;
};

/* The line of the instruction `offset` bytes into the bytecode, or 0 if it has none. `cursor` must not be
 * past it: {0, 0, the code's first line} never is. */
uint32_t mt_python_line(unsigned minor, const uint8_t *table, size_t bytes, int64_t offset,
                        struct mt_python_line_cursor *cursor);

/* copy_name.h: what the tracer calls its copy of a module's file, and so where the analyzer looks for it. */
#pragma once

#include "common/line.h"

/* How `memtrace run` names the folder of copies. It passes the user's options on as they are. */
#define MT_COPIES_VARIABLE "MEMTRACE_COPIES"

enum { MT_COPY_NAME_ID_DIGITS = 128 }; /* the rest of a build-id does not count */

static inline uint64_t mt_copy_name_hash(uint64_t hash, const char *text, size_t most_chars)
{
    for (; *text && most_chars > 0; text++, most_chars--)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3); /* FNV-1a */
    return hash;
}

/* Adds "/NAME". `build_id` is lower-case hex; the two numbers are 0 if there is one. The analyzer checks the
 * file that it finds, so a collision costs names and gives no wrong ones. */
static inline void mt_copy_name_add(struct mt_line *line, const char *path, const char *build_id,
                                    uint64_t file_bytes, uint64_t mtime_ns)
{
    mt_line_add(line, "/");
    uint64_t hash = mt_copy_name_hash(mtime_ns, path, SIZE_MAX) + file_bytes;
    mt_line_add_number(line, mt_copy_name_hash(hash, build_id, MT_COPY_NAME_ID_DIGITS), 16, 16);
}

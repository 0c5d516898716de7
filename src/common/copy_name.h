/* copy_name.h: what the tracer calls its copy of a module's file, and so where the analyzer looks for it. */
#pragma once

#include "common/line.h"

static inline uint64_t mt_copy_name_hash(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3); /* FNV-1a */
    return hash;
}

/* Adds "/NAME". `build_id` is lower-case hex; the two numbers are 0 if there is one. The analyzer checks the
 * file that it finds, so a collision costs names and gives no wrong ones. */
static inline void mt_copy_name_add(struct mt_line *line, const char *path, const char *build_id,
                                    uint64_t file_bytes, uint64_t mtime_ns)
{
    mt_line_add(line, "/");
    mt_line_add_number(line, mt_copy_name_hash(mt_copy_name_hash(mtime_ns, path) + file_bytes, build_id), 16,
                       16);
}

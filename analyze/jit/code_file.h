/* code_file.h: reads the perf map or the jitdump file of a process. Both lie in folders that others can write
 * to, under a pid that other processes have had, so each must first be shown to be this process's. */
#pragma once

#include "jit/code_loads.h"
#include "trace/contents.h"

#include <stdio.h>

struct mt_code_file {
    const struct mt_trace *trace;
    const struct mt_image *image;
    FILE *stream;
    uint64_t bytes;
    bool is_from_lifetime; /* last written while the process ran, and its pid means the same here */
};

/* code_file.c. Fails unless it is a plain file of the process's user, or of root. */
bool mt_code_file_open(struct mt_code_file *file, const struct mt_trace *trace, const struct mt_image *image,
                       const char *path);

/* perf_map.c and jitdump.c. These return a table for mt_generated_code_set_names(), or NULL if the process
 * has no such file. `*lacks_end` says that its last records are still in the process's buffer, or lost. */
GHashTable *mt_perf_map_read(const struct mt_trace *trace, const struct mt_image *image);
GHashTable *mt_jitdump_read(const struct mt_trace *trace, const struct mt_image *image, bool *lacks_end);

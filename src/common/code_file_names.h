/* code_file_names.h: the files in which runtimes name their generated code, as Linux's perf defines them. */
#pragma once

#include "common/format.h"
#include "common/line.h"

enum { MT_CODE_FILE_NAME_BYTES = 48 };

#define MT_PERF_MAP_FOLDER "/tmp"
#define MT_PERF_MAP_PREFIX "perf-"

static inline const char *mt_code_file_name(char *name, const char *before, int pid, const char *after)
{
    struct mt_line line = mt_line_over(name, MT_CODE_FILE_NAME_BYTES);
    mt_line_add(&line, before);
    mt_line_add_number(&line, (uint64_t)pid, 10, 1);
    mt_line_add(&line, after);
    return name;
}

static inline const char *mt_perf_map_path(char path[MT_CODE_FILE_NAME_BYTES], int pid)
{
    return mt_code_file_name(path, MT_PERF_MAP_FOLDER "/" MT_PERF_MAP_PREFIX, pid, ".map");
}

/* What follows the folder. */
static inline const char *mt_jitdump_name(char name[MT_CODE_FILE_NAME_BYTES], int pid)
{
    return mt_code_file_name(name, "/jit-", pid, ".dump");
}

/* HotSpot's map lists only the code that is left when it is written, not what had those addresses before. */
static inline bool mt_runtime_has_usable_map(enum mt_runtime runtime)
{
    return runtime == MT_RUNTIME_OTHER || runtime == MT_RUNTIME_NODE;
}

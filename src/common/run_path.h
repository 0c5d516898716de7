/* run_path.h: the names that a run's trace goes by. Nothing here allocates. */
#pragma once

#include "common/line.h"

#include <sys/types.h>

/* The absolute path that the option `out` stands for. Returns 0 or a negative errno. */
int mt_run_path_expand(const char *out, const char *program, pid_t pid, uint64_t unix_seconds,
                       struct mt_line *path);

/* Another name beside a path that is taken: trace.bin becomes trace.PID.bin, then trace.PID-2.bin. */
void mt_run_path_divert(const char *taken, pid_t pid, unsigned attempt, struct mt_line *path);

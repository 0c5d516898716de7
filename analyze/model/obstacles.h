/* obstacles.h: the programs of a run that could not be traced, and why not. */
#pragma once

#include "trace/contents.h"

/* Follows the obstacle's path in a sentence. */
const char *mt_obstacle_text(uint64_t kind);

/* What in the file, or in a script's interpreter, keeps the loader from preloading the tracer; or 0. */
enum mt_obstacle mt_program_obstacle(const char *path);

/* A program that a process of the run started, and that never joined the run. */
struct mt_untraced {
    const struct mt_image *image; /* that called exec; NULL if the program was spawned */
    int pid;
    const char *typed; /* as it was given to exec; "" if that was a descriptor */
    char *path;        /* where it is, as far as can be told; or NULL */
};

/* The caller's to g_array_unref(). */
GArray *mt_untraced_programs(const struct mt_trace *trace);

/* Follows the program's name in a sentence. */
const char *mt_untraced_reason(const struct mt_untraced *program);

/* launch_program.h: finds the program that a command names, and tells whether it can be traced. */
#pragma once

#include "common/format.h"

/* Searches PATH as a shell does. `*path` is the caller's to g_free(). */
int mt_program_find(const char *name, char **path);

/* Why the loader will not preload into it, or 0. A script is judged by its interpreter. */
enum mt_obstacle mt_program_obstacle(const char *path);

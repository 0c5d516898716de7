/* judged_ancestor.h: finds out whether a judged process of the run started this one, from the same file. */
#pragma once

#include <stdbool.h>

/* Also through other processes, such as a shell. `executable` is this process's. Needs the private stack. */
bool mt_judged_ancestor_exists(const char *executable);

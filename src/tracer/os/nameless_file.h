/* nameless_file.h: a way to open a loaded file that no path leads to: a memfd, or a file that was deleted and
 * then loaded through its descriptor. Must run on the private stack. */
#pragma once

#include <link.h>
#include <stdbool.h>

enum { MT_NAMELESS_LINK_BYTES = 64 };

/* Whether the module's file is such a one. `link` is then a path under /proc that leads to it, or "" if there
 * is none. `path` is the module's. For a file that was loaded by name, this makes no system call. */
bool mt_nameless_file_find(const struct link_map *map, const char *path, char link[MT_NAMELESS_LINK_BYTES]);

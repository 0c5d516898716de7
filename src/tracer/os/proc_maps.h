/* proc_maps.h: reads /proc/self/maps without allocating. Must run on the private stack. */
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct mt_proc_mapping {
    uintptr_t start, end;
    uint64_t inode;
    bool readable, writable, executable, shared;
    const char *path; /* "" for anonymous memory; valid during the visit */
};

/* Visits mappings in rising order until `visit` returns false. Returns 0 or a negative errno. */
int mt_proc_maps_visit(bool (*visit)(const struct mt_proc_mapping *map, void *context), void *context);

/* Whether a mapping's path says that the file has no name now. */
bool mt_proc_maps_is_deleted(const char *path);

/* Whether a path, such as /proc/self/fd/3, means something only while its process runs. */
bool mt_proc_maps_is_descriptor(const char *path);

/* The absolute path of the file behind a link_map. Must run on the private stack. */
void mt_proc_maps_module_path(const struct link_map *map, char path[PATH_MAX]);

/* maps.h: reads /proc/self/maps without allocating. Must run aside. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mt_map {
    uintptr_t start, end;
    bool readable, writable, shared;
    const char *path; /* "" for anonymous memory; valid during the visit */
};

/* Visits mappings in rising order until `visit` returns false. Returns 0 or a negative errno. */
int mt_maps_visit(bool (*visit)(const struct mt_map *map, void *context), void *context);

/* perf_maps.h: removes the perf maps that were written only for the option `jit`. The tracer lists each as a
 * link in the copies folder: see tracer/jit/node.c. */
#pragma once

/* `name` is any file's in that folder. A process that still runs keeps its map, which later reports need. */
void mt_perf_maps_remove_listed(const char *folder, const char *name);

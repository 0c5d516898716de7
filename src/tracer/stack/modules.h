/* modules.h: the loaded files that stacks have run through.
 * A module is defined when an address in it is first met. It ends when the loader frees its link_map, which
 * comes after the unmapping and before anything can be loaded in its place. So neither dlopen nor dlclose is
 * wrapped, and libc's own unloads are seen too. A file that is loaded again keeps its id, wherever it lands.
 */
#pragma once

#include "tracer/libc/loader.h"
#include "tracer/output/definitions.h"

#include <limits.h>

struct mt_loaded {
    uint32_t id;
    uintptr_t bias, start, end;
    uint64_t identity; /* a hash of the path and the contents; 0 if it is not to keep its id */
};

/* If set, may add to the facts of each module that is about to be defined. */
extern MT_HIDDEN void (*mt_modules_on_new)(const struct mt_loaded_span *module,
                                           struct mt_module_facts *facts);

/* Finds or defines the module that holds `address`. Returns 0, -ENOENT for generated code, or -ENOSPC.
 * Must run on the private stack. */
int mt_modules_find(struct mt_stream *definitions, uintptr_t address, struct mt_loaded *module);

/* Without defining it. The result points to `path`. Must run on the private stack. */
struct mt_module_facts mt_modules_describe(const struct link_map *module, char path[PATH_MAX]);

/* If `block` is a known module's link_map, forgets that module and returns true. There may be another. */
bool mt_modules_take(const void *block, struct mt_loaded *module);

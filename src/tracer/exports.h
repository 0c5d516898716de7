/* exports.h: finds a symbol among the loaded modules' exports. Unlike dlsym(), it does not allocate or
 * disturb dlerror() when there is none, and it sees libraries that were loaded with RTLD_LOCAL. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct mt_export {
    void *address; /* NULL if there is none */
    const struct link_map *module;
};

void *mt_exports_find_in(const struct link_map *module, const char *name);

/* In load order, from the executable on. */
struct mt_export mt_exports_find_first(const char *name);

/* In load order, from the module after the tracer on. */
struct mt_export mt_exports_find_next(const char *name);

/* By any module but the tracer. */
bool mt_exports_is_imported(const char *name);

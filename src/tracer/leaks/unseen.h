/* unseen.h: looks for allocations that go past the hooks, and writes what it finds into the trace as an
 * obstacle. */
#pragma once

#include "common/format.h"
#include "tracer/libc/loader.h"

void mt_unseen_report(enum mt_obstacle kind, const char *text);

/* Calls of an allocator's functions that have no hook. No module may be unloaded meanwhile. */
void mt_unseen_check_imports(void);

/* Before a leak scan's verdicts: the same, and allocators that the symbols give away. */
void mt_unseen_check_all(void);

/* In a leak check, for a module that has just mapped memory: whether it has an allocator inside. */
void mt_unseen_check_mapper(const struct link_map *module);

/* By its name, whether a function of an allocator's would make or end blocks. */
bool mt_unseen_handles_blocks(const char *name);

/* dlsym() has found such a name in `definer`, which may be NULL. */
void mt_unseen_check_lookup(const struct link_map *definer, const char *name);

/* A library has been opened with RTLD_DEEPBIND, and so prefers any malloc that came with it. */
void mt_unseen_note_deep_binding(void);

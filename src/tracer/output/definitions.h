/* definitions.h: gives ids to modules, sites, stack nodes and names, and writes their definitions.
 * An id is returned only once its definition is committed, so any thread may use it. 0 means no room. */
#pragma once

#include "tracer/output/stream.h"

struct mt_module_facts {
    unsigned flags;
    uintptr_t bias, start, end;
    uint64_t file_bytes, mtime_ns;
    const void *build_id;
    size_t build_id_bytes;
    const char *path;
    enum mt_language language; /* if it is an interpreter */
    char version[32];
};

struct mt_named_site {
    enum mt_language language;
    uint32_t line;
    const char *function, *file; /* of under PATH_MAX bytes each */
};

/* The ids that will be given next. A forked child counts on from its parent's. */
struct mt_next_ids {
    _Atomic uint32_t module, site, node, name;
};
extern MT_HIDDEN struct mt_next_ids mt_next_ids;

enum { MT_MOST_NODES_AT_ONCE = 256 };

/* Returns the end of the MODULE record. */
uint8_t *mt_put_module(uint8_t *record, uint32_t id, const struct mt_module_facts *module);

uint32_t mt_define_module(struct mt_stream *stream, const struct mt_module_facts *module);
void mt_define_unload(struct mt_stream *stream, uint32_t module);
uint32_t mt_define_site(struct mt_stream *stream, uint32_t module, uintptr_t offset, enum mt_entry entry,
                        unsigned flags);

/* For generated code, whose name may depend on the time. */
uint32_t mt_define_dated_site(struct mt_stream *stream, uintptr_t address, enum mt_entry entry,
                              unsigned flags, uint64_t time_ns);
uint32_t mt_define_named_site(struct mt_stream *stream, const struct mt_named_site *site);

/* A chain of nodes under `parent`, outermost first. Returns the first one's id; the others follow it. */
uint32_t mt_define_nodes(struct mt_stream *stream, uint32_t parent, const uint32_t *sites, size_t count);

uint32_t mt_define_name(struct mt_stream *stream, const char *name);

bool mt_define_mark(struct mt_stream *stream, const char *name);

/* Up to ten of them. */
bool mt_define_numbers(struct mt_stream *stream, enum mt_record_kind kind, const uint64_t *numbers,
                       size_t count);

void mt_define_exec(struct mt_stream *stream, const char *path);
void mt_define_spawn(struct mt_stream *stream, int child, const char *path);
void mt_define_kill(struct mt_stream *stream, int target, int number);

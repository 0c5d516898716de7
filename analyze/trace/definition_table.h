/* definition_table.h: what a process's ids stand for. A forked process refers to its ancestors' definitions
 * and copies none. Everything is kept in order of arrival, so an index stays valid when more is read. */
#pragma once

#include "base/map.h"
#include "common/encoding.h"

#include <glib.h>

enum mt_id_kind { MT_ID_MODULE, MT_ID_SITE, MT_ID_NODE, MT_ID_NAME, MT_ID_KIND_COUNT };

struct mt_module_definition {
    unsigned flags;
    uint64_t bias, start, end, file_bytes, mtime_ns;
    const char *build_id, *path; /* the build-id is in lower-case hex */
    enum mt_language language;   /* of an interpreter, which has a version */
    const char *version;
};

struct mt_site_definition {
    uint32_t module, line;
    uint64_t offset;
    uint64_t first_seen_ns; /* of generated code; else 0 */
    enum mt_entry entry;
    unsigned flags;
    enum mt_language language;
    const char *function, *file; /* NULL unless it was named at run time */
};

/* Nodes with consecutive ids, each the child of the one before. */
struct mt_node_run {
    uint32_t first, count;
    uint32_t parent; /* of the first */
    uint32_t index;  /* of the first, in `node_sites` */
};

struct mt_definition_table {
    uint32_t first_own[MT_ID_KIND_COUNT];
    const struct mt_definition_table *parent; /* or NULL */
    const struct mt_definition_table *jump;   /* an ancestor further up, so that a search is logarithmic */
    uint32_t generation;

    struct mt_map indexes; /* kind and id to 1 + index, for all but nodes */
    GArray *modules, *sites;
    GPtrArray *names;
    GArray *unloads;    /* uint32_t: ids of the modules that this process unloaded */
    GArray *runs;       /* struct mt_node_run: by id, once settled */
    GArray *node_sites; /* uint32_t */
    bool unsorted;
    struct mt_generated_code *generated; /* or NULL; its image frees it */

    /* Of its own sites and, once settled, its ancestors' */
    unsigned languages; /* a bit for each */
    bool has_object_sites;

    /* Narrows the search among the first `indexed_runs` runs: for each span of 2^index_shift ids from the
     * lowest, the last run that starts no later than that span. */
    uint32_t *search_index;
    uint32_t indexed_runs, index_length, index_shift;
};

/* Where an id is defined. `owner` is NULL if it is not. */
struct mt_definition {
    const struct mt_definition_table *owner;
    uint32_t index;
    const struct mt_node_run *run; /* of a node */
};

void mt_definition_table_init(struct mt_definition_table *definitions);
void mt_definition_table_clear(struct mt_definition_table *definitions);

/* The parent must already be linked to its own. */
void mt_definition_table_inherit(struct mt_definition_table *definitions,
                                 const struct mt_definition_table *parent);

/* Takes in a record, and ignores kinds that define nothing. Returns -EBADMSG if it is malformed. */
int mt_definition_table_add(struct mt_definition_table *definitions, uint8_t kind, struct mt_cursor *fields,
                            GStringChunk *strings);

/* Call between adding and finding. */
void mt_definition_table_settle(struct mt_definition_table *definitions);

struct mt_definition mt_definition_table_find(const struct mt_definition_table *definitions,
                                              enum mt_id_kind kind, uint64_t id);

/* These return NULL for an id that is not defined. */
const char *mt_definition_table_name(const struct mt_definition_table *definitions, uint64_t id);
const struct mt_module_definition *mt_definition_table_module(const struct mt_definition_table *definitions,
                                                              uint64_t id);

/* The set of paths of the modules that the process unloaded and did not load again. */
GHashTable *mt_definition_table_unloaded(const struct mt_definition_table *definitions);

/* Takes a string field, up to any zero byte in it. Equal strings share their memory. */
const char *mt_take_string(struct mt_cursor *fields, GStringChunk *strings);

/* Takes the fields of a MODULE record that follow its id. */
struct mt_module_definition mt_take_module(struct mt_cursor *fields, GStringChunk *strings);

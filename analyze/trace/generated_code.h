/* generated_code.h: what a trace says about a process's generated code, and the names that it had.
 *
 * An address may have had several names, one for each *span* of time. A node then no longer decides a stack's
 * names, so replay exchanges it for a *dated node*: an id that no tracer gives, for that node at one time. */
#pragma once

#include "trace/definition_table.h"

struct mt_name_span {
    uint64_t from_ns; /* 0 in the first */
    const char *name; /* as the runtime wrote it; NULL if it is unknown */
};

/* A MAP_SIZE record */
struct mt_map_size {
    uint64_t bytes, before_ns, after_ns;
    uint32_t tail_crc;
};

struct mt_generated_code {
    /* From the process's records */
    bool is_described, asked_for_names;
    bool map_was_emptied;
    enum mt_runtime runtime;
    uint64_t uid, pid_namespace;
    const char *dump_path; /* "" if it had none */
    GArray *map_sizes;     /* struct mt_map_size, in no order */

    /* From an instruction's address to a GArray of struct mt_name_span. The second is NULL until a file has
     * been read, and then wins. */
    GHashTable *embedded, *from_file;
    uint64_t evidence;     /* how much the trace had said when that was last tried */
    bool has_changes;      /* some address has had several names */
    uint64_t condensed_ns; /* allocations before this have no times */

    GArray *dated;        /* struct mt_dated_node */
    struct mt_map latest; /* from a node to 1 + its newest entry in `dated` */
};

struct mt_dated_node {
    uint32_t node;
    uint64_t from_ns, until_ns;
};

/* The process's own, made if it has none. */
struct mt_generated_code *mt_generated_code_of(struct mt_definition_table *definitions);
void mt_generated_code_free(struct mt_generated_code *code);

/* Takes a GENERATED_CODE or MAP_SIZE record, or a GENERATED_NAME after its process number. */
void mt_generated_code_take(struct mt_generated_code *code, uint8_t kind, struct mt_cursor *fields,
                            GStringChunk *strings);

GHashTable *mt_generated_code_new_names(void);

/* Takes over `names`. */
void mt_generated_code_set_names(struct mt_generated_code *code, GHashTable *names);

static inline bool mt_site_is_generated(const struct mt_site_definition *site)
{
    return !site->module && !site->function;
}

/* A return address may already be the next function's. */
static inline uint64_t mt_site_instruction(const struct mt_site_definition *site)
{
    return site->offset - !(site->flags & MT_SITE_INTERRUPTED);
}

/* NULL if it is unknown. `time_ns` is 0 for a node that is not dated. */
const char *mt_generated_code_name(const struct mt_definition_table *owner,
                                   const struct mt_site_definition *site, uint64_t time_ns);

/* The node for an allocation at that time: a dated one, unless all its sites still have their first names. */
uint32_t mt_generated_code_date(const struct mt_definition_table *definitions, uint32_t node,
                                uint64_t time_ns);

/* The reverse. Any other node has the time 0. */
struct mt_dated_node mt_generated_code_undate(const struct mt_definition_table *definitions, uint32_t node);

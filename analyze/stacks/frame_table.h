/* frame_table.h: numbers a profile's frames, and caches what has been worked out about each. */
#pragma once

#include "base/map.h"
#include "profile/query.h"

/* Which of the query's expressions a frame matches. */
enum { MT_MATCH_FOCUS = 1, MT_MATCH_IGNORE = 2, MT_MATCH_WRAPPER = 4 };

struct mt_frame_facts {
    const struct mt_frame *frame;
    enum mt_frame_role role;
    unsigned matches;
    bool is_in_engine;   /* part of node or the JVM */
    bool is_script;      /* any other named frame of generated code */
    uint32_t simplified; /* its frame under the short name; 0 until asked for */
    uint32_t function;   /* the same for frames with one label and module or script; 0 until asked for */
};

/* The tracer's depth limit counts machine frames, apart from an interpreter's own. */
static inline bool mt_frame_counts_in_depth(const struct mt_frame_facts *facts)
{
    return !facts->frame->inlined && facts->role != MT_ROLE_MACHINERY;
}

struct mt_frame_table {
    struct mt_symbols *symbols;
    GArray *facts; /* by number. Number 0 is no frame */
    struct mt_map numbers;
    GHashTable *functions;
    GRegex *focus, *ignore;
    GPtrArray *wrappers;
    GHashTable *found_wrappers; /* the query's */
    bool keeps_entry_points;    /* suppressions name an operator new that is linked into the program */
};

/* Clear it even after a failure. */
int mt_frame_table_init(struct mt_frame_table *frames, struct mt_symbols *symbols,
                        const struct mt_query *query, struct mt_error *err);
void mt_frame_table_clear(struct mt_frame_table *frames);

/* Names a frame's function alike in every build. For g_free(). */
char *mt_frame_table_wrapper_key(struct mt_symbols *symbols, const struct mt_frame *frame);

uint32_t mt_frame_table_number(struct mt_frame_table *frames, const struct mt_frame *frame);
uint32_t mt_frame_table_simplified(struct mt_frame_table *frames, uint32_t number);
uint32_t mt_frame_table_function(struct mt_frame_table *frames, uint32_t number);

/* Valid until another frame is numbered. */
static inline struct mt_frame_facts *mt_frame_table_facts(const struct mt_frame_table *frames,
                                                          uint32_t number)
{
    return &g_array_index(frames->facts, struct mt_frame_facts, number);
}

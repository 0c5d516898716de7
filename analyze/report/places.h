/* places.h: stacks grouped by how the summary shows them: where they allocate, and two callers. Only the
 * inner end of each stack is read, so the cost does not follow the size of the call tree. Under an
 * interpreter, a place is a line of the user's own code. */
#pragma once

#include "base/map.h"
#include "report/labels.h"
#include "report/tally.h"

enum { MT_PLACE_FRAMES = 3 };

struct mt_place {
    struct {
        uint32_t names[MT_PLACE_FRAMES]; /* + 1 */
        uint32_t line, leak_kind;
    } key;
    const struct mt_frame *frames[MT_PLACE_FRAMES]; /* innermost first; NULL beyond the stack's end */
    bool after_gap[MT_PLACE_FRAMES];
    struct mt_tally tally;
    double mapped_bytes; /* of the tally, under the heap `all` */

    /* Where the first frame is interpreted code that calls a library or an extension: the function in there
     * that has the most bytes, or NULL. A Ruby class is there only if all the blocks have it. */
    const struct mt_frame *callee;
    double bytes, callee_bytes;
    uint32_t last_callee; /* its name + 1 */
    bool is_mixed;        /* the stacks have several callees */
};

typedef struct mt_places {
    const struct mt_report *report;
    struct mt_labels *labels;
    GHashTable *known;
    struct mt_map callee_bytes; /* by place and callee */
    struct mt_map own_files;    /* 1 + whether it is the user's own */
    bool is_interpreted;
    GPtrArray *list; /* the caller may sort it and remove places */
} mt_places;

struct mt_places mt_places_new(const struct mt_report *report);
void mt_places_clear(struct mt_places *places);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_places, mt_places_clear)

/* The place of a row of the report's profile or base. For a path of holders, it is that of the blocks' stack.
 */
struct mt_place *mt_places_find(struct mt_places *places, const struct mt_profile *profile, size_t row);

/* judgements.h: what `memtrace check` decided about each process, as it notes that in a trace that it keeps.
 * The trace alone cannot tell: the suppression files and CTest's log are gone by the time it is read. */
#pragma once

#include "base/map.h"
#include "common/encoding.h"

#include <glib.h>

struct mt_judgement {
    const char *title;        /* the name of the test that the process was */
    bool is_excused;          /* it has no leak scan, for a harmless reason */
    struct mt_map suppressed; /* ids of leaked blocks */
};

/* From process numbers to struct mt_judgement. */
GHashTable *mt_judgements_new(void);

/* Takes a JUDGED or SUPPRESSED record. */
void mt_judgements_take(GHashTable *judgements, uint8_t kind, struct mt_cursor *fields,
                        GStringChunk *strings);

/* NULL unless the trace comes from `check`. */
static inline const struct mt_judgement *mt_judgements_find(GHashTable *judgements, uint32_t process)
{
    return g_hash_table_lookup(judgements, GUINT_TO_POINTER(process));
}

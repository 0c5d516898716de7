/* firefox.h: the parts of the Firefox Profiler's processed format, version 60. Its tables are parallel
 * arrays. */
#pragma once

#include "report/export/json_text.h"
#include "report/string_table.h"
#include "report/tally.h"

struct mt_firefox {
    const struct mt_report *report;
    const struct mt_profile *profile; /* the report's own, or its changes */
    struct mt_string_table strings;
    FILE *out;
};

/* Prints the member `threads`, one for each process. A row's stack is the row of its node in the
 * stack table. */
void mt_firefox_print_threads(struct mt_firefox *firefox);

/* Prints `, "name": [...]` from the double at `offset` in each element of `rows`. NaN is null. */
void mt_firefox_print_column(FILE *out, const char *name, GArray *rows, size_t offset);

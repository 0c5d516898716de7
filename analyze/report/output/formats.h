/* formats.h: the table of output formats. A new format is one file in export/, its name in exporters.h, and
 * one row. */
#pragma once

#include "profile/query.h"
#include "report/report.h"

struct mt_output_format {
    const char *name;
    const char *files;          /* file names that pick it, between spaces; the first is "*.ENDING" */
    enum mt_stack_style stacks; /* unless the user chooses */
    bool binary;
    mt_write_fn *write;
    mt_ask_fn *ask; /* for more than the metric; or NULL */
};

extern const struct mt_output_format mt_output_formats[];
extern const size_t mt_output_format_count;

/* Their names, ending in NULL. */
const char *const *mt_output_format_names(void);

/* ".txt, .json or .dot": the usual ending of each, for g_free(). */
char *mt_output_format_endings(void);

/* Both give NULL if there is none. */
const struct mt_output_format *mt_output_format_named(const char *name);
const struct mt_output_format *mt_output_format_for_file(const char *path);

/* Adds to the query all that the writer will read. */
void mt_output_format_ask(const struct mt_output_format *format, const struct mt_report *report,
                          struct mt_query *query);

/* Writes into one flat folder every flamegraph, icicle and list of stacks for which the profile has data.
 * Needs a profile built with all metrics. */
int mt_bundle_write(const struct mt_report *report, const char *folder, struct mt_error *err);

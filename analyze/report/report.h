/* report.h: what a writer is asked for. Writers read a finished profile, never the trace. */
#pragma once

#include "base/error.h"
#include "profile/query.h"

#include <stdio.h>

enum mt_view {
    MT_VIEW_SUMMARY,
    MT_VIEW_TOP,
    MT_VIEW_TREE,
    MT_VIEW_BUTTERFLY,
    MT_VIEW_SOURCE,
    MT_VIEW_FILES,
    MT_VIEW_LINES,
    MT_VIEW_HISTOGRAM,
    MT_VIEW_TIMELINE,
    MT_VIEW_PATHS, /* of holders, one a line */
};

struct mt_report {
    const struct mt_profile *profile;
    const struct mt_profile *base; /* or NULL */
    enum mt_metric metric;
    bool chooses_moment; /* the user named no metric and no time; see lead.h */
    enum mt_stack_style stacks;
    bool by_count; /* rank by blocks */
    bool icicle;
    unsigned columns; /* of the terminal; 0 for no limit */
    bool colour;

    enum mt_view view;
    const char *function; /* of the butterfly or the source view */
    enum mt_histogram_kind histogram;
    unsigned limit;      /* most rows; 0 for the view's own default */
    bool by_self;        /* sort by self, not by total */
    bool forward;        /* a differential graph takes its widths from the base */
    const char *sysroot; /* where source files are looked for first; or NULL */

    /* What was asked for, so that a page can give the command line for each of its views. Any may be NULL. */
    const struct mt_query *query;
    const GPtrArray *trace_paths, *base_paths;
    const char *const *debug_dirs; /* ends in NULL */
};

/* Writes a report in one format. */
typedef int mt_write_fn(const struct mt_report *report, FILE *out, struct mt_error *err);

/* Adds to the query what that format reads beyond the report's metric. */
typedef void mt_ask_fn(const struct mt_report *report, struct mt_query *query);

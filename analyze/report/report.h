/* report.h: what a writer is asked for. Writers read a finished profile, never the trace. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

#include <stdio.h>

struct mt_report {
    const struct mt_profile *profile;
    const struct mt_profile *base; /* or NULL */
    enum mt_metric metric;
    enum mt_stack_style stacks;
    bool by_count; /* rank by blocks */
    bool icicle;
    unsigned columns; /* of the terminal; 0 for no limit */
    bool colour;
};

int mt_write_summary(const struct mt_report *report, FILE *out, struct mt_error *err);

/* Needs a profile built with all metrics and heaps, histograms, and MT_HTML_MOMENTS moments. */
enum { MT_HTML_MOMENTS = 48 };
int mt_write_html(const struct mt_report *report, FILE *out, struct mt_error *err);

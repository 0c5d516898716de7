/* runs.h: what lies behind `struct mt_runs`, for the rest of the model. */
#pragma once

#include "model/query.h"
#include "trace/trace.h"

struct mt_runs {
    struct mt_symbols *symbols;
    GPtrArray *traces; /* struct mt_trace */
};

static inline struct mt_trace *mt_runs_trace(const struct mt_runs *runs, guint index)
{
    return g_ptr_array_index(runs->traces, index);
}

/* Of the longest. */
uint64_t mt_runs_duration_ns(const struct mt_runs *runs);

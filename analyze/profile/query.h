/* query.h: opens traces and replays them into a profile. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

struct mt_query {
    const char *heap;               /* NULL: malloc, or custom for a run in that mode */
    bool all_heaps;                 /* rows for the other heaps too */
    const char *at, *since, *until; /* "1.5s", "200ms", a mark, "peak" or "end"; NULL for the default */
    int pid;                        /* 0: all */
    const char *exe_glob, *thread_glob;
    const char *focus_regex, *ignore_regex;
    const char *const *alloc_fn_regexes; /* ends in NULL; or NULL */

    /* Bit (1 << metric) for each metric that will be read. Rows empty in all of them are left out, and their
     * addresses are never resolved. 0 means all. */
    unsigned metrics;
    bool histograms;
    bool leaked_blocks; /* one by one, with the pointers between them */
    unsigned moments; /* about this many evenly spaced moments, plus marks and the end, with their cohorts */
    unsigned moments_if_long; /* stands in for `moments` if mt_run_is_long() */
    /* If not 0, each simplified stack is read only up to so many named frames outside the runtime libraries,
     * apart from its frames with no name. Other callers may then be missing, in both styles. */
    unsigned inner_functions;

    void (*progress)(double fraction, void *context); /* or NULL */
    void *progress_context;
};

/* One or more traces, as they were when opened. */
struct mt_runs;

/* `symbols` must outlive the runs and their profiles. */
int mt_runs_open(const char *const *paths, size_t count, struct mt_symbols *symbols, struct mt_runs **out,
                 struct mt_error *err);
void mt_runs_close(struct mt_runs *runs);

/* Returns -EINVAL for a query that is malformed or cannot apply to these traces: a usage error. */
int mt_profile_build(struct mt_runs *runs, const struct mt_query *query, struct mt_profile **out,
                     struct mt_error *err);
void mt_profile_free(struct mt_profile *profile);

/* Resolves every recorded address and appends the names to each trace. Safe to interrupt or repeat. */
int mt_runs_embed_symbols(struct mt_runs *runs, struct mt_error *err);

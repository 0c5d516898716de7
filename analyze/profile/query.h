/* query.h: what a profile is asked to hold. model/analysis.h builds the answer. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Names for the unions of heaps that no pool can take. */
#define MT_QUERY_ALL "heap:all"
#define MT_QUERY_ALLOCATORS "heap:allocators"

struct mt_query {
    const char *heap;               /* NULL: malloc, or custom for a run in that mode */
    bool all_heaps;                 /* rows for the other heaps too */
    bool offers_all;                /* and for `all`, if more than one of its parts is used */
    const char *at, *since, *until; /* "1.5s", "200ms", a mark, "peak" or "end"; NULL for the default */
    int pid;                        /* 0: all */
    const char *exe_glob, *thread_glob;
    const char *focus_regex, *ignore_regex;
    const char *const *alloc_fn_regexes; /* ends in NULL; or NULL */
    GHashTable *found_wrappers;          /* from mt_wrappers_find(); or NULL */
    bool unsuppressed;                   /* leave out the leaks that `memtrace check` suppressed */
    bool snapshots;                      /* read the one that `at` names, or the last */
    const char *why; /* a function: the metric held has only its blocks, by their shortest paths; or NULL */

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
    /* If not 0 and there are more stacks than this, the small ones may be pruned: see stacks/pruner.h. */
    unsigned most_stacks;

    void (*progress)(double fraction, void *context); /* or NULL */
    void *progress_context;
};

/* The flags that choose among a heap's blocks, as JSON reports record them. */
struct mt_query_selection {
    struct mt_query_flag {
        const char *name, *value; /* the value may be NULL */
        bool is_by_stack;         /* it can still be applied to a finished report */
    } flags[8];
};

static inline struct mt_query_selection mt_query_selection(const struct mt_query *query)
{
    return (struct mt_query_selection){{{"at", query->at, false},
                                        {"since", query->since, false},
                                        {"until", query->until, false},
                                        {"exe", query->exe_glob, false},
                                        {"thread", query->thread_glob, false},
                                        {"why", query->why, false},
                                        {"focus", query->focus_regex, true},
                                        {"ignore", query->ignore_regex, true}}};
}

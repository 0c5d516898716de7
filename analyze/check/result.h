/* result.h: whether a run passes the leak check, and why not. Its own strings are printable. */
#pragma once

#include "check/suppressions.h"
#include "common/options.h"
#include "model/analysis.h"

#include <stdio.h>

#define MT_NO_LIMIT UINT64_MAX

struct mt_check_config {
    GPtrArray *suppressions;
    uint64_t max_retained_bytes, max_peak_bytes; /* of each judged process */
    int pid;                                     /* only this process's last image; 0 for the whole run */
    bool reachable;                              /* find what each test leaves reachable */
    bool all_tests;                              /* list those that pass too */
    bool all_stacks;                             /* have rows for the stacks that do not leak too */
    bool whole_stacks;                           /* keep every frame, and group nothing by cause */
    GPtrArray *alloc_fns;                        /* regular expressions; ends in NULL. May be NULL */
    const struct mt_config *rules;               /* which programs should have been judged */
};

/* The blocks of a finding whose stacks print the same. */
struct mt_finding_stack {
    char *stack; /* one line, or a line for each frame */
    bool indirect;
    bool is_example; /* it stands for similar stacks too */
    double bytes, blocks;
};

/* What a test leaked or left reachable, what one cause leaked in many tests, or what a process held over a
 * limit. */
struct mt_finding {
    char *name, *program;
    bool is_program; /* its blocks are in no test */
    double bytes, blocks;
    GPtrArray *stacks; /* struct mt_finding_stack: direct first, then the largest */
    GHashTable *by_stack;

    GPtrArray *tests;      /* of a cause: those that it affects, from the result's; else NULL */
    struct mt_amount held; /* of a cause: the indirect blocks, which are in none of its stacks */

    enum mt_metric metric;
    uint64_t limit_bytes;
};

/* A reason why a pass could be false. */
struct mt_doubt {
    char *subject, *reason;
};

struct mt_check_result {
    struct mt_profile *profile;
    bool *judged;      /* by process: its leak scan counts */
    bool *excused;     /* by process: it needed no leak scan */
    GPtrArray *titles; /* by process: its name as a test; raw bytes */
    bool *suppressed;  /* by leaked block */
    bool *reported;    /* by row: it has leaks that nothing suppresses */
    struct mt_profile
        *unfolded;           /* for suppressions: the same blocks, but no --alloc-fn. Or `profile` itself */
    bool *reported_unfolded; /* by its row */
    GPtrArray *unloaded;     /* by process: as in struct mt_leak_stack */
    GPtrArray *tests;        /* struct mt_finding, the leakiest first */
    GPtrArray *failures;     /* the same leaks, with each widespread cause taken out of its tests */
    GPtrArray *reachable;    /* struct mt_finding, if the config asks */
    GPtrArray *over_limit;   /* struct mt_finding */
    GPtrArray *doubts;
    GPtrArray *notes;      /* lines that change no status */
    GPtrArray *not_judged; /* names of programs */
    bool judged_any, several_programs;
    double reachable_bytes, leaked_blocks, suppressed_bytes, suppressed_blocks;
};

int mt_check_result_make(struct mt_runs *runs, const struct mt_check_config *config,
                         struct mt_check_result *result, struct mt_error *err);
void mt_check_result_clear(struct mt_check_result *result);

static inline bool mt_check_result_fails(const struct mt_check_result *result)
{
    return result->leaked_blocks > 0 || result->over_limit->len > 0;
}

/* Neither adds a duplicate. */
void mt_check_result_add_doubt(struct mt_check_result *result, const char *subject, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void mt_check_result_add_note(struct mt_check_result *result, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* moments.h: the times at which a profile can be sliced, and the cohorts of blocks between them. */
#pragma once

#include "base/pair_map.h"
#include "model/runs.h"

enum { MT_MAX_MOMENTS = 250 /* so that an index fits a byte */ };

/* An array of struct mt_moment, whose last is the end. Empty if none are wanted. */
GArray *mt_moments_new(const struct mt_runs *runs, const GArray *marks, unsigned wanted,
                       GStringChunk *strings);

/* The first moment that follows an event at this time. */
unsigned mt_moments_after(const GArray *moments, uint64_t time_ns);

/* One process's cohorts. Until they have rows, `row` holds an account. A zeroed set is empty. */
struct mt_cohorts {
    struct mt_pair_map indexes;
    GArray *list; /* struct mt_cohort, or NULL */
};

/* Adds to the cohort with the same account and moments. */
void mt_cohorts_add(struct mt_cohorts *cohorts, const struct mt_cohort *part);
void mt_cohorts_clear(struct mt_cohorts *cohorts);

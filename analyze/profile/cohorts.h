/* cohorts.h: sums the blocks that were allocated and freed between the same moments of a profile. */
#pragma once

#include "base/pair_map.h"
#include "profile/profile.h"

enum { MT_MAX_MOMENTS = 250 /* so that an index fits a byte */ };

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

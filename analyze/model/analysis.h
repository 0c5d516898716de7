/* analysis.h: replays traces into the profile that a query asks for. */
#pragma once

#include "model/runs.h"
#include "profile/query.h"

/* Returns -EINVAL for a query that is malformed or cannot apply to these traces: a usage error. */
int mt_profile_build(struct mt_runs *runs, const struct mt_query *query, struct mt_profile **out,
                     struct mt_error *err);
void mt_profile_free(struct mt_profile *profile);

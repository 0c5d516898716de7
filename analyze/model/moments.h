/* moments.h: the times at which a profile can be sliced. */
#pragma once

#include "model/runs.h"

/* An array of struct mt_moment, whose last is the end. Empty if none are wanted. */
GArray *mt_moments_new(const struct mt_runs *runs, const GArray *marks, unsigned wanted,
                       GStringChunk *strings);

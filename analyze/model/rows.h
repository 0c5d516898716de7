/* rows.h: turns a replay's accounts into a profile's rows. Only those that stay have their stacks resolved.
 */
#pragma once

#include "model/draft.h"

/* For the process that was added last. `metrics` is the query's. */
void mt_rows_add(struct mt_draft *draft, struct mt_replay *replay, struct mt_stacks *stacks,
                 unsigned metrics);

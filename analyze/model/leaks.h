/* leaks.h: turns a replay's verdicts into rows of their own, which hold no other metric. */
#pragma once

#include "model/draft.h"

/* Call after mt_draft_add_process(), while the replay still has its live blocks. */
void mt_leaks_add(struct mt_draft *draft, struct mt_replay *replay, struct mt_stacks *stacks,
                  const struct mt_query *query);

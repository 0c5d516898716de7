/* pruning.h: decides whether a profile's stacks are pruned, and shows the pruner what to keep. */
#pragma once

#include "model/runs.h"
#include "stacks/pruner.h"

/* `selection` is from mt_select_images(). */
bool mt_pruning_applies(const GPtrArray *selection, const struct mt_query *query);
void mt_pruning_start(struct mt_pruner *pruner, struct mt_stack_resolver *stacks, const struct mt_runs *runs,
                      const GPtrArray *selection, const struct mt_query *query);

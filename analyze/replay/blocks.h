/* blocks.h: the part of a replay that follows blocks from allocation to their end. */
#pragma once

#include "model/replay.h"

/* Applies events until one is not about a block, and returns that one. Returns MT_EVENT_END after a halt. */
enum mt_event_kind mt_blocks_replay(struct mt_replay *replay, struct mt_event *event);

/* Ends the cohorts of the blocks that were never freed. */
void mt_blocks_finish(struct mt_replay *replay);

/* Leaves a placeholder for an allocation that is still to be read. Returns false if it has been. */
bool mt_blocks_await(struct mt_replay *replay, const struct mt_past_awaited *awaited);

/* NULL unless the block is live. */
const struct mt_block *mt_blocks_find(const struct mt_replay *replay, uint64_t id);

/* setting.h: the part of a replay that decides which account and sampler an allocation has. */
#pragma once

#include "model/replay.h"

/* Finds or adds a sampler. One that records everything is 0. */
uint32_t mt_setting_sampler(struct mt_replay *replay, struct mt_sampler sampler);

void mt_level_note_sampler(struct mt_level *level, const struct mt_sampler *sampler);

/* Finds or adds the level of a recorded heap number. */
uint32_t mt_setting_level(struct mt_replay *replay, uint64_t heap);

void mt_setting_adopt(struct mt_replay *replay, const struct mt_event_context *context);
uint32_t mt_setting_open_account(struct mt_replay *replay, uint32_t node);

/* Also brings replay->setting up to date. */
static inline uint32_t mt_setting_account(struct mt_replay *replay, const struct mt_event_state *state)
{
    struct mt_setting *setting = &replay->setting;
    const struct mt_event_context *now = &state->context, *before = &setting->context;
    if ((now->thread ^ before->thread) | (now->sampler_kind ^ before->sampler_kind) |
        (now->interval ^ before->interval) | (now->heap ^ before->heap) | (now->scope ^ before->scope) |
        !setting->known)
        mt_setting_adopt(replay, now);
    if (!setting->wanted || !replay->in_window)
        return mt_ledger_level(&replay->ledger, setting->level)->unselected;
    /* No node has the largest id, so larger ones stay undefined. */
    uint32_t node = (uint32_t)MIN(state->node, UINT32_MAX);
    uint32_t found = mt_pair_map_get(&replay->accounts, node, setting->group);
    return found ? found - 1 : mt_setting_open_account(replay, node);
}

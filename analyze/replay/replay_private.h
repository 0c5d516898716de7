/* replay_private.h: what the files of a replay call in each other. */
#pragma once

#include "replay/replay.h"
#include "trace/generated_code.h"

/* replay.c: time, threads and RSS samples */

void mt_replay_pass_instants(struct mt_replay *replay);
void mt_replay_check_memory(struct mt_replay *replay);
void mt_replay_name_thread(struct mt_replay *replay, uint64_t serial, uint64_t tid, struct mt_cursor name);

/* blocks.c: follows blocks from their allocation to their end */

/* Applies events until one is not about a block, and returns that one. Returns MT_EVENT_END once stopped. */
enum mt_event_kind mt_replay_block_events(struct mt_replay *replay, struct mt_event *event);

/* For heaps that have grown with no allocation, as the ceiling's cut fell. */
void mt_replay_check_late_peaks(struct mt_replay *replay);

/* Ends the cohorts of the blocks that were never freed. */
void mt_replay_finish_blocks(struct mt_replay *replay);

/* Leaves a placeholder for an allocation that is still to be read. Returns false if it has been. */
bool mt_replay_add_placeholder(struct mt_replay *replay, const struct mt_checkpoint_awaited *awaited);

/* sampled.c: applies the ceiling, and follows the interval */

/* Brings the cut and the curve up to date after a change in this heap. `change_bytes` is the curve's step
 * before that. */
void mt_sampled_step(struct mt_replay *replay, const struct mt_heap_totals *changed, double change_bytes);

void mt_sampled_take_rss(struct mt_replay *replay, const struct mt_event *event);
void mt_sampled_take_interval(struct mt_replay *replay, double interval);

/* Call once the replay has its new time and moment. */
void mt_sampled_take_time(struct mt_replay *replay);

/* Call once a checkpoint's figures are loaded. */
void mt_sampled_take_checkpoint(struct mt_replay *replay);

/* For a peak from a checkpoint; `rss` is the last sample before it. Returns whether it had to be cut. */
bool mt_sampled_cut_peak(struct mt_replay *replay, uint32_t heap_index, const struct mt_rss *rss);

/* Gives each sampled heap of the process the coarsest intervals of them all. */
void mt_sampled_share_intervals(struct mt_replay *replay);

/* Adds cohorts that take the cuts out of the others. */
void mt_sampled_finish(struct mt_replay *replay);

/* condensed.c: starts a replay from a checkpoint */

/* Brings a replay to the end of its image's condensed history, unless it has been there. If events that it
 * has not read were condensed meanwhile, it starts again, but its accounts keep their indexes. */
void mt_replay_condensed(struct mt_replay *replay);

/* merged.c: fills in the replay of a group of merged processes */

void mt_replay_merged(struct mt_replay *replay);

/* MT_TREND_HEAPS if the plan does not ask for all of a heap that has a trend. */
static inline unsigned mt_plan_trend_heap(const struct mt_plan *plan)
{
    bool is_whole = !plan->threads && !plan->filter && plan->since.allocations == 0 &&
                    (plan->until.time_ns & plan->until.allocations) == UINT64_MAX;
    return is_whole && !plan->heaps->joins_arenas ? mt_trend_of_heap(mt_heaps_number(plan->heap))
                                                  : MT_TREND_HEAPS;
}

/* unions.c: what a union takes from its parts */

/* Its sampling is that of its coarsest part. */
void mt_union_take_sampling(struct mt_ledger *ledger);

/* For history that lacks the union's peak. Returns the part with the highest peak, or NULL if none had one.
 */
const struct mt_heap_totals *mt_union_largest_part(const struct mt_ledger *ledger, double *sum_of_peaks);

/* Call once a checkpoint's accounts are loaded. Unless `knows_peak`, they were taken at the peak of the
 * largest part. */
void mt_union_take_checkpoint(struct mt_replay *replay, bool knows_peak);

/* Call once a merged group's sums are loaded. Unless `knows_peak`, each part is taken at its own peak. */
void mt_union_take_group(struct mt_ledger *ledger, bool knows_peak);

/* context.c: decides which account and sampling an allocation has */

/* Finds or adds a way of sampling. Recording everything is 0. */
uint32_t mt_replay_sampling_index(struct mt_replay *replay, struct mt_sampling sampling);

void mt_heap_totals_note_sampling(struct mt_heap_totals *totals, const struct mt_sampling *sampling);

/* Finds or adds the ledger's totals for a recorded heap number. */
uint32_t mt_replay_heap_index(struct mt_replay *replay, uint64_t heap);

void mt_replay_set_context(struct mt_replay *replay, const struct mt_event_context *context);
uint32_t mt_replay_open_account(struct mt_replay *replay, uint32_t node);

/* Also brings replay->context up to date. */
static inline uint32_t mt_replay_account(struct mt_replay *replay, const struct mt_event_state *state)
{
    struct mt_replay_context *context = &replay->context;
    const struct mt_event_context *now = &state->context, *before = &context->recorded;
    if ((now->thread ^ before->thread) | (now->sampler_kind ^ before->sampler_kind) |
        (now->interval ^ before->interval) | (now->heap ^ before->heap) | (now->scope ^ before->scope) |
        !context->known)
        mt_replay_set_context(replay, now);
    if (!context->wanted || !replay->in_window)
        return mt_ledger_heap(&replay->ledger, context->heap_index)->unselected;
    /* No node has the largest id, so larger ones stay undefined. */
    uint32_t node = (uint32_t)MIN(state->node, UINT32_MAX);
    if (G_UNLIKELY(replay->image->definitions.generated))
        node = mt_generated_code_date(&replay->image->definitions, node, state->time_ns);
    uint32_t found = mt_pair_map_get(&replay->accounts, node, context->group);
    return found ? found - 1 : mt_replay_open_account(replay, node);
}

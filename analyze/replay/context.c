/* context.c: finds the account and the sampling for each allocation. */
#include "replay/replay_private.h"

uint32_t mt_setting_sampler(struct mt_replay *replay, struct mt_sampler sampler)
{
    if (sampler.kind == MT_SAMPLER_EXACT || sampler.interval <= (sampler.kind == MT_SAMPLER_OBJECT ? 1 : 0))
        return 0;
    double signed_interval = sampler.kind == MT_SAMPLER_BYTES ? sampler.interval : -sampler.interval;
    uint64_t key;
    memcpy(&key, &signed_interval, sizeof key);
    uint64_t *index = mt_map_claim(&replay->sampler_indexes, key);
    if (!*index)
        *index = g_array_append_val(replay->samplers, sampler)->len - 1;
    return (uint32_t)*index;
}

void mt_level_note_sampler(struct mt_level *level, const struct mt_sampler *sampler)
{
    if (sampler->kind == MT_SAMPLER_BYTES)
        level->byte_interval = MAX(level->byte_interval, sampler->interval);
    else if (sampler->kind == MT_SAMPLER_OBJECT && sampler->interval > 1)
        level->object_interval = MAX(level->object_interval, sampler->interval);
}

static const char *name_of(struct mt_replay *replay, uint64_t id)
{
    if (id < MT_FIRST_NAME)
        return NULL;
    const char *name = mt_definitions_name(&replay->image->definitions, id);
    replay->undefined |= !name;
    return name;
}

uint32_t mt_setting_level(struct mt_replay *replay, uint64_t heap)
{
    uint64_t known = mt_map_get(&replay->heap_levels, heap);
    if (known)
        return (uint32_t)known - 1;
    const char *name = mt_heaps_name(replay->plan.heaps, heap, name_of(replay, heap));
    uint32_t level = mt_ledger_level_for(&replay->ledger, name);
    *mt_map_claim(&replay->heap_levels, heap) = level + 1;
    return level;
}

void mt_setting_adopt(struct mt_replay *replay, const struct mt_event_context *context)
{
    const struct mt_plan *plan = &replay->plan;
    struct mt_sampler sampler = {(enum mt_sampler_kind)context->sampler_kind, (double)context->interval};
    uint32_t level = mt_setting_level(replay, context->heap);
    uint64_t *group = mt_map_claim(&replay->groups, mt_map_pair(level, (uint32_t)context->scope));
    if (!*group)
        *group = replay->groups.count;
    replay->setting = (struct mt_setting){
        .context = *context,
        .known = true,
        .wanted = (plan->all_heaps || level == replay->level) &&
                  (!plan->threads || mt_map_get(plan->threads, context->thread)),
        .level = level,
        .sampler = mt_setting_sampler(replay, sampler),
        .group = (uint32_t)*group,
    };
    mt_ledger_level(&replay->ledger, level)->used = true;
    mt_level_note_sampler(mt_ledger_level(&replay->ledger, level), &sampler);
}

static struct mt_stack stack_of(struct mt_replay *replay, struct mt_stacks *stacks, uint32_t node)
{
    struct mt_stack stack = mt_stacks_find(stacks, replay->image, node);
    replay->undefined |= stack.undefined;
    return stack;
}

static uint32_t own_account(struct mt_replay *replay, uint32_t node)
{
    const struct mt_setting *setting = &replay->setting;
    return mt_ledger_open_account(&replay->ledger, setting->level, node,
                                  name_of(replay, setting->context.scope));
}

/* Sharing resolves stacks that may hold nothing in the end. That pays only where there are many stacks, and
 * only while most of them come out equal to an earlier one. */
static bool sharing_pays(const struct mt_replay *replay)
{
    enum { MANY_STACKS = 1 << 14, TRIALS = 1 << 12 };
    return replay->plan.abridged && replay->accounts.count >= MANY_STACKS &&
           replay->shared_accounts.count < TRIALS + (size_t)replay->times_shared &&
           replay->setting.group < UINT32_MAX / MT_ENTRY_COUNT;
}

static uint32_t shared_account(struct mt_replay *replay, uint32_t node)
{
    struct mt_stack stack = stack_of(replay, replay->plan.abridged, node);
    uint32_t key = replay->setting.group * MT_ENTRY_COUNT + stack.entry;
    uint32_t found = mt_pair_map_get(&replay->shared_accounts, stack.node, key);
    if (found) {
        replay->times_shared++;
        return found - 1;
    }
    uint32_t account = own_account(replay, node);
    mt_pair_map_add(&replay->shared_accounts, stack.node, key, account + 1);
    return account;
}

uint32_t mt_setting_open_account(struct mt_replay *replay, uint32_t node)
{
    const struct mt_setting *setting = &replay->setting;
    uint32_t account = mt_ledger_level(&replay->ledger, setting->level)->unselected;
    if (!replay->plan.filter || stack_of(replay, replay->plan.filter, node).selected)
        account = sharing_pays(replay) ? shared_account(replay, node) : own_account(replay, node);
    mt_pair_map_add(&replay->accounts, node, setting->group, account + 1);
    mt_replay_check_memory(replay);
    return account;
}

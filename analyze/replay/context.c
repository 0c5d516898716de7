/* context.c: finds the account and the sampling for each allocation. */
#include "replay/replay_private.h"

uint32_t mt_replay_sampling_index(struct mt_replay *replay, struct mt_sampling sampling)
{
    if (sampling.kind == MT_SAMPLER_EXACT ||
        sampling.interval <= (sampling.kind == MT_SAMPLER_OBJECT ? 1 : 0))
        return 0;
    double signed_interval = sampling.kind == MT_SAMPLER_BYTES ? sampling.interval : -sampling.interval;
    uint64_t key;
    memcpy(&key, &signed_interval, sizeof key);
    uint64_t *index = mt_map_claim(&replay->sampling_indexes, key);
    if (!*index)
        *index = g_array_append_val(replay->samplings, sampling)->len - 1;
    return (uint32_t)*index;
}

void mt_heap_totals_note_sampling(struct mt_heap_totals *totals, const struct mt_sampling *sampling)
{
    if (sampling->kind == MT_SAMPLER_BYTES)
        totals->byte_interval = MAX(totals->byte_interval, sampling->interval);
    else if (sampling->kind == MT_SAMPLER_OBJECT && sampling->interval > 1)
        totals->object_interval = MAX(totals->object_interval, sampling->interval);
}

static const char *name_of(struct mt_replay *replay, uint64_t id)
{
    if (id < MT_FIRST_NAME)
        return NULL;
    const char *name = mt_definition_table_name(&replay->image->definitions, id);
    replay->undefined |= !name;
    return name;
}

uint32_t mt_replay_heap_index(struct mt_replay *replay, uint64_t heap)
{
    uint64_t known = mt_map_get(&replay->heap_indexes, heap);
    if (known)
        return (uint32_t)known - 1;
    const char *name = mt_heaps_name(replay->plan.heaps, heap, name_of(replay, heap));
    uint32_t heap_index = mt_ledger_heap_index(&replay->ledger, name);
    *mt_map_claim(&replay->heap_indexes, heap) = heap_index + 1;
    return heap_index;
}

void mt_replay_set_context(struct mt_replay *replay, const struct mt_event_context *context)
{
    const struct mt_plan *plan = &replay->plan;
    struct mt_sampling sampling = {(enum mt_sampler_kind)context->sampler_kind, (double)context->interval};
    uint32_t heap_index = mt_replay_heap_index(replay, context->heap);
    uint64_t *group = mt_map_claim(&replay->groups, mt_map_pair(heap_index, (uint32_t)context->scope));
    if (!*group)
        *group = replay->groups.count;
    replay->context = (struct mt_replay_context){
        .recorded = *context,
        .known = true,
        .wanted = (plan->all_heaps || mt_ledger_heap(&replay->ledger, heap_index)->is_asked) &&
                  (!plan->threads || mt_map_get(plan->threads, context->thread)),
        .heap_index = heap_index,
        .sampling = mt_replay_sampling_index(replay, sampling),
        .group = (uint32_t)*group,
    };
    mt_ledger_heap(&replay->ledger, heap_index)->used = true;
    if (mt_heap_is_allocator(context->heap))
        mt_sampled_take_interval(replay, sampling.kind == MT_SAMPLER_BYTES ? sampling.interval : 0);
    mt_heap_totals_note_sampling(mt_ledger_heap(&replay->ledger, heap_index), &sampling);
}

static struct mt_resolved_stack stack_of(struct mt_replay *replay, struct mt_stack_resolver *stacks,
                                         uint32_t node)
{
    struct mt_resolved_stack stack = mt_stack_resolver_find(stacks, replay->image, node);
    replay->undefined |= stack.undefined;
    return stack;
}

static uint32_t own_account(struct mt_replay *replay, uint32_t node)
{
    const struct mt_replay_context *context = &replay->context;
    return mt_ledger_open_account(&replay->ledger, context->heap_index, node,
                                  name_of(replay, context->recorded.scope));
}

/* Sharing resolves stacks that may hold nothing in the end. That saves time only where there are many stacks,
 * and only while most of them come out equal to an earlier one. */
static bool sharing_pays(const struct mt_replay *replay)
{
    enum { MANY_STACKS = 1 << 14, TRIALS = 1 << 12 };
    return replay->plan.trimmed && replay->accounts.count >= MANY_STACKS &&
           replay->shared_accounts.count < TRIALS + (size_t)replay->times_shared;
}

/* `stack` is any number that equal stacks share. */
static uint32_t shared_account(struct mt_replay *replay, uint32_t node, uint32_t stack, enum mt_entry entry)
{
    if (replay->context.group >= UINT32_MAX / MT_ENTRY_COUNT)
        return own_account(replay, node);
    uint32_t key = replay->context.group * MT_ENTRY_COUNT + entry;
    uint32_t found = mt_pair_map_get(&replay->shared_accounts, stack, key);
    if (found) {
        replay->times_shared++;
        return found - 1;
    }
    uint32_t account = own_account(replay, node);
    mt_pair_map_add(&replay->shared_accounts, stack, key, account + 1);
    return account;
}

static uint32_t trimmed_account(struct mt_replay *replay, uint32_t node)
{
    struct mt_resolved_stack stack = stack_of(replay, replay->plan.trimmed, node);
    return shared_account(replay, node, stack.node, stack.entry);
}

static uint32_t pruned_account(struct mt_replay *replay, uint32_t node)
{
    struct mt_pruned_stack stack = mt_pruner_find(replay->plan.pruner, replay->image, node);
    replay->undefined |= stack.undefined;
    struct mt_pair_map *numbers = &replay->pruned_numbers;
    uint32_t raw = stack.node[MT_STACKS_RAW], simplified = stack.node[MT_STACKS_SIMPLIFIED];
    uint32_t number = mt_pair_map_get(numbers, raw, simplified);
    if (!number)
        mt_pair_map_add(numbers, raw, simplified, number = (uint32_t)numbers->count + 1);
    uint32_t account = shared_account(replay, node, number, stack.entry);
    if (account >= replay->pruned->len)
        g_array_append_val(g_array_set_size(replay->pruned, account), stack);
    return account;
}

uint32_t mt_replay_open_account(struct mt_replay *replay, uint32_t node)
{
    const struct mt_replay_context *context = &replay->context;
    uint32_t account = mt_ledger_heap(&replay->ledger, context->heap_index)->unselected;
    if (replay->plan.pruner)
        account = pruned_account(replay, node);
    else if (!replay->plan.filter || stack_of(replay, replay->plan.filter, node).selected)
        account = sharing_pays(replay) ? trimmed_account(replay, node) : own_account(replay, node);
    mt_pair_map_add(&replay->accounts, node, context->group, account + 1);
    mt_replay_check_memory(replay);
    return account;
}

/* leak_rows.c: turns a replay's leak verdicts into rows of their own, which hold no other metric. */
#include "model/profile_builder.h"

struct leak_collector {
    struct mt_profile_builder *builder;
    struct mt_replay *replay;
    struct mt_stack_resolver *stacks;
    bool wants_rows, wants_blocks, drops_suppressed;
    const struct mt_map *suppressed; /* ids; or NULL */
    struct mt_map rows;              /* account, kind and suppression to 1 + row */
    struct mt_map indexes;           /* id to 1 + its place among the profile's leaked blocks */
};

static uint32_t row_of(struct leak_collector *collector, uint32_t index, enum mt_leak_kind kind,
                       bool suppressed)
{
    uint64_t *row = mt_map_claim(&collector->rows, mt_map_pair(index, 2 * kind + suppressed));
    if (*row)
        return (uint32_t)*row - 1;
    struct mt_profile_builder *builder = collector->builder;
    const struct mt_account *account = mt_ledger_account(&collector->replay->ledger, index);
    struct mt_resolved_stack stack =
        mt_stack_resolver_find(collector->stacks, collector->replay->image, account->node);
    collector->replay->undefined |= stack.undefined;
    struct mt_row fresh = mt_profile_builder_row_for(builder, collector->replay, account);
    fresh.node[MT_STACKS_RAW] = stack.node;
    fresh.entry = stack.entry;
    fresh.leak_kind = kind;
    fresh.suppressed = suppressed;
    *row = g_array_append_val(builder->rows, fresh)->len;
    return (uint32_t)*row - 1;
}

static void add_block(struct leak_collector *collector, uint64_t id, enum mt_leak_kind kind)
{
    struct mt_profile_builder *builder = collector->builder;
    const struct mt_replay *replay = collector->replay;
    /* A block that was freed after a scan on request was not leaked after all. */
    const struct mt_block *block = mt_replay_find_block(replay, id);
    if (!block || (replay->past_at && block->time_ns > replay->at_ns))
        return;
    const struct mt_account *account = mt_ledger_account(&replay->ledger, block->account);
    bool suppressed = collector->suppressed && mt_map_get(collector->suppressed, id);
    if (!account->selected || (suppressed && collector->drops_suppressed))
        return;
    struct mt_amount amount = mt_amount_of((double)block->bytes, 1);
    uint32_t heap = mt_profile_builder_heap_of(builder, replay, account);
    mt_amount_add(&mt_heaps_at(&builder->heaps, heap)->totals[MT_METRIC_LEAKED], &amount);
    if (!collector->wants_rows)
        return;
    struct mt_leaked_block leaked = {id, block->bytes, row_of(collector, block->account, kind, suppressed)};
    mt_amount_add(&g_array_index(builder->rows, struct mt_row, leaked.row).amounts[MT_METRIC_LEAKED],
                  &amount);
    if (collector->wants_blocks)
        *mt_map_claim(&collector->indexes, id) = g_array_append_val(builder->leaked_blocks, leaked)->len;
}

static void add_holds(struct leak_collector *collector, const GArray *holds)
{
    for (guint i = 0; i < holds->len; i++) {
        struct mt_id_pair ids = g_array_index(holds, struct mt_id_pair, i);
        uint64_t holder = mt_map_get(&collector->indexes, ids.first);
        uint64_t held = mt_map_get(&collector->indexes, ids.second);
        struct mt_hold hold = {(uint32_t)holder - 1, (uint32_t)held - 1};
        if (holder && held)
            g_array_append_val(collector->builder->holds, hold);
    }
}

void mt_profile_builder_add_leaks(struct mt_profile_builder *builder, struct mt_replay *replay,
                                  struct mt_stack_resolver *stacks, const struct mt_query *query)
{
    const struct mt_scan_records *records = &replay->scan_results.completed;
    builder->profile.has_verdicts |= replay->scan_results.scan.has_verdicts;
    const struct mt_judgement *judgement =
        mt_judgements_find(replay->trace->judgements, replay->image->number);
    builder->profile.from_check |= judgement != NULL;
    builder->profile.has_suppressed |= judgement && judgement->suppressed.count;
    mt_profile_builder_add_thread_names(builder, replay->image);
    if (!records->verdicts || mt_profile_builder_prefers_snapshot(replay, query))
        return;
    struct leak_collector collector = {
        .builder = builder,
        .replay = replay,
        .stacks = stacks,
        .wants_rows = !query->metrics || (query->metrics >> MT_METRIC_LEAKED & 1),
        .wants_blocks = query->leaked_blocks,
        .drops_suppressed = query->unsuppressed,
        /* Whoever asks for single blocks judges them afresh. */
        .suppressed = judgement && !query->leaked_blocks ? &judgement->suppressed : NULL,
    };
    for (guint i = 0; i < records->verdicts->len; i++) {
        struct mt_id_pair verdict = g_array_index(records->verdicts, struct mt_id_pair, i);
        add_block(&collector, verdict.first,
                  verdict.second == MT_VERDICT_INDIRECT ? MT_LEAK_INDIRECT : MT_LEAK_DIRECT);
    }
    if (records->holds && collector.wants_blocks)
        add_holds(&collector, records->holds);
    mt_map_clear(&collector.rows);
    mt_map_clear(&collector.indexes);
}

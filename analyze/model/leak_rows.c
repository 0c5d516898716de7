/* leak_rows.c: turns a replay's leak verdicts into rows of their own, which hold no other metric. */
#include "model/profile_builder.h"

struct collector {
    struct mt_draft *draft;
    struct mt_replay *replay;
    struct mt_stacks *stacks;
    bool wants_rows, wants_blocks;
    struct mt_map rows;    /* account and kind to 1 + row */
    struct mt_map indexes; /* id to 1 + its place among the profile's leaked blocks */
};

static uint32_t heap_of(struct collector *collector, const struct mt_account *account)
{
    const struct mt_level *level = mt_ledger_level(&collector->replay->ledger, account->level);
    return mt_heaps_index(&collector->draft->heaps, level->name);
}

static uint32_t row_of(struct collector *collector, uint32_t index, enum mt_leak_kind kind)
{
    uint64_t *row = mt_map_claim(&collector->rows, mt_map_pair(index, kind));
    if (*row)
        return (uint32_t)*row - 1;
    struct mt_draft *draft = collector->draft;
    const struct mt_account *account = mt_ledger_account(&collector->replay->ledger, index);
    struct mt_stack stack = mt_stacks_find(collector->stacks, collector->replay->image, account->node);
    collector->replay->undefined |= stack.undefined;
    struct mt_row fresh = {
        .node[MT_STACKS_RAW] = stack.node,
        .process = draft->processes->len - 1,
        .heap = heap_of(collector, account),
        .entry = stack.entry,
        .leak_kind = kind,
        .test = account->scope ? g_string_chunk_insert_const(draft->strings, account->scope) : NULL,
    };
    *row = g_array_append_val(draft->rows, fresh)->len;
    return (uint32_t)*row - 1;
}

static void add_block(struct collector *collector, uint64_t id, enum mt_leak_kind kind)
{
    struct mt_draft *draft = collector->draft;
    const struct mt_replay *replay = collector->replay;
    /* One that was freed after a scan on request had a pointer to it somewhere after all. */
    const struct mt_block *block = mt_replay_find_block(replay, id);
    if (!block || (replay->past_at && block->time_ns > replay->at_ns))
        return;
    const struct mt_account *account = mt_ledger_account(&replay->ledger, block->account);
    if (!account->selected)
        return;
    struct mt_amount amount = mt_amount_of((double)block->bytes, 1);
    uint32_t heap = heap_of(collector, account);
    mt_amount_add(&mt_heaps_at(&draft->heaps, heap)->totals[MT_METRIC_LEAKED], &amount);
    if (!collector->wants_rows)
        return;
    struct mt_leaked_block leaked = {block->bytes, row_of(collector, block->account, kind)};
    mt_amount_add(&g_array_index(draft->rows, struct mt_row, leaked.row).amounts[MT_METRIC_LEAKED], &amount);
    if (collector->wants_blocks)
        *mt_map_claim(&collector->indexes, id) = g_array_append_val(draft->leaked_blocks, leaked)->len;
}

static void add_holds(struct collector *collector, const GArray *holds)
{
    for (guint i = 0; i < holds->len; i++) {
        struct mt_id_pair ids = g_array_index(holds, struct mt_id_pair, i);
        uint64_t holder = mt_map_get(&collector->indexes, ids.first);
        uint64_t held = mt_map_get(&collector->indexes, ids.second);
        struct mt_hold hold = {(uint32_t)holder - 1, (uint32_t)held - 1};
        if (holder && held)
            g_array_append_val(collector->draft->holds, hold);
    }
}

void mt_leaks_add(struct mt_draft *draft, struct mt_replay *replay, struct mt_stacks *stacks,
                  const struct mt_query *query)
{
    const struct mt_findings *findings = &replay->verdicts.whole;
    draft->profile.has_verdicts |= replay->verdicts.scan.has_verdicts;
    if (!findings->verdicts)
        return;
    struct collector collector = {
        .draft = draft,
        .replay = replay,
        .stacks = stacks,
        .wants_rows = !query->metrics || (query->metrics >> MT_METRIC_LEAKED & 1),
        .wants_blocks = query->leaked_blocks,
    };
    for (guint i = 0; i < findings->verdicts->len; i++) {
        struct mt_id_pair verdict = g_array_index(findings->verdicts, struct mt_id_pair, i);
        add_block(&collector, verdict.first,
                  verdict.second == MT_VERDICT_INDIRECT ? MT_LEAK_INDIRECT : MT_LEAK_DIRECT);
    }
    if (findings->holds && collector.wants_blocks)
        add_holds(&collector, findings->holds);
    mt_map_clear(&collector.rows);
    mt_map_clear(&collector.indexes);
}

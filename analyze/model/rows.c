/* rows.c: turns a replay's accounts into a profile's rows. Only those that stay have their
 * stacks resolved. */
#include "model/profile_builder.h"

#include "base/huge_pages.h"

struct row_collector {
    struct mt_profile_builder *builder;
    struct mt_replay *replay;
    struct mt_stack_resolver *stacks;
    struct mt_map tests;                         /* scope to its number */
    struct mt_map kinds;                         /* test, heap and entry point to their number */
    struct mt_pair_map by_stack;                 /* raw node and kind to 1 + row */
    uint32_t *account_rows;                      /* 1 + row, or 0 */
    bool *detailed;                              /* by account: a bucket or a cohort needs its row */
    struct mt_amount (*totals)[MT_METRIC_COUNT]; /* by heap of the ledger */
    struct mt_amount mapped[MT_METRIC_COUNT];    /* of the union's totals */
};

static uint32_t number_of(struct mt_map *numbers, uint64_t key)
{
    uint64_t *number = mt_map_claim(numbers, key);
    if (!*number)
        *number = numbers->count;
    return (uint32_t)*number;
}

uint32_t mt_profile_builder_heap_of(struct mt_profile_builder *builder, const struct mt_replay *replay,
                                    const struct mt_account *account)
{
    return mt_heaps_index(&builder->heaps, mt_ledger_heap(&replay->ledger, account->heap_index)->name);
}

struct mt_row mt_profile_builder_row_for(struct mt_profile_builder *builder, const struct mt_replay *replay,
                                         const struct mt_account *account)
{
    return (struct mt_row){
        .process = builder->processes->len - 1,
        .heap = mt_profile_builder_heap_of(builder, replay, account),
        .test = account->scope ? g_string_chunk_insert_const(builder->strings, account->scope) : NULL,
    };
}

static uint32_t add_row(struct row_collector *collector, const struct mt_account *account, uint32_t raw,
                        uint32_t simplified, enum mt_entry entry)
{
    struct mt_row fresh = mt_profile_builder_row_for(collector->builder, collector->replay, account);
    fresh.node[MT_STACKS_RAW] = raw;
    fresh.node[MT_STACKS_SIMPLIFIED] = simplified;
    fresh.entry = entry;
    return mt_huge_pages_append(collector->builder->rows, &fresh);
}

/* Accounts share a row when their stacks come out equal. Pruned ones have been compared already. */
static uint32_t find_row(struct row_collector *collector, uint32_t index)
{
    const struct mt_account *account = mt_ledger_account(&collector->replay->ledger, index);
    if (collector->replay->pruned) {
        struct mt_pruned_stack own = g_array_index(collector->replay->pruned, struct mt_pruned_stack, index);
        return add_row(collector, account, own.node[MT_STACKS_RAW], own.node[MT_STACKS_SIMPLIFIED],
                       own.entry);
    }
    struct mt_resolved_stack stack =
        mt_stack_resolver_find(collector->stacks, collector->replay->image, account->node);
    collector->replay->undefined |= stack.undefined;
    uint64_t test = number_of(&collector->tests, (uintptr_t)account->scope);
    uint32_t kind =
        number_of(&collector->kinds, test << 36 | (uint64_t)account->heap_index << 8 | stack.entry);
    uint32_t row = mt_pair_map_get(&collector->by_stack, stack.node, kind);
    if (!row) {
        row = add_row(collector, account, stack.node, 0, stack.entry);
        mt_pair_map_add(&collector->by_stack, stack.node, kind, row);
    }
    return row;
}

static void find_detailed(struct row_collector *collector)
{
    const GArray *buckets = collector->replay->ledger.buckets, *cohorts = collector->replay->cohorts.list;
    for (guint i = 0; i < buckets->len; i++)
        collector->detailed[g_array_index(buckets, struct mt_bucket, i).row] = true;
    for (guint i = 0; cohorts && i < cohorts->len; i++)
        collector->detailed[g_array_index(cohorts, struct mt_cohort, i).row] = true;
}

static void add_buckets(struct row_collector *collector)
{
    const GArray *buckets = collector->replay->ledger.buckets;
    for (guint i = 0; i < buckets->len; i++) {
        struct mt_bucket bucket = g_array_index(buckets, struct mt_bucket, i);
        uint32_t row = collector->account_rows[bucket.row];
        bucket.row = row - 1;
        if (row)
            g_array_append_val(collector->builder->buckets, bucket);
    }
}

/* Takes the replay's cohorts. They can be many, so those of the first process are not copied. */
static void move_cohorts(struct row_collector *collector)
{
    g_autoptr(GArray) cohorts = g_steal_pointer(&collector->replay->cohorts.list);
    if (!cohorts)
        return;
    for (guint i = 0; i < cohorts->len; i++) {
        struct mt_cohort *cohort = &g_array_index(cohorts, struct mt_cohort, i);
        cohort->row = collector->account_rows[cohort->row] - 1;
    }
    struct mt_profile_builder *builder = collector->builder;
    if (builder->cohorts->len) {
        g_array_append_vals(builder->cohorts, cohorts->data, cohorts->len);
    } else {
        g_array_unref(builder->cohorts);
        builder->cohorts = g_steal_pointer(&cohorts);
    }
}

static void add_amounts(struct mt_amount sums[MT_METRIC_COUNT], const struct mt_amount parts[MT_METRIC_COUNT])
{
    for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
        mt_amount_add(&sums[metric], &parts[metric]);
}

/* Returns what the account held at the union's peak. */
static struct mt_amount add_to_union(struct row_collector *collector, uint32_t index,
                                     const struct mt_amount own[MT_METRIC_COUNT])
{
    const struct mt_ledger *ledger = &collector->replay->ledger;
    struct mt_amount amounts[MT_METRIC_COUNT];
    memcpy(amounts, own, sizeof amounts);
    amounts[MT_METRIC_PEAK] = mt_ledger_at_union_peak(ledger, index);
    add_amounts(collector->totals[ledger->union_index], amounts);
    if (mt_ledger_heap(ledger, mt_ledger_account(ledger, index)->heap_index)->number == MT_HEAP_MMAP)
        add_amounts(collector->mapped, amounts);
    return amounts[MT_METRIC_PEAK];
}

static void add_account(struct row_collector *collector, uint32_t index, unsigned metrics)
{
    const struct mt_replay *replay = collector->replay;
    const struct mt_account *account = mt_ledger_account(&replay->ledger, index);
    if (!account->selected)
        return;
    struct mt_amount amounts[MT_METRIC_COUNT];
    mt_ledger_amounts(&replay->ledger, index, amounts);
    if (mt_replay_is_gone(replay))
        amounts[MT_METRIC_RETAINED] = (struct mt_amount){0};
    add_amounts(collector->totals[account->heap_index], amounts);

    struct mt_amount union_peak = {0};
    if (mt_ledger_heap(&replay->ledger, account->heap_index)->is_part)
        union_peak = add_to_union(collector, index, amounts);

    bool wanted = collector->detailed[index] ||
                  ((!metrics || (metrics >> MT_METRIC_PEAK & 1)) && union_peak.samples > 0);
    for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
        wanted |= (!metrics || (metrics >> metric & 1)) && amounts[metric].samples > 0;
    if (!wanted)
        return;
    uint32_t row = collector->account_rows[index] = find_row(collector, index);
    for (enum mt_metric metric = 0; metric < MT_METRIC_HELD; metric++)
        mt_row_add(&g_array_index(collector->builder->rows, struct mt_row, row - 1), metric,
                   &amounts[metric]);
    if (union_peak.samples > 0) {
        GArray *peaks = collector->builder->union_peaks;
        g_array_set_size(peaks, MAX(peaks->len, row));
        mt_amount_add(&g_array_index(peaks, struct mt_amount, row - 1), &union_peak);
    }
}

static void add_totals(struct row_collector *collector)
{
    struct mt_profile_builder *builder = collector->builder;
    const struct mt_process *process =
        &g_array_index(builder->processes, struct mt_process, builder->processes->len - 1);
    for (size_t i = 0; i < process->heap_count; i++) {
        struct mt_heap *own = (struct mt_heap *)&process->heaps[i];
        add_amounts(own->totals,
                    collector->totals[mt_ledger_heap_index(&collector->replay->ledger, own->name)]);
        if (mt_heap_is_union(own->number))
            add_amounts(own->mapped, collector->mapped);
        else
            mt_profile_builder_add_own_heap(builder, mt_heaps_index(&builder->heaps, own->name), own);
    }
}

void mt_profile_builder_add_rows(struct mt_profile_builder *builder, struct mt_replay *replay,
                                 struct mt_stack_resolver *stacks, unsigned metrics)
{
    guint count = replay->ledger.accounts->len;
    g_autofree uint32_t *account_rows = g_new0(uint32_t, count);
    g_autofree bool *detailed = g_new0(bool, count);
    struct row_collector collector = {.builder = builder,
                                      .replay = replay,
                                      .stacks = stacks,
                                      .account_rows = account_rows,
                                      .detailed = detailed};
    collector.totals = g_malloc0_n(replay->ledger.heaps->len, sizeof *collector.totals);
    find_detailed(&collector);
    /* Accounts are in the order in which their stacks were defined, which is the quickest to resolve. */
    for (guint i = 0; i < count; i++)
        add_account(&collector, i, metrics);
    add_buckets(&collector);
    move_cohorts(&collector);
    add_totals(&collector);
    g_free(collector.totals);
    mt_map_clear(&collector.tests);
    mt_map_clear(&collector.kinds);
    mt_pair_map_clear(&collector.by_stack);
}

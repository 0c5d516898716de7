#include "model/rows.h"

#define NO_ROW UINT32_MAX

struct collector {
    struct mt_draft *draft;
    struct mt_replay *replay;
    struct mt_stacks *stacks;
    struct mt_map tests;                         /* scope to its number */
    struct mt_map kinds;                         /* test, heap and entry point to their number */
    struct mt_map by_stack;                      /* kind and raw node to 1 + row */
    uint32_t *account_rows;                      /* 1 + row, or 0 */
    struct mt_amount (*totals)[MT_METRIC_COUNT]; /* by level */
};

static uint32_t number_of(struct mt_map *numbers, uint64_t key)
{
    uint64_t *number = mt_map_claim(numbers, key);
    if (!*number)
        *number = numbers->count;
    return (uint32_t)*number;
}

static uint32_t heap_of(struct collector *collector, const struct mt_account *account)
{
    const struct mt_level *level = mt_ledger_level(&collector->replay->ledger, account->level);
    return mt_heaps_index(&collector->draft->heaps, level->name);
}

/* Accounts share a row when their stacks come out equal. */
static uint32_t find_row(struct collector *collector, const struct mt_account *account)
{
    struct mt_draft *draft = collector->draft;
    struct mt_stack stack = mt_stacks_find(collector->stacks, collector->replay->image, account->node);
    collector->replay->undefined |= stack.undefined;
    uint64_t test = number_of(&collector->tests, (uintptr_t)account->scope);
    uint32_t kind = number_of(&collector->kinds, test << 36 | (uint64_t)account->level << 8 | stack.entry);
    uint64_t *row = mt_map_claim(&collector->by_stack, mt_map_pair(kind, stack.node));
    if (!*row) {
        struct mt_row fresh = {
            .node[MT_STACKS_RAW] = stack.node,
            .process = draft->processes->len - 1,
            .heap = heap_of(collector, account),
            .entry = stack.entry,
            .test = account->scope ? g_string_chunk_insert_const(draft->strings, account->scope) : NULL,
        };
        *row = g_array_append_val(draft->rows, fresh)->len;
    }
    return (uint32_t)*row;
}

static uint32_t row_of(struct collector *collector, uint32_t index)
{
    const struct mt_account *account = mt_ledger_account(&collector->replay->ledger, index);
    if (!account->selected)
        return NO_ROW;
    if (!collector->account_rows[index])
        collector->account_rows[index] = find_row(collector, account);
    return collector->account_rows[index] - 1;
}

static void add_buckets(struct collector *collector)
{
    const GArray *buckets = collector->replay->ledger.buckets;
    for (guint i = 0; i < buckets->len; i++) {
        struct mt_bucket bucket = g_array_index(buckets, struct mt_bucket, i);
        bucket.row = row_of(collector, bucket.row);
        if (bucket.row != NO_ROW)
            g_array_append_val(collector->draft->buckets, bucket);
    }
}

static uint64_t cohort_order(const struct mt_cohort *cohort)
{
    return (uint64_t)cohort->row << 24 | (uint64_t)cohort->born << 16 | (uint64_t)cohort->from << 8 |
           cohort->died;
}

static int compare_cohorts(const void *left, const void *right)
{
    uint64_t a = cohort_order(left), b = cohort_order(right);
    return (a > b) - (a < b);
}

static void add_cohorts(struct collector *collector)
{
    GArray *cohorts = collector->replay->cohorts.list;
    if (!cohorts)
        return;
    /* Survivors arrive in the order of a salted hash, and reports should not vary. */
    g_array_sort(cohorts, compare_cohorts);
    for (guint i = 0; i < cohorts->len; i++) {
        struct mt_cohort cohort = g_array_index(cohorts, struct mt_cohort, i);
        cohort.row = row_of(collector, cohort.row);
        g_array_append_val(collector->draft->cohorts, cohort);
    }
}

static void add_amounts(struct mt_amount sums[MT_METRIC_COUNT], const struct mt_amount parts[MT_METRIC_COUNT])
{
    for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
        mt_amount_add(&sums[metric], &parts[metric]);
}

static void add_account(struct collector *collector, uint32_t index, unsigned metrics)
{
    const struct mt_replay *replay = collector->replay;
    const struct mt_account *account = mt_ledger_account(&replay->ledger, index);
    if (!account->selected)
        return;
    struct mt_amount amounts[MT_METRIC_COUNT];
    mt_ledger_amounts(&replay->ledger, index, amounts);
    if (mt_replay_is_gone(replay))
        amounts[MT_METRIC_RETAINED] = (struct mt_amount){0};
    add_amounts(collector->totals[account->level], amounts);

    bool wanted = collector->account_rows[index];
    for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
        wanted |= (!metrics || (metrics >> metric & 1)) && amounts[metric].samples > 0;
    if (wanted) {
        uint32_t row = row_of(collector, index);
        add_amounts(g_array_index(collector->draft->rows, struct mt_row, row).amounts, amounts);
    }
}

/* A process lists the levels that it used, in their order. */
static void add_totals(struct collector *collector)
{
    struct mt_draft *draft = collector->draft;
    const struct mt_ledger *ledger = &collector->replay->ledger;
    const struct mt_process *process =
        &g_array_index(draft->processes, struct mt_process, draft->processes->len - 1);
    struct mt_heap *own = (struct mt_heap *)process->heaps, *end = own + process->heap_count;
    for (guint level = 0; level < ledger->levels->len && own < end; level++) {
        if (mt_ledger_level(ledger, level)->name != own->name)
            continue;
        add_amounts(mt_heaps_at(&draft->heaps, mt_heaps_index(&draft->heaps, own->name))->totals,
                    collector->totals[level]);
        add_amounts(own++->totals, collector->totals[level]);
    }
}

void mt_rows_add(struct mt_draft *draft, struct mt_replay *replay, struct mt_stacks *stacks, unsigned metrics)
{
    guint count = replay->ledger.accounts->len;
    g_autofree uint32_t *account_rows = g_new0(uint32_t, count);
    struct collector collector = {
        .draft = draft, .replay = replay, .stacks = stacks, .account_rows = account_rows};
    collector.totals = g_malloc0_n(replay->ledger.levels->len, sizeof *collector.totals);
    add_buckets(&collector);
    add_cohorts(&collector);
    for (guint i = 0; i < count; i++)
        add_account(&collector, i, metrics);
    add_totals(&collector);
    g_free(collector.totals);
    mt_map_clear(&collector.tests);
    mt_map_clear(&collector.kinds);
    mt_map_clear(&collector.by_stack);
}

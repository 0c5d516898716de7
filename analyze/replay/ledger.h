/* ledger.h: one process's running sums, by heap and by stack.
 * Peaks take one pass: a new peak only changes its heap's `peak_allocation`, and an account saves what it
 * held at that peak just before it next changes. One union of heaps may be summed as well. It has
 * no accounts; those of its parts save a second amount, for its peak. */
#pragma once

#include "base/pair_map.h"
#include "replay/ceiling.h"

/* A whole heap, whatever the filters. */
struct mt_heap_totals {
    const char *name;
    unsigned number;        /* see mt_heaps_number() */
    bool is_capped;         /* the ceiling applies to it */
    bool is_part;           /* of the ledger's union */
    bool is_asked;          /* it is the plan's heap, or a part of that */
    double bytes;           /* before the ceiling's cut */
    double estimated_bytes; /* the part of those that can be cut */
    double peak_bytes;      /* after the cut */
    double peak_cut;
    /* Of a union whose peak an older release did not keep: see unions.c */
    double most_old_peak_bytes; /* in condensed history */
    double peak_doubt_bytes;    /* of merged processes */
    uint64_t peak_allocation;   /* how many the process had made, in all heaps */
    uint64_t peak_ns;
    uint32_t unselected; /* the account for blocks that the query leaves out */
    bool used;

    /* The coarsest sampling, and the largest block and CPU time met when sampling by object */
    double byte_interval, object_interval, largest_bytes;
    double unseen_cpu_ns;
};

/* An account sums the blocks that share a stack, heap and scope. */
struct mt_account {
    uint32_t heap_index, node;
    uint64_t peak_allocation; /* of the peak that `at_peak` belongs to */
    bool selected;
    const char *scope;
    struct mt_amount current, allocated, at_peak, temporary;
};

struct mt_saved_peak {
    uint64_t peak_allocation;
    struct mt_amount amount;
};

struct mt_ledger {
    GArray *heaps, *accounts;
    struct mt_ceiling ceiling; /* one for all sampled heaps, since they share the process's memory */
    double frozen_cut;
    unsigned union_number; /* or 0 */
    uint32_t union_index;
    GArray *union_peaks; /* struct mt_saved_peak by account; NULL if there is no union */
    GArray *cpu;         /* struct mt_amount by account, as far as any has some */
    GArray *retained;    /* likewise, once frozen; else NULL */
    GArray *buckets;     /* struct mt_bucket, with an account as its row */
    const char *asked;
    struct mt_map heap_indexes;
    struct mt_pair_map bucket_indexes;
};

/* `asked` is the plan's heap, and `union_name` may be NULL. */
void mt_ledger_init(struct mt_ledger *ledger, const char *asked, const char *union_name);
void mt_ledger_clear(struct mt_ledger *ledger);

/* Finds or adds the totals of a heap, whose name is compared as a pointer. */
uint32_t mt_ledger_heap_index(struct mt_ledger *ledger, const char *name);

/* NULL if the ledger has not met this built-in heap. */
struct mt_heap_totals *mt_ledger_built_in(const struct mt_ledger *ledger, unsigned number);

uint32_t mt_ledger_open_account(struct mt_ledger *ledger, uint32_t heap_index, uint32_t node,
                                const char *scope);

void mt_ledger_add_cpu(struct mt_ledger *ledger, uint32_t account, const struct mt_amount *amount);
void mt_ledger_add_to_histogram(struct mt_ledger *ledger, uint32_t account, enum mt_histogram_kind kind,
                                uint64_t value, double weight);

/* Makes what is held now the retained amounts. Until then, they follow the replay. */
void mt_ledger_freeze(struct mt_ledger *ledger);

/* What an account holds now. */
struct mt_amount mt_ledger_current(const struct mt_ledger *ledger, const struct mt_account *account);

void mt_ledger_amounts(const struct mt_ledger *ledger, uint32_t index,
                       struct mt_amount amounts[MT_METRIC_COUNT]);

/* What an account of one of the union's parts held at the union's peak. */
struct mt_amount mt_ledger_at_union_peak(const struct mt_ledger *ledger, uint32_t index);

uint64_t mt_ledger_memory_bytes(const struct mt_ledger *ledger);

static inline struct mt_heap_totals *mt_ledger_heap(const struct mt_ledger *ledger, uint32_t index)
{
    return &g_array_index(ledger->heaps, struct mt_heap_totals, index);
}

static inline struct mt_account *mt_ledger_account(const struct mt_ledger *ledger, uint32_t index)
{
    return &g_array_index(ledger->accounts, struct mt_account, index);
}

static inline struct mt_saved_peak *mt_ledger_union_peak(const struct mt_ledger *ledger, uint32_t account)
{
    return &g_array_index(ledger->union_peaks, struct mt_saved_peak, account);
}

static inline double mt_ledger_held_bytes(const struct mt_ledger *ledger, const struct mt_heap_totals *totals)
{
    return totals->bytes - ledger->ceiling.cut * totals->estimated_bytes;
}

/* With no sample at all, nothing tells how large objects are. */
static inline double mt_heap_totals_largest_bytes(const struct mt_heap_totals *totals)
{
    static const double assumed_bytes = 4096;
    return totals->largest_bytes > 0 ? totals->largest_bytes : assumed_bytes;
}

/* The most that one more sample could add. */
static inline double mt_heap_totals_unseen_bytes(const struct mt_heap_totals *totals)
{
    return MAX(totals->byte_interval, mt_heap_totals_largest_bytes(totals) * (totals->object_interval - 1));
}

/* Call before an account's `current` changes. */
static inline void mt_ledger_save_peaks(struct mt_ledger *ledger, uint32_t index)
{
    struct mt_account *account = mt_ledger_account(ledger, index);
    const struct mt_heap_totals *totals = mt_ledger_heap(ledger, account->heap_index);
    if (account->peak_allocation != totals->peak_allocation) {
        account->peak_allocation = totals->peak_allocation;
        account->at_peak = account->current;
    }
    if (!totals->is_part)
        return;
    uint64_t peak_allocation = mt_ledger_heap(ledger, ledger->union_index)->peak_allocation;
    if (mt_ledger_union_peak(ledger, index)->peak_allocation != peak_allocation)
        *mt_ledger_union_peak(ledger, index) = (struct mt_saved_peak){peak_allocation, account->current};
}

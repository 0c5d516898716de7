/* ledger.h: one process's running sums, by heap and by stack.
 * Peaks take one pass: a new peak only changes its heap's `peak_allocation`, and an account saves what it
 * held at that peak just before it next changes. */
#pragma once

#include "base/pair_map.h"
#include "replay/ceiling.h"

/* A whole heap, whatever the filters. */
struct mt_heap_totals {
    const char *name;
    double bytes;      /* before the ceiling's cut */
    double peak_bytes; /* after it */
    struct mt_ceiling ceiling;
    double peak_cut, frozen_cut;
    uint64_t peak_allocation; /* how many the process had made, in all heaps */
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

struct mt_ledger {
    GArray *heaps, *accounts;
    GArray *cpu;      /* struct mt_amount by account, as far as any has some */
    GArray *retained; /* likewise, once frozen; else NULL */
    GArray *buckets;  /* struct mt_bucket, with an account as its row */
    struct mt_map heap_indexes;
    struct mt_pair_map bucket_indexes;
};

void mt_ledger_init(struct mt_ledger *ledger);
void mt_ledger_clear(struct mt_ledger *ledger);

/* Finds or adds the totals of a heap, whose name is compared as a pointer. */
uint32_t mt_ledger_heap_index(struct mt_ledger *ledger, const char *name);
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
uint64_t mt_ledger_memory_bytes(const struct mt_ledger *ledger);

static inline struct mt_heap_totals *mt_ledger_heap(const struct mt_ledger *ledger, uint32_t index)
{
    return &g_array_index(ledger->heaps, struct mt_heap_totals, index);
}

static inline struct mt_account *mt_ledger_account(const struct mt_ledger *ledger, uint32_t index)
{
    return &g_array_index(ledger->accounts, struct mt_account, index);
}

static inline double mt_heap_totals_held_bytes(const struct mt_heap_totals *totals)
{
    return totals->bytes - mt_ceiling_cut_bytes(&totals->ceiling);
}

/* The most that one more sample could add. With no sample at all, nothing tells how large objects are. */
static inline double mt_heap_totals_unseen_bytes(const struct mt_heap_totals *totals)
{
    static const double assumed_largest_bytes = 4096;
    double largest_bytes = totals->largest_bytes > 0 ? totals->largest_bytes : assumed_largest_bytes;
    return MAX(totals->byte_interval, largest_bytes * (totals->object_interval - 1));
}

/* Call before `current` changes. */
static inline void mt_account_save_peak(struct mt_account *account, const struct mt_heap_totals *totals)
{
    if (account->peak_allocation != totals->peak_allocation) {
        account->peak_allocation = totals->peak_allocation;
        account->at_peak = account->current;
    }
}

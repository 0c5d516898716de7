/* checkpoint_state.h: a checkpoint in memory, as a round of condensing builds it.
 * Whatever changes a block is a numbered step, and a moment lies between two steps. A block keeps the step of
 * its birth, not a moment, so that moments can be added late and dropped again without touching any block. */
#pragma once

#include "common/event.h"
#include "tracer/condense/kept_blocks.h"

enum { MT_THREAD_NAME_BYTES = 16, MT_MOMENT_BITS = 24 };

struct mt_kept_moment {
    struct mt_checkpoint_moment facts;
    uint32_t end_step;    /* the first that comes after it */
    uint32_t merged_into; /* while coarsening: the moment that takes its place */
    bool is_peak;
};

/* The first rows are those of enum mt_trend_heap, plus one, and then this. */
enum { MT_ROW_OF_ALLOCATORS = MT_TREND_HEAPS + 1 };

/* A union's `bytes` are brought up to date only by mt_checkpoint_state_sum_heaps(). */
struct mt_kept_heap {
    uint64_t heap;
    double bytes, peak_bytes, unseen_cpu_ns;
    double trend_most_bytes; /* since the last point */
    uint64_t byte_interval, object_interval, largest_bytes;
    uint64_t peak_ns, peak_allocations;
    uint32_t peak_end_step; /* 0 if it has had no peak */
};

/* Threads, contexts and accounts have `merged_into` set once they are merged, and a number once they are
 * written. */
struct mt_kept_thread {
    struct mt_thread_key {
        uint64_t serial;                 /* 0 for a group: see thread_groups.h */
        char name[MT_THREAD_NAME_BYTES]; /* of a group */
    } key;
    char name[MT_THREAD_NAME_BYTES];
    uint64_t tid, count; /* a group counts only its threads that have no row */
    uint32_t merged_into, number;
    bool is_running;
};

struct mt_kept_context {
    struct mt_checkpoint_context key; /* its thread is a row */
    uint32_t heap_row, merged_into, number;
};

struct mt_kept_account {
    struct mt_account_key {
        uint32_t context, node;
    } key;
    uint32_t merged_into, number;
};

/* Moments are rows, and the row after the last stands for the steps since. */
struct mt_kept_sum {
    struct mt_sum_key {
        uint64_t account : 32, born : MT_MOMENT_BITS, kind : 8;
        uint64_t from : MT_MOMENT_BITS, died : MT_MOMENT_BITS, bucket : 16;
    } key;
    struct mt_checkpoint_amount amount;
};

/* A leak scan's records, as they were. */
struct mt_kept_scan {
    uint8_t *records;
    size_t bytes, capacity;
};

struct mt_checkpoint_state {
    struct mt_arena *arena;
    struct mt_checkpoint_head head;
    uint32_t step;
    struct mt_checkpoint_rss rss; /* the latest */
    struct mt_table moments, heaps, threads, contexts, accounts, sums;
    struct mt_kept_blocks kept_blocks;
    struct mt_checkpoint_trend trend[MT_TREND_POINTS];
    size_t trend_count;
    struct mt_kept_scan whole_scan, open_scan;
};

void mt_checkpoint_state_init(struct mt_checkpoint_state *checkpoint, struct mt_arena *arena);

/* These find or add a row. */
uint32_t mt_checkpoint_state_heap(struct mt_checkpoint_state *checkpoint, uint64_t heap);
uint32_t mt_checkpoint_state_thread(struct mt_checkpoint_state *checkpoint, uint64_t serial);
uint32_t mt_checkpoint_state_thread_group(struct mt_checkpoint_state *checkpoint,
                                          const char name[MT_THREAD_NAME_BYTES]);
uint32_t mt_checkpoint_state_context(struct mt_checkpoint_state *checkpoint,
                                     const struct mt_checkpoint_context *key);

void mt_checkpoint_state_name_thread(char name[MT_THREAD_NAME_BYTES], struct mt_cursor text);

/* Ends the stretch of steps since the last moment. */
void mt_checkpoint_state_add_moment(struct mt_checkpoint_state *checkpoint,
                                    const struct mt_checkpoint_moment *facts, uint32_t end_step);

/* The first moment after a step. */
uint32_t mt_checkpoint_state_moment_after(const struct mt_checkpoint_state *checkpoint, uint32_t step);

/* Takes in any long record of an event stream. Only the last whole scan is kept, and one under way. */
void mt_checkpoint_state_carry(struct mt_checkpoint_state *checkpoint, uint8_t kind, struct mt_cursor fields);

MT_INLINE void mt_checkpoint_state_add_sum(struct mt_table *sums, struct mt_sum_key key,
                                           const struct mt_checkpoint_amount *part)
{
    uint32_t row = MT_TABLE_CLAIM(sums, &key);
    struct mt_checkpoint_amount *sum = &((struct mt_kept_sum *)mt_table_row(sums, row))->amount;
    *sum = (struct mt_checkpoint_amount){sum->bytes + part->bytes, sum->blocks + part->blocks,
                                         sum->seen_bytes + part->seen_bytes, sum->variance + part->variance,
                                         sum->samples + part->samples};
}

/* A sum as it is written, but for its account. */
MT_INLINE struct mt_checkpoint_sum mt_checkpoint_state_entry(const struct mt_kept_sum *sum)
{
    return (struct mt_checkpoint_sum){.kind = sum->key.kind,
                                      .bucket = (uint8_t)sum->key.bucket,
                                      .born = sum->key.born - 1U,
                                      .from = sum->key.from - 1U,
                                      .died = sum->key.died - 1U,
                                      .amount = sum->amount};
}

/* A row of one of the tables, by its kind: MT_KEPT(checkpoint, heap, row). */
#define MT_KEPT(checkpoint, kind, row) ((struct mt_kept_##kind *)mt_table_row(&(checkpoint)->kind##s, row))

MT_INLINE void mt_checkpoint_state_sum_heaps(struct mt_checkpoint_state *checkpoint)
{
    struct mt_kept_heap *heaps = MT_KEPT(checkpoint, heap, 1);
    double bytes = heaps[MT_TREND_MALLOC].bytes + heaps[MT_TREND_PYTHON].bytes + heaps[MT_TREND_RUBY].bytes;
    heaps[MT_ROW_OF_ALLOCATORS - 1].bytes = bytes;
    heaps[MT_TREND_ALL].bytes = bytes + heaps[MT_TREND_MMAP].bytes;
}

/* The account itself, or the one that it has been merged into. */
static inline uint32_t mt_checkpoint_state_final_account(const struct mt_checkpoint_state *checkpoint,
                                                         uint32_t row)
{
    while (row && MT_KEPT(checkpoint, account, row)->merged_into)
        row = MT_KEPT(checkpoint, account, row)->merged_into;
    return row;
}

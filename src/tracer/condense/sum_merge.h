/* sum_merge.h: reads all runs together, and adds up the sums that are alike. It holds the sums of one stack
 * at a time. If those are very many, they come in parts, and some that are alike stay apart: that costs only
 * space, since readers add them. */
#pragma once

#include "tracer/condense/sum_runs.h"
#include "tracer/condense/thread_groups.h"

struct mt_sum_merge {
    struct mt_sum_runs *runs;
    struct mt_table sums; /* of one stack, with contexts in place of accounts */
    struct mt_row_order order;
    uint32_t given;           /* of `order` */
    uint32_t run;             /* the row of the one that is being read */
    uint64_t node, next_node; /* being read; and the lowest after it in the runs before `run` */

    /* The last that was given. The context is a row. */
    struct mt_checkpoint_account account;
    struct mt_checkpoint_sum sum;

    uint64_t read_count, sum_count, account_count;
    struct mt_grouping_trial trial;
};

/* `merge` is zero at first. */
void mt_sum_merge_init(struct mt_sum_merge *merge, struct mt_sum_runs *runs);

/* Begins a pass, once the last has ended. The table must have been spilled, and the checkpoint must not be
 * coarsened until the end. Returns 0 or a negative errno. */
int mt_sum_merge_begin(struct mt_sum_merge *merge, uint64_t likely_accounts);

enum { MT_MERGE_END, MT_MERGE_SUM, MT_MERGE_NOT_YET };

/* Does a little work. Returns one of those, or a negative errno. */
int mt_sum_merge_next(struct mt_sum_merge *merge);

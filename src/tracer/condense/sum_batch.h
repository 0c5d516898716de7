/* sum_batch.h: a series of sums that can be read with no table of accounts. It is an ACCOUNTS record and then
 * a SUMS record, whose sums name those accounts in turn. */
#pragma once

#include "common/checkpoint.h"

enum { MT_MOST_BATCH_BYTES = 64 << 10 };

struct mt_batch_writer {
    uint8_t *raw, *accounts_at, *sums_at;
    size_t capacity;
    uint64_t numbered; /* accounts so far, in this batch and before it */
    struct mt_checkpoint_account last_account;
    struct mt_checkpoint_sum last_sum;
    uint8_t sums[MT_MOST_BATCH_BYTES];
};

void mt_batch_begin(struct mt_batch_writer *writer, uint8_t *raw, size_t capacity);
bool mt_batch_is_full(const struct mt_batch_writer *writer);

/* Gives `sum` the number of its account. */
void mt_batch_put(struct mt_batch_writer *writer, const struct mt_checkpoint_account *account,
                  struct mt_checkpoint_sum *sum);

/* Returns the batch's length in `raw`. */
size_t mt_batch_end(struct mt_batch_writer *writer);

/* A zeroed reader is at its end. */
struct mt_batch_reader {
    struct mt_cursor accounts, sums;
    struct mt_checkpoint_account account;
    struct mt_checkpoint_sum sum;
};

/* Returns -EBADMSG if this is not a batch. */
int mt_batch_open(struct mt_batch_reader *reader, const uint8_t *raw, size_t bytes);

/* Moves `account` and `sum` on. Returns 1, 0 at the end, or -EBADMSG. */
int mt_batch_take(struct mt_batch_reader *reader);

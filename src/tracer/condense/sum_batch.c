#include "tracer/condense/sum_batch.h"

#include <errno.h>

enum { MOST_ENTRY_BYTES = 16 * MT_MAX_VARINT_BYTES };

void mt_batch_begin(struct mt_batch_writer *writer, uint8_t *raw, size_t capacity)
{
    writer->raw = raw;
    writer->capacity = capacity;
    writer->accounts_at = mt_record_begin(raw, MT_RECORD_CHECKPOINT_ACCOUNTS);
    writer->sums_at = writer->sums;
    writer->last_account = (struct mt_checkpoint_account){0};
    writer->last_sum = (struct mt_checkpoint_sum){0};
}

bool mt_batch_is_full(const struct mt_batch_writer *writer)
{
    size_t bytes = (size_t)((writer->accounts_at - writer->raw) + (writer->sums_at - writer->sums));
    return bytes + MT_RECORD_PREFIX_BYTES + MOST_ENTRY_BYTES > writer->capacity;
}

void mt_batch_put(struct mt_batch_writer *writer, const struct mt_checkpoint_account *account,
                  struct mt_checkpoint_sum *sum)
{
    /* Contexts count from 1, so a batch's first account always differs. */
    if (account->context != writer->last_account.context || account->node != writer->last_account.node) {
        writer->accounts_at = mt_checkpoint_put_account(writer->accounts_at, account, &writer->last_account);
        writer->numbered++;
    }
    sum->account = writer->numbered;
    writer->sums_at = mt_checkpoint_put_sum(writer->sums_at, sum, &writer->last_sum);
}

size_t mt_batch_end(struct mt_batch_writer *writer)
{
    uint8_t *record = mt_record_end(writer->raw, writer->accounts_at);
    uint8_t *at = mt_record_begin(record, MT_RECORD_CHECKPOINT_SUMS);
    at = mempcpy(at, writer->sums, (size_t)(writer->sums_at - writer->sums));
    return (size_t)(mt_record_end(record, at) - writer->raw);
}

static struct mt_cursor take_record(struct mt_cursor *records, enum mt_record_kind kind)
{
    records->overrun |= records->at == records->end || *records->at++ != kind;
    return mt_take_bytes(records);
}

int mt_batch_open(struct mt_batch_reader *reader, const uint8_t *raw, size_t bytes)
{
    struct mt_cursor records = {raw, raw + bytes, false};
    *reader = (struct mt_batch_reader){.accounts = take_record(&records, MT_RECORD_CHECKPOINT_ACCOUNTS)};
    reader->sums = take_record(&records, MT_RECORD_CHECKPOINT_SUMS);
    return records.overrun ? -EBADMSG : 0;
}

int mt_batch_take(struct mt_batch_reader *reader)
{
    uint64_t number = reader->sum.account;
    if (!mt_checkpoint_take_sum(&reader->sums, &reader->sum))
        return reader->sums.overrun ? -EBADMSG : 0;
    if (reader->sum.account != number && !mt_checkpoint_take_account(&reader->accounts, &reader->account))
        return -EBADMSG;
    return 1;
}

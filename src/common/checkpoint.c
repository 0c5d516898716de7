#include "common/checkpoint.h"

enum { SUM_KIND_MASK = 3, SUM_WEIGHTED = 4, SUM_BUCKET_SHIFT = 3, LAST_BUCKET = 64 };
enum { BLOCK_OTHER_BIRTH = 1, BLOCK_REWEIGHED = 2, BLOCK_FAR = 4, BLOCK_GAP_SHIFT = 3 };

double mt_real_value(uint64_t real, struct mt_cursor *fields)
{
    double value;
    real = __builtin_bswap64(real);
    memcpy(&value, &real, sizeof value);
    if (value >= 0 && value < 1e80)
        return value;
    fields->overrun = true;
    return 0;
}

static double take_real(struct mt_cursor *fields)
{
    return mt_real_value(mt_take_number(fields), fields);
}

static uint8_t *put_change(uint8_t *at, uint64_t value, uint64_t before)
{
    return mt_put_number(at, mt_zigzag((int64_t)(value - before)));
}

static void take_change(struct mt_cursor *fields, uint64_t *value)
{
    *value += (uint64_t)mt_unzigzag(mt_take_number(fields));
}

uint8_t *mt_put_numbers(uint8_t *at, const void *numbers, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        uint64_t number;
        memcpy(&number, (const char *)numbers + done, sizeof number);
        at = mt_put_number(at, number);
    }
    return at;
}

void mt_take_numbers(struct mt_cursor *fields, void *numbers, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        uint64_t number = mt_take_number(fields);
        memcpy((char *)numbers + done, &number, sizeof number);
    }
}

void mt_checkpoint_take_moment(struct mt_cursor *fields, struct mt_checkpoint_moment *moment)
{
    *moment = (struct mt_checkpoint_moment){0};
    mt_take_numbers(fields, moment, offsetof(struct mt_checkpoint_moment, rss.heap_bytes[MT_TREND_PYTHON]));
    for (int heap = MT_TREND_PYTHON; heap < MT_TREND_ALL && fields->at < fields->end; heap++)
        moment->rss.heap_bytes[heap] = mt_take_number(fields);
}

uint8_t *mt_checkpoint_put_trend(uint8_t *at, const struct mt_checkpoint_trend *point)
{
    at = mt_put_number(mt_put_number(at, point->time_ns), point->resident_bytes);
    at = mt_put_numbers(at, point->last_bytes, MT_TREND_PYTHON * sizeof(uint64_t));
    at = mt_put_numbers(at, point->most_bytes, MT_TREND_PYTHON * sizeof(uint64_t));
    for (int heap = MT_TREND_PYTHON; heap < MT_TREND_HEAPS; heap++)
        at = mt_put_number(mt_put_number(at, point->last_bytes[heap]), point->most_bytes[heap]);
    return at;
}

void mt_checkpoint_take_trend(struct mt_cursor *fields, struct mt_checkpoint_trend *point)
{
    *point = (struct mt_checkpoint_trend){0};
    uint64_t *last = point->last_bytes, *most = point->most_bytes;
    point->time_ns = mt_take_number(fields);
    point->resident_bytes = mt_take_number(fields);
    mt_take_numbers(fields, last, MT_TREND_PYTHON * sizeof(uint64_t));
    mt_take_numbers(fields, most, MT_TREND_PYTHON * sizeof(uint64_t));
    /* The two heaps need not have been at their highest together. */
    most[MT_TREND_ALL] = last[MT_TREND_ALL] = last[MT_TREND_MALLOC] + last[MT_TREND_MMAP];
    for (int heap = 0; heap < MT_TREND_PYTHON; heap++)
        most[MT_TREND_ALL] = most[heap] > most[MT_TREND_ALL] ? most[heap] : most[MT_TREND_ALL];
    for (int heap = MT_TREND_PYTHON; heap < MT_TREND_HEAPS && fields->at < fields->end; heap++) {
        last[heap] = mt_take_number(fields);
        most[heap] = mt_take_number(fields);
    }
}

uint8_t *mt_checkpoint_put_account(uint8_t *at, const struct mt_checkpoint_account *account,
                                   struct mt_checkpoint_account *last)
{
    at = put_change(mt_put_number(at, account->context), account->node, last->node);
    *last = *account;
    return at;
}

bool mt_checkpoint_take_account(struct mt_cursor *fields, struct mt_checkpoint_account *account)
{
    if (fields->at == fields->end)
        return false;
    account->context = mt_take_number(fields);
    take_change(fields, &account->node);
    return !fields->overrun;
}

uint8_t *mt_checkpoint_put_sum(uint8_t *at, const struct mt_checkpoint_sum *sum,
                               struct mt_checkpoint_sum *last)
{
    const struct mt_checkpoint_amount *amount = &sum->amount;
    bool weighted = amount->blocks != amount->samples || amount->seen_bytes >= 0x1p63;
    at = mt_put_number(at, sum->kind | (weighted ? SUM_WEIGHTED : 0) | sum->bucket << SUM_BUCKET_SHIFT);
    at = put_change(put_change(at, sum->account, last->account), sum->born, last->born);
    if (sum->kind >= MT_SUM_TEMPORARY)
        at = mt_put_number(mt_put_number(at, sum->from - sum->born), sum->died - sum->from);
    at = mt_put_number(at, (uint64_t)amount->samples);
    *last = *sum;
    if (!weighted)
        return mt_put_number(at, (uint64_t)amount->seen_bytes);
    at = mt_put_number(mt_put_number(at, mt_real_from(amount->seen_bytes)), mt_real_from(amount->bytes));
    return mt_put_number(mt_put_number(at, mt_real_from(amount->blocks)), mt_real_from(amount->variance));
}

static void take_amount(struct mt_cursor *fields, bool weighted, struct mt_checkpoint_amount *amount)
{
    double samples = (double)mt_take_number(fields);
    double seen_bytes = weighted ? take_real(fields) : (double)mt_take_number(fields);
    *amount = (struct mt_checkpoint_amount){seen_bytes, samples, seen_bytes, 0, samples};
    if (weighted) {
        amount->bytes = take_real(fields);
        amount->blocks = take_real(fields);
        amount->variance = take_real(fields);
    }
    fields->overrun |= amount->bytes < amount->seen_bytes || amount->blocks < amount->samples;
}

bool mt_checkpoint_take_sum(struct mt_cursor *fields, struct mt_checkpoint_sum *sum)
{
    if (fields->at == fields->end)
        return false;
    uint64_t head = mt_take_number(fields);
    sum->kind = head & SUM_KIND_MASK;
    sum->bucket = (uint8_t)(head >> SUM_BUCKET_SHIFT);
    take_change(fields, &sum->account);
    take_change(fields, &sum->born);
    sum->from = sum->born + (sum->kind >= MT_SUM_TEMPORARY ? mt_take_number(fields) : 0);
    sum->died = sum->from + (sum->kind >= MT_SUM_TEMPORARY ? mt_take_number(fields) : 0);
    take_amount(fields, head & SUM_WEIGHTED, &sum->amount);
    fields->overrun |=
        head >> SUM_BUCKET_SHIFT > LAST_BUCKET || sum->from < sum->born || sum->died < sum->from;
    return !fields->overrun;
}

uint8_t *mt_checkpoint_put_block(uint8_t *at, const struct mt_checkpoint_block *block,
                                 struct mt_checkpoint_block *last)
{
    uint64_t gap = block->id - last->id - 1;
    bool is_far = gap > UINT32_MAX, other_birth = block->born != last->born, reweighed = block->weight > 0;
    at = mt_put_number(at, (is_far ? BLOCK_FAR : gap << BLOCK_GAP_SHIFT) |
                               (other_birth ? BLOCK_OTHER_BIRTH : 0) | (reweighed ? BLOCK_REWEIGHED : 0));
    if (is_far)
        at = put_change(at, block->id, last->id);
    at = mt_put_number(mt_put_number(at, block->account), block->bytes);
    if (other_birth)
        at = put_change(at, block->born, last->born);
    if (reweighed)
        at = mt_put_number(mt_put_number(at, block->from - block->born), mt_real_from(block->weight));
    *last = *block;
    return at;
}

bool mt_checkpoint_take_block(struct mt_cursor *fields, struct mt_checkpoint_block *block)
{
    if (fields->at == fields->end)
        return false;
    uint64_t head = mt_take_number(fields);
    if (head & BLOCK_FAR)
        take_change(fields, &block->id);
    else
        block->id += (head >> BLOCK_GAP_SHIFT) + 1;
    block->account = mt_take_number(fields);
    block->bytes = mt_take_number(fields);
    if (head & BLOCK_OTHER_BIRTH)
        take_change(fields, &block->born);
    block->from = block->born + (head & BLOCK_REWEIGHED ? mt_take_number(fields) : 0);
    block->weight = head & BLOCK_REWEIGHED ? take_real(fields) : 0;
    fields->overrun |= block->from < block->born || block->bytes >> 56 || block->weight > 0x1p64;
    return !fields->overrun;
}

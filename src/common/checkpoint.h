/* checkpoint.h: the records of a checkpoint, for the condenser and the reader. docs/internals/format.md gives
 * their meaning. The bytes taken are untrusted. Nothing here allocates. */
#pragma once

#include "common/encoding.h"
#include "common/heap_unions.h"

enum { MT_CHECKPOINT_PACKET_BITS = 24, MT_CHECKPOINT_GENERATIONS = 1 << 24 };
enum { MT_TREND_POINTS = 256 };

/* The heaps whose size over time is kept. Format 1.0 has only the first two. */
enum mt_trend_heap {
    MT_TREND_MALLOC,
    MT_TREND_MMAP,
    MT_TREND_PYTHON,
    MT_TREND_RUBY,
    MT_TREND_ALL,
    MT_TREND_HEAPS
};

static inline uint64_t mt_trend_heap_number(unsigned trend)
{
    static const uint8_t numbers[] = {MT_HEAP_MALLOC, MT_HEAP_MMAP, MT_HEAP_PYTHON, MT_HEAP_RUBY,
                                      MT_HEAP_ALL};
    return numbers[trend];
}

/* MT_TREND_HEAPS for a heap that has no trend. */
static inline unsigned mt_trend_of_heap(uint64_t heap)
{
    unsigned trend = 0;
    while (trend < MT_TREND_HEAPS && mt_trend_heap_number(trend) != heap)
        trend++;
    return trend;
}

static inline uint32_t mt_checkpoint_generation(uint64_t word)
{
    return (uint32_t)(word >> MT_CHECKPOINT_PACKET_BITS);
}

static inline uint32_t mt_checkpoint_packet_count(uint64_t word)
{
    return word & ((1U << MT_CHECKPOINT_PACKET_BITS) - 1);
}

/* A real is a number that holds a double's bytes in reverse, which keeps round values short. */
static inline uint64_t mt_real_from(double value)
{
    uint64_t bits;
    value = value > 0 ? value : 0;
    memcpy(&bits, &value, sizeof bits);
    return __builtin_bswap64(bits);
}

/* A value that no run can yield overruns `fields`. */
double mt_real_value(uint64_t real, struct mt_cursor *fields);

/* Each of these structures is the numbers of one record. */

enum {
    MT_CHECKPOINT_PAUSED = 1,
    MT_CHECKPOINT_NO_BUCKETS = 2,
    MT_CHECKPOINT_NAMES_LOST = 4,
    MT_CHECKPOINT_MARKS_THINNED = 8,
    MT_CHECKPOINT_THREADS_GROUPED = 16, /* running ones too: by name, with `*` for each number in it */
    MT_CHECKPOINT_THREADS_AS_ONE = 32,  /* and there is only one group */
};

struct mt_checkpoint_head {
    uint64_t time_ns, allocations, flags, paused_ns;
};

struct mt_checkpoint_position {
    uint64_t writer, sequence, offset, time_ns, thread;
};

struct mt_checkpoint_rss {
    uint64_t time_ns, resident_bytes, file_bytes, tracer_bytes, heap_bytes[MT_TREND_ALL];
};

struct mt_checkpoint_moment {
    uint64_t time_ns;  /* of the last event before it */
    uint64_t quiet_ns; /* until the next event: it stands for any time in between */
    uint64_t allocations, is_mark;
    struct mt_checkpoint_rss rss;
};

struct mt_checkpoint_heap {
    uint64_t heap, peak_moment; /* 1 + index, or 0 */
    uint64_t real_bytes, real_peak_bytes, real_unseen_cpu_ns;
    uint64_t byte_interval, object_interval, largest_bytes;
};

/* Its record has another order: see mt_checkpoint_put_trend(). */
struct mt_checkpoint_trend {
    uint64_t time_ns, resident_bytes;
    uint64_t last_bytes[MT_TREND_HEAPS], most_bytes[MT_TREND_HEAPS];
};

struct mt_checkpoint_thread {
    uint64_t serial, tid, count; /* then a name, and 1 if the count is one too high */
};

struct mt_checkpoint_context {
    uint64_t thread, heap, scope, sampler_kind, interval;
};

enum mt_block_end { MT_END_NONE, MT_END_THINNED_OUT, MT_END_FREED, MT_END_TEMPORARY };

struct mt_checkpoint_awaited {
    uint64_t id, ending, shrunk_bytes, interval;
};

uint8_t *mt_put_numbers(uint8_t *at, const void *numbers, size_t bytes);
void mt_take_numbers(struct mt_cursor *fields, void *numbers, size_t bytes);
#define MT_TAKE_NUMBERS(fields, numbers) mt_take_numbers(fields, numbers, sizeof *(numbers))

/* These records have grown at their ends. What an older one lacks is worked out from the rest. */
void mt_checkpoint_take_moment(struct mt_cursor *fields, struct mt_checkpoint_moment *moment);
uint8_t *mt_checkpoint_put_trend(uint8_t *at, const struct mt_checkpoint_trend *point);
void mt_checkpoint_take_trend(struct mt_cursor *fields, struct mt_checkpoint_trend *point);

/* The records below hold a series of entries, each coded against the one before, or zeros. To take an entry,
 * pass that one in. Accounts and contexts count from 1, and moments from 0. */

struct mt_checkpoint_account {
    uint64_t context, node;
};

enum mt_sum_kind { MT_SUM_ALLOCATED, MT_SUM_CPU, MT_SUM_TEMPORARY, MT_SUM_HELD };

struct mt_checkpoint_amount {
    double bytes, blocks, seen_bytes, variance, samples;
};

struct mt_checkpoint_sum {
    enum mt_sum_kind kind;
    uint8_t bucket;
    uint64_t account, born, from, died;
    struct mt_checkpoint_amount amount;
};

struct mt_checkpoint_block {
    uint64_t id, account, bytes, born, from;
    double weight; /* 0 if it is still the one that the account's sampler gives */
};

uint8_t *mt_checkpoint_put_account(uint8_t *at, const struct mt_checkpoint_account *account,
                                   struct mt_checkpoint_account *last);
uint8_t *mt_checkpoint_put_sum(uint8_t *at, const struct mt_checkpoint_sum *sum,
                               struct mt_checkpoint_sum *last);
uint8_t *mt_checkpoint_put_block(uint8_t *at, const struct mt_checkpoint_block *block,
                                 struct mt_checkpoint_block *last);

/* These return false at the record's end, and for an entry that is malformed, which overruns `fields`. */
bool mt_checkpoint_take_account(struct mt_cursor *fields, struct mt_checkpoint_account *account);
bool mt_checkpoint_take_sum(struct mt_cursor *fields, struct mt_checkpoint_sum *sum);
bool mt_checkpoint_take_block(struct mt_cursor *fields, struct mt_checkpoint_block *block);

/* merged.h: the records that stand for merged processes, for the tracer and the reader.
 * docs/internals/format.md gives their meaning. */
#pragma once

#include "common/checkpoint.h"

enum { MT_MERGED_PACKET_BITS = 16, MT_MERGED_TIMES = 8, MT_MERGED_SLICES = 256 };

/* These take the value of the header's `merged`. */
static inline uint32_t mt_merged_round(uint64_t word)
{
    return (uint32_t)(word >> MT_MERGED_PACKET_BITS);
}

static inline uint32_t mt_merged_packet_count(uint64_t word)
{
    return word & ((1U << MT_MERGED_PACKET_BITS) - 1);
}

/* Each of these structures is the numbers of one record, or the first numbers of an entry. */

struct mt_merged_head {
    uint64_t marks_dropped, slice_bits, time_count;
    uint64_t
        times_ns[MT_MERGED_TIMES]; /* of marks, rising. They divide the run into periods, counted from 0 */
};

struct mt_merged_range {
    uint64_t first, count; /* of process numbers */
};

enum {
    MT_MERGED_NO_BUCKETS = 1,
    MT_MERGED_NAMES_LOST = 2,

    MT_MERGED_THREADED = 4
};

/* The records of a PROCESS packet follow, as one string. */
struct mt_merged_group {
    uint64_t id;
    uint64_t images, forked, replaced, killed, failed; /* all, and those that began or ended in each way */
    uint64_t start_ns, end_ns, paused_ns;
    uint64_t lost_allocations, lost_frees, fault;
    uint64_t flags;
    uint64_t blurred_times; /* bit n: a process had no moment at time n */
};

struct mt_merged_heap {
    uint64_t group, heap;
    uint64_t byte_interval, object_interval, largest_bytes, real_unseen_cpu_ns;
};

/* Its record has another order: see mt_merged_put_slice(). */
struct mt_merged_slice {
    uint64_t group, slice;
    uint64_t mean_bytes[MT_TREND_HEAPS], mean_resident_bytes;
    uint64_t ended_peak_bytes[MT_TREND_HEAPS]; /* the peaks of the processes that ended in it */
};

/* A checkpoint's sum follows, with a node for its account and periods for its moments. */
struct mt_merged_context {
    uint64_t group, thread_name, heap, scope;
};

/* The bucket of an MT_SUM_HELD says which blocks it has. */
enum mt_merged_holding { MT_HELD_UNTIL_FREED, MT_HELD_AT_END, MT_HELD_AT_PEAK, MT_HELD_AT_PEAK_OF_ALL };

uint8_t *mt_merged_put_slice(uint8_t *at, const struct mt_merged_slice *slice);

/* In an older record, `all` is the sum of the two heaps that it has. */
void mt_merged_take_slice(struct mt_cursor *fields, struct mt_merged_slice *slice);

/* The period that an event at this time lies in. */
static inline unsigned mt_merged_period(const struct mt_merged_head *head, uint64_t time_ns)
{
    unsigned period = 0;
    while (period < head->time_count && head->times_ns[period] < time_ns)
        period++;
    return period;
}

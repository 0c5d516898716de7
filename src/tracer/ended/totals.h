/* totals.h: the totals of all merged processes, in memory. Everything is identified by its contents, so equal
 * stacks of different processes become one, wherever their modules were loaded. */
#pragma once

#include "common/merged.h"
#include "tracer/condense/table.h"

enum { MT_MOST_DEFINITION_BYTES = 14 << 10, MT_MOST_MERGED_MARKS = 256 };

/* A module, site, name or group. Its id is MT_FIRST_NAME more than its row. */
struct mt_total_definition {
    struct mt_definition_key {
        uint32_t crc, attempt; /* the second tells apart those with equal checksums */
    } key;
    uint8_t *fields; /* after the id */
    uint32_t bytes;
    uint8_t kind; /* enum mt_record_kind */
    bool names_a_thread;
};

/* Its id is MT_FIRST_NODE - 1 more than its row. */
struct mt_total_node {
    uint32_t parent, site;
};

struct mt_total_sum {
    struct mt_total_key {
        struct mt_total_account {
            uint32_t group, thread_name, heap, scope, node;
        } account;
        uint8_t kind, bucket, born;
        uint8_t from : 4, died : 4;
    } key;
    struct mt_checkpoint_amount amount;
};

struct mt_total_slice {
    uint64_t group, slice;
    double means[MT_TREND_HEAPS + 1]; /* the last is of RSS */
    uint64_t ended_peak_bytes[MT_TREND_HEAPS];
};

struct mt_total_mark {
    uint64_t time_ns;
    uint8_t bytes, name[MT_MAX_NAME_BYTES];
};

struct mt_totals {
    struct mt_arena *arena;
    struct mt_merged_head head;
    struct mt_table ranges; /* struct mt_merged_range, in order */
    struct mt_table marks, definitions, nodes, slices, sums;
    struct mt_table groups, heaps; /* struct mt_merged_group, struct mt_merged_heap */
    unsigned thread_names;
    unsigned loaded_slice_bits;
};

/* The slices will reach at least this far. */
void mt_totals_init(struct mt_totals *totals, struct mt_arena *arena, uint64_t now_ns);

/* These find or add, and return an id; 0 if there is no room. */
uint32_t mt_totals_define(struct mt_totals *totals, enum mt_record_kind kind, const void *fields,
                          size_t bytes);
uint32_t mt_totals_node(struct mt_totals *totals, uint32_t parent, uint32_t site);

/* Names beyond the first few hundred become one, and that is noted in `*flags`. */
uint32_t mt_totals_thread_name(struct mt_totals *totals, const char *name, size_t limit, uint64_t *flags);

void mt_totals_count_thread_name(struct mt_totals *totals, uint32_t id);

struct mt_merged_group *mt_totals_group(struct mt_totals *totals, uint64_t id);
void mt_totals_add_heap(struct mt_totals *totals, const struct mt_merged_heap *part);
void mt_totals_add_sum(struct mt_totals *totals, struct mt_total_key key,
                       const struct mt_checkpoint_amount *part);

/* Adds what a process held from one time to another. */
void mt_totals_add_trend(struct mt_totals *totals, uint32_t group, const struct mt_checkpoint_trend *point,
                         uint64_t from_ns, uint64_t to_ns);
struct mt_total_slice *mt_totals_slice(struct mt_totals *totals, uint64_t group, uint64_t slice);

/* Takes the fields of a MARK record. */
void mt_totals_add_mark(struct mt_totals *totals, struct mt_cursor fields);

/* Lets the time of a mark end a period, if there is a period to spare and no merged process was alive then.
 */
void mt_totals_offer_time(struct mt_totals *totals, uint64_t time_ns);

void mt_totals_add_process(struct mt_totals *totals, uint64_t number);
bool mt_totals_has_process(const struct mt_totals *totals, uint64_t number);

static inline struct mt_total_definition *mt_totals_definition(const struct mt_totals *totals, uint64_t id)
{
    bool is_known = id > MT_FIRST_NAME && id - MT_FIRST_NAME <= totals->definitions.count;
    return mt_table_row(&totals->definitions, is_known ? (uint32_t)(id - MT_FIRST_NAME) : 0);
}

/* replay.h: runs one process's events into a ledger. It can go on after its trace has been refreshed.
 * replay.c follows time, threads and samples; blocks.c the blocks; context.c chooses their accounts;
 * condensed.c loads a checkpoint, merged.c a group of merged processes, and unions.c completes a union. */
#pragma once

#include "profile/cohorts.h"
#include "replay/block_table.h"
#include "replay/heaps.h"
#include "replay/ledger.h"
#include "replay/scan_results.h"
#include "replay/timeline.h"
#include "stacks/pruner.h"
#include "trace/event_reader.h"
#include "trace/trace.h"

/* A point in a replay: it is passed once the time is later, or that many allocations have been made. */
struct mt_instant {
    uint64_t time_ns, allocations;
};

#define MT_INSTANT_START ((struct mt_instant){UINT64_MAX, 0})
#define MT_INSTANT_NEVER ((struct mt_instant){UINT64_MAX, UINT64_MAX})

struct mt_plan {
    struct mt_instant at, since, until;
    const struct mt_map *threads;      /* the serial numbers wanted; NULL for all */
    struct mt_stack_resolver *filter;  /* NULL unless stacks are selected by their frames */
    struct mt_stack_resolver *trimmed; /* NULL unless stacks are trimmed, which makes many equal */
    struct mt_pruner *pruner;          /* NULL unless they are pruned, with the same effect */
    struct mt_heaps *heaps;
    const char *heap;       /* the timeline's */
    const char *union_name; /* a union to sum, which is `heap` if that is one; or NULL */
    bool all_heaps, histograms;
    const GArray *moments; /* or NULL */
    GArray *timeline;
    bool gone_at_end;                                   /* the run outlasts this process */
    void (*on_read)(uint64_t raw_bytes, void *context); /* or NULL */
    void *read_context;
};

struct mt_replay_thread {
    uint64_t serial, tid;
    char name[32]; /* the kernel allows 15 bytes */
};

/* The event stream's current context, and what follows from it for this replay. */
struct mt_replay_context {
    struct mt_event_context recorded;
    bool known;
    bool wanted; /* the query asks for this thread and heap */
    uint32_t heap_index, sampling;
    uint32_t group; /* stands for the heap and scope */
};

/* A sample of RSS, and the state of the plan's heap when it was taken. */
struct mt_rss_reading {
    struct mt_rss rss;
    double heap_bytes;
    uint64_t peak_allocation;
};

/* Weights by size. One is needed at each allocation and free of a sampled block, and sizes repeat. */
struct mt_weight_cache {
    struct mt_cached_weight {
        uint64_t bytes;
        uint32_t sampling; /* 0 if the entry is unused */
        double weight;
    } * entries;
    uint32_t mask, misses; /* there are mask + 1 entries */
};

/* For the sampled heaps: see sampled.c. */
struct mt_sampled {
    double selected_estimated_bytes, drawn_cut_bytes; /* of the timeline's curve */
    double cuts[MT_MAX_MOMENTS];                      /* the ceiling's, at the plan's moments that are past */
    unsigned cut_count;
    bool has_eased;                 /* a change in one heap has lowered the cut, and so raised the others */
    double most_data_bytes;         /* as of the last RSS sample; 0 if unknown */
    double interval, late_interval; /* in bytes: the present one, and the widest since `late_ns` */
    uint64_t late_ns;
};

enum mt_replay_stop { MT_STOP_NONE, MT_STOP_BROKEN, MT_STOP_TOO_LARGE, MT_STOP_NO_CHECKPOINT };

struct mt_replay {
    struct mt_plan plan;
    struct mt_trace *trace;
    const struct mt_image *image;
    struct mt_event_reader events;
    enum mt_replay_stop stop_reason;
    bool undefined; /* an event used an id that nothing defines */

    uint64_t now_ns, allocations;
    uint64_t next_instant; /* the count of allocations at which an instant passes */
    bool in_window, past_at;
    uint64_t at_ns;  /* once it is past */
    unsigned moment; /* the first that is not past */
    guint next_mark;

    struct mt_block_table live;
    struct mt_ledger ledger;
    uint32_t heap_index; /* of the plan's heap */
    struct mt_replay_context context;
    struct mt_map heap_indexes, groups, sampling_indexes, thread_indexes;
    struct mt_pair_map accounts;        /* node and group to 1 + account */
    struct mt_pair_map shared_accounts; /* shortened stack, group and entry point to 1 + account */
    struct mt_pair_map pruned_numbers;  /* a pruned stack's two nodes to its number */
    GArray *pruned;                     /* struct mt_pruned_stack by account; NULL without a pruner */
    uint32_t times_shared;
    GArray *samplings; /* struct mt_sampling; 0 is exact */
    GArray *threads;   /* struct mt_replay_thread */
    struct mt_weight_cache weights;
    struct mt_cohorts cohorts;
    struct mt_curve curve;
    struct mt_sampled sampled;
    uint64_t peak_step; /* of the curve, if the plan's heap peaked in this tick; else 0 */

    struct mt_scan_results scan_results;
    struct mt_rss rss; /* the last up to the plan's `at` */
    struct mt_rss_reading last_reading, peak_reading;
    bool paused;
    uint64_t paused_ns;

    uint64_t condensed_ns;   /* what came before this was read from a checkpoint */
    uint32_t merged_threads; /* how many more there were than `threads` has */
    bool lost_tids;
    uint64_t loader_bytes; /* while a checkpoint is read */
};

void mt_replay_init(struct mt_replay *replay, const struct mt_plan *plan, struct mt_trace *trace,
                    const struct mt_image *image);
void mt_replay_clear(struct mt_replay *replay);

/* A damaged or hostile trace may not make a replay take more. */
uint64_t mt_replay_memory_budget(const struct mt_trace *trace);

/* Goes on to the end of the trace's current reading, or until `stop_reason` is set. */
void mt_replay_advance(struct mt_replay *replay);

/* Completes the timeline and the cohorts. The ledger can be read without this, and nothing can follow it. */
void mt_replay_finish(struct mt_replay *replay);

/* Whether the process had ended, and so held nothing, by the time asked about. */
static inline bool mt_replay_is_gone(const struct mt_replay *replay)
{
    uint64_t at_ns = replay->plan.at.time_ns;
    return replay->plan.gone_at_end && at_ns != UINT64_MAX && at_ns > replay->image->end_ns;
}

/* Of the samples on either side of the peak, the one at which the heap held more. */
struct mt_rss mt_replay_peak_rss(const struct mt_replay *replay);

/* Fills in what the built-in heaps hold now. */
void mt_replay_split_rss(const struct mt_replay *replay, struct mt_rss *rss);

/* Whether a group's totals can be divided at exactly this instant. */
bool mt_replay_group_knows(const struct mt_group *group, struct mt_instant instant);

/* NULL unless the block is live. */
const struct mt_block *mt_replay_find_block(const struct mt_replay *replay, uint64_t id);

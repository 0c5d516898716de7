#include "tracer/sample/thinning.h"

#include "common/weight.h"
#include "tracer/events/events.h"
#include "tracer/live/live.h"
#include "tracer/sample/random.h"

enum { LEVELS = 48 };

struct sweep {
    struct mt_writer *writer;
    unsigned level;
    uint64_t random;
    /* The samples by the size of what they stand for: their own, or their interval if that is more. */
    struct {
        double count, bytes;
    } classes[LEVELS];
};

static bool is_sample(uintptr_t key)
{
    return key >> MT_LIVE_POOL_SHIFT != MT_LIVE_POSTPONED;
}

static bool classify(uintptr_t key, const struct mt_live_block *block, void *context)
{
    struct sweep *sweep = context;
    uint64_t bytes = MT_MAX(block->size + 1, mt_level_interval(block->level));
    unsigned class = MT_MIN(63 - __builtin_clzll(bytes), LEVELS - 1);
    if (is_sample(key)) {
        sweep->classes[class].count++;
        sweep->classes[class].bytes += (double)bytes;
    }
    return true;
}

static double survivors_at(const struct sweep *sweep, unsigned level)
{
    double count = 0;
    for (unsigned class = 0; class < LEVELS; class ++)
        count += class >= level ? sweep->classes[class].count
                                : sweep->classes[class].bytes / (double)mt_level_interval(level);
    return count;
}

static bool thin(uintptr_t key, const struct mt_live_block *block, void *context)
{
    struct sweep *sweep = context;
    if (!is_sample(key) || block->level >= sweep->level)
        return true;
    /* Stopping early is unbiased too: each block has its own weight. */
    if (!mt_events_ready(sweep->writer))
        return false;
    uint64_t interval = mt_level_interval(sweep->level);
    bool keep =
        mt_random_uniform(&sweep->random) * mt_sample_chance(block->size, mt_level_interval(block->level)) <=
        mt_sample_chance(block->size, interval);
    if (!mt_hashed_revise(key, block, keep ? (uint8_t)sweep->level : 0) || block->id < mt_tracer.first_id)
        return true;
    if (keep)
        MT_EVENT(sweep->writer, MT_RECORD_THIN_KEEP, block->id, interval);
    else
        MT_EVENT(sweep->writer, MT_RECORD_THIN_OUT, block->id);
    return true;
}

unsigned mt_thinning_run(struct mt_writer *writer, size_t wanted)
{
    struct sweep sweep = {.writer = writer, .level = 1, .random = mt_random_new_state()};
    mt_hashed_visit(classify, &sweep);
    while (sweep.level < LEVELS - 1 && survivors_at(&sweep, sweep.level) > (double)wanted)
        sweep.level++;
    mt_hashed_visit(thin, &sweep);
    return sweep.level;
}

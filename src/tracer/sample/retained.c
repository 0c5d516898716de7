#include "tracer/sample/retained.h"

#include "arch/cpu.h"
#include "common/page_size.h"
#include "common/weight.h"
#include "tracer/events/rss.h"
#include "tracer/live/live.h"
#include "tracer/sample/thinning.h"

enum { ROUGH_SAMPLES = 10 };

struct sums {
    double seen_bytes, estimated_bytes, variance;
    double touched_bytes; /* a page at most of each block, since the rest may never have been used */
};

static bool add_block(uintptr_t key, const struct mt_live_block *block, void *context)
{
    const struct mt_config *config = &mt_tracer.config;
    struct sums *sums = context;
    if (key >> MT_LIVE_POOL_SHIFT || block->id < mt_tracer.first_id)
        return true;
    uint8_t level = block->level >= MT_LIVE_MAYBE_EMPTY_ARRAY ? 0 : block->level;
    bool is_fixed = config->mode == MT_MODE_BYTES || config->mode == MT_MODE_OBJECT;
    double weight = mt_sample_weight(config->mode == MT_MODE_OBJECT ? MT_SAMPLER_OBJECT : MT_SAMPLER_BYTES,
                                     is_fixed ? config->interval : mt_level_interval(level), block->size);
    double bytes = (double)block->size;
    sums->seen_bytes += bytes;
    sums->estimated_bytes += bytes * (weight - 1);
    sums->variance += bytes * bytes * weight * (weight - 1);
    sums->touched_bytes += (double)MT_MIN(block->size, mt_page_bytes()) * weight;
    return true;
}

/* Where many samples agree, the memory is there even if it is not resident. */
static double excess_bytes(const struct sums *sums)
{
    struct mt_rss_room room;
    if (sums->estimated_bytes * sums->estimated_bytes >= ROUGH_SAMPLES * sums->variance ||
        mt_tracer.config.mode == MT_MODE_OBJECT || !mt_rss_read_room(&room))
        return 0;
    double excess = MT_MAX(sums->touched_bytes - (double)room.resident_bytes,
                           sums->estimated_bytes - (double)room.mapped_bytes);
    return MT_MIN(MT_MAX(excess, 0), sums->estimated_bytes);
}

static MT_NOINLINE size_t sum_blocks(void)
{
    struct sums sums = {0};
    mt_live_visit(add_block, &sums);
    return (size_t)(sums.seen_bytes + sums.estimated_bytes - excess_bytes(&sums));
}

size_t mt_retained_bytes(void)
{
    unsigned float_state = mt_arch_float_begin();
    size_t bytes = sum_blocks();
    mt_arch_float_end(float_state);
    return bytes;
}

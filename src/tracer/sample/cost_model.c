#include "tracer/sample/cost_model.h"

#include "arch/compiler.h"

#define MEMORY_NS 1e9

/* A sample's cost follows the interval, as the caches cool, so it is forgotten sooner than the calls are. */
#define WEIGHT_OF_NEW_COST 0.25

unsigned mt_cost_model_class_of(uint64_t size)
{
    return (unsigned)MT_MIN(63 - __builtin_clzll(size | 1), MT_COST_MODEL_LEVELS - 1);
}

uint64_t mt_cost_model_calls_per_sample(unsigned size_class, unsigned level)
{
    return UINT64_C(1) << (level - MT_MIN(size_class, level));
}

void mt_cost_model_add(struct mt_cost_model *recent, const struct mt_cost_model *window)
{
    double kept = MEMORY_NS / (MEMORY_NS + window->run_ns);
    for (unsigned size_class = 0; size_class < MT_COST_MODEL_LEVELS; size_class++)
        recent->calls[size_class] = (recent->calls[size_class] + window->calls[size_class]) * kept;
    recent->run_ns = (recent->run_ns + window->run_ns) * kept;
    if (window->sample_ns > 0)
        recent->sample_ns +=
            (window->sample_ns - recent->sample_ns) * (recent->sample_ns ? WEIGHT_OF_NEW_COST : 1);
}

void mt_cost_model_shorten(struct mt_cost_model *recent, double run_ns)
{
    if (recent->run_ns <= run_ns)
        return;
    for (unsigned size_class = 0; size_class < MT_COST_MODEL_LEVELS; size_class++)
        recent->calls[size_class] *= run_ns / recent->run_ns;
    recent->run_ns = run_ns;
}

unsigned mt_cost_model_level_for(const struct mt_cost_model *recent, double share)
{
    double certain = 0, by_chance = 0; /* samples of the classes from `level` up, and of those below */
    for (unsigned size_class = 0; size_class < MT_COST_MODEL_LEVELS; size_class++)
        certain += recent->calls[size_class];
    unsigned level = 0;
    for (; level < MT_COST_MODEL_LEVELS - 1 &&
           (certain + by_chance) * recent->sample_ns > recent->run_ns * share;
         level++) {
        certain -= recent->calls[level];
        by_chance = (by_chance + recent->calls[level]) / 2;
    }
    return level;
}

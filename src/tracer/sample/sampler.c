#include "tracer/sample/sampler.h"

#include "arch/cpu.h"
#include "tracer/sample/random.h"
#include "tracer/state/after_fork.h"

static uint64_t process_seed;
static _Atomic uint64_t states_given;

/* auto_mode.c has its own say. */
static void apply_mode(const struct mt_config *config)
{
    if (config->mode == MT_MODE_CUSTOM)
        mt_tracer.sampling = MT_NOT_SAMPLED;
    else if (config->mode == MT_MODE_BYTES)
        mt_tracer.sampling = mt_sampling_of(MT_SAMPLER_BYTES, config->interval);
    else if (config->interval > 1)
        mt_tracer.sampling = mt_sampling_of(MT_SAMPLER_OBJECT, config->interval);
}

/* A child's draws must differ from its parent's. */
static void reset_after_fork(void)
{
    const struct mt_config *config = &mt_tracer.config;
    uint64_t seed = config->seeded ? config->seed : mt_tracer.run.run_id;
    process_seed = mt_random_mix(mt_random_mix(seed) + mt_tracer.number);
    states_given = 0;
    mt_thread.random = mt_thread.gap = mt_thread.interval = mt_thread.calls_left = mt_thread.last_id = 0;
    apply_mode(config);
}
MT_RESET_AFTER_FORK(MT_FORK_JOINED, reset_after_fork);

uint64_t mt_sampler_random_state(void)
{
    return mt_random_mix(process_seed + ++states_given * MT_GOLDEN);
}

static MT_NOINLINE uint64_t draw_unguarded(enum mt_sampler_kind kind, uint64_t interval)
{
    double exponential = -mt_random_log(mt_random_uniform(&mt_thread.random));
    /* Geometric gaps give each call the same chance, whatever the program's rhythm. */
    return kind == MT_SAMPLER_OBJECT ? 1 + (uint64_t)(exponential / -mt_random_log(1 - 1 / (double)interval))
                                     : (uint64_t)(exponential * (double)interval);
}

/* The bytes or calls up to the next sample. */
static uint64_t draw(enum mt_sampler_kind kind, uint64_t interval)
{
    if (!mt_thread.random)
        mt_thread.random = mt_sampler_random_state();
    unsigned float_state = mt_arch_float_begin();
    uint64_t gap = draw_unguarded(kind, interval);
    mt_arch_float_end(float_state);
    return gap;
}

static void draw_gap(uint64_t interval)
{
    mt_thread.interval = interval;
    mt_thread.gap = interval ? draw(MT_SAMPLER_BYTES, interval) : 0;
}

static bool takes_call(uint64_t interval)
{
    if (!mt_thread.calls_left)
        mt_thread.calls_left = draw(MT_SAMPLER_OBJECT, interval);
    return --mt_thread.calls_left == 0;
}

mt_sampling mt_sampler_decide_slow(uint64_t size)
{
    mt_sampling setting = atomic_load_explicit(&mt_tracer.sampling, memory_order_relaxed);
    mt_thread.last_id = 0;
    if (setting == MT_NOT_SAMPLED) {
        mt_thread.gap = UINT64_MAX;
        return MT_NOT_SAMPLED;
    }
    if ((setting & 3) == MT_SAMPLER_OBJECT)
        return takes_call(setting >> 2) ? setting : MT_NOT_SAMPLED;
    if (!mt_thread.interval) { /* the thread's first gap, or its first since every call was recorded */
        draw_gap(setting >> 2);
        if (mt_sampler_skips(size))
            return MT_NOT_SAMPLED;
    }
    uint64_t interval = mt_thread.interval;
    draw_gap(setting >> 2);
    return interval ? mt_sampling_of(MT_SAMPLER_BYTES, interval) : 0;
}

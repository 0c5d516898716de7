#include "tracer/governor.h"

#include "tracer/aside.h"
#include "tracer/events.h"
#include "tracer/sparse.h"
#include "tracer/thinning.h"

enum {
    EXACT_ALLOCATIONS = 100000,
    MOST_LIVE_SAMPLES = 102000, /* besides the small ones among those first allocations */
    RUN_TIME_PER_COST = 167,    /* the rest of the 1% goes to frees, the fast paths and a colder cache */
    FINEST_LEVEL = 4,           /* below this, every call is recorded */
    COARSEST_LEVEL = 25,
    TIMED_WHEN_EXACT = 16,   /* one in so many */
    LONGEST_COST_NS = 20000, /* beyond this, the thread was probably not running */
    SAMPLES_PER_REVIEW = 64,
    QUIET_REVIEW_NS = 100000000,
    BURST_NS = 1000000000, /* the most quiet time that can be saved up to pay for a burst */
};

static _Atomic uint64_t total_samples, window_samples, window_bytes, window_cost_ns, window_start_ns;
static _Atomic bool reviewing;

/* Guarded by `reviewing`. */
static unsigned level, floor_level;
static double credit_ns; /* cost that has been earned and not spent */

static void set_level(unsigned new_level)
{
    level = new_level < FINEST_LEVEL ? 0 : new_level;
    mt_sampler_setting = level ? mt_sampling_of(MT_SAMPLER_BYTES, mt_level_interval(level)) : 0;
}

void mt_governor_restart(void)
{
    total_samples = window_samples = window_bytes = window_cost_ns = 0;
    window_start_ns = mt_tracer_now_ns();
    mt_dense_admit(true);
    reviewing = false;
    credit_ns = 0;
    floor_level = 0;
    set_level(0);
}

uint64_t mt_governor_begin(const struct mt_writer *writer, mt_sampling sampling)
{
    return sampling || writer->tally.samples == TIMED_WHEN_EXACT - 1 ? mt_tracer_now_ns() : 0;
}

static unsigned log2_above(double value)
{
    return value > 1 && value < 0x1p62 ? 64 - (unsigned)__builtin_clzll((uint64_t)value) : value > 1 ? 63 : 0;
}

static unsigned affordable_level(uint64_t now_ns)
{
    uint64_t start_ns = atomic_exchange(&window_start_ns, now_ns);
    double earned = now_ns > start_ns ? (double)(now_ns - start_ns) / RUN_TIME_PER_COST : 1;
    double spent = (double)atomic_exchange(&window_cost_ns, 0) + 1;
    double mean_bytes =
        (double)atomic_exchange(&window_bytes, 0) / ((double)atomic_exchange(&window_samples, 0) + 1);
    credit_ns = MT_MIN(credit_ns + earned - spent, (double)BURST_NS / RUN_TIME_PER_COST);
    if (credit_ns < 0) {
        credit_ns = 0;
        /* While blocks are larger than the interval, it is their size that sets the rate. */
        return MT_MAX(level + 1,
                      log2_above((level ? (double)mt_level_interval(level) : mean_bytes) * spent / earned));
    }
    /* Each level down doubles the cost, and should still leave a margin. */
    unsigned slack = log2_above(earned / spent / 2.2);
    return level - MT_MIN(level, MT_MIN(slack, 4));
}

static void review(uint64_t now_ns)
{
    unsigned wanted = affordable_level(now_ns);
    if (floor_level && mt_sparse_count() < MOST_LIVE_SAMPLES / 8)
        floor_level--;
    set_level(MT_MAX(MT_MIN(wanted, COARSEST_LEVEL), floor_level));
}

static void thin(struct mt_writer *writer)
{
    floor_level = mt_thinning_run(writer, MOST_LIVE_SAMPLES / 2);
    floor_level = MT_MAX(floor_level, FINEST_LEVEL);
    set_level(MT_MAX(level, floor_level));
}

struct visit {
    struct mt_writer *writer;
    uint64_t now_ns;
};

/* Aside, so that no longjmp or fork can leave `reviewing` set. */
static void visit_aside(void *argument)
{
    struct visit *visit = argument;
    if (visit->writer->events.orphaned || atomic_exchange(&reviewing, true))
        return;
    review(visit->now_ns);
    if (mt_sparse_count() > MOST_LIVE_SAMPLES)
        thin(visit->writer);
    /* Even if no sample ever follows, the trace must say that its figures are estimates from here on. */
    if (mt_events_ready(visit->writer))
        mt_events_set_context(visit->writer, mt_sampler_setting, visit->writer->said.heap);
    reviewing = false;
}

void mt_governor_end(struct mt_writer *writer, uint64_t size, mt_sampling sampling, uint64_t begun_ns)
{
    struct mt_tally *tally = &writer->tally;
    tally->samples++;
    tally->bytes += size + 1;
    if (!begun_ns)
        return;
    uint64_t now_ns = mt_tracer_now_ns();
    struct mt_tally taken = *tally;
    *tally = (struct mt_tally){0};
    if (total_samples < EXACT_ALLOCATIONS) {
        if ((total_samples += taken.samples) >= EXACT_ALLOCATIONS)
            mt_dense_admit(false);
        /* The first allocations are a gift: they neither cost credit nor earn it. */
        window_start_ns = now_ns;
        return;
    }
    window_bytes += taken.bytes;
    window_cost_ns += MT_MIN(now_ns - begun_ns, LONGEST_COST_NS) * (sampling ? 1 : taken.samples);
    uint64_t samples = atomic_fetch_add(&window_samples, taken.samples) + taken.samples;
    if (samples >= SAMPLES_PER_REVIEW || now_ns >= window_start_ns + QUIET_REVIEW_NS)
        mt_aside_run(visit_aside, &(struct visit){writer, now_ns});
}

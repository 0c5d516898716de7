#include "tracer/sample/auto_mode.h"

#include "common/clock.h"
#include "common/syscall.h"
#include "tracer/events/events.h"
#include "tracer/live/hashed.h"
#include "tracer/os/private_stack.h"
#include "tracer/sample/cost_model.h"
#include "tracer/sample/family.h"
#include "tracer/sample/thinning.h"
#include "tracer/state/after_fork.h"

#include <sys/resource.h>

/* Of the run time, for recording allocations. Their frees, the fast paths and a colder cache add to it. */
#define SHARE 0.005

enum {
    MOST_LIVE_SAMPLES = 102000, /* besides those first allocations that are in the dense table */
    FINEST_LEVEL = 4,           /* below this, every call is recorded */
    TIMED_WHEN_EXACT = 16,      /* one in so many */
    LONGEST_COST_NS = 20000,    /* beyond this, the thread was probably not running */
    LONGEST_REVIEW_NS = 200000, /* likewise; it takes longer with more threads */
    SAMPLES_PER_REVIEW = 64,
    QUIET_REVIEW_NS = 100000000,
    LONGEST_TICK_NS = 10000000, /* of the coarse clock */
    CALM_LEVELS = 2,            /* a window that needs an interval so much finer is calm */
    CALM_NS = 300000000,        /* after so much calm, the time before it is forgotten */
    INHERITED_NS = 20000000,    /* what the pace of other processes counts for in a child */
};

static _Atomic uint64_t window_calls[MT_COST_MODEL_LEVELS], window_samples, window_cost_ns, window_start_ns;
static _Atomic uint64_t next_visit_ns; /* by the coarse clock */
static _Atomic bool reviewing;

/* Guarded by `reviewing`. */
static unsigned level, floor_level;
static struct mt_cost_model recent, calm;
static double calm_ns;
static struct usage {
    uint64_t cpu_ns, sleeps;
} last_usage;

/* set_level() resets it. */
MT_KEPT_AFTER_FORK(level);

/* Used only once there is a pace, which a child takes over. */
MT_KEPT_AFTER_FORK(recent);

static void set_level(unsigned new_level)
{
    level = new_level < FINEST_LEVEL ? 0 : new_level;
    mt_tracer.sampling = level ? mt_sampling_of(MT_SAMPLER_BYTES, mt_level_interval(level)) : 0;
}

static void choose_level(void)
{
    unsigned wanted = mt_cost_model_level_for(&recent, SHARE);
    /* The levels between save next to nothing. */
    set_level(MT_MAX(wanted && wanted < FINEST_LEVEL ? FINEST_LEVEL : wanted, floor_level));
}

/* A child goes on from the last child's pace, or else from its parent's. Children that are too brief to
 * review leave none, so a pace that nobody has confirmed for long is dropped. */
static void inherit_pace(uint64_t now_ns, uint64_t parents_review_ns)
{
    uint64_t left_ns = mt_family_take_pace(&recent), measured_ns = left_ns ? left_ns : parents_review_ns;
    mt_cost_model_shorten(&recent, INHERITED_NS);
    if (now_ns > measured_ns + CALM_NS)
        recent = (struct mt_cost_model){.sample_ns = recent.sample_ns};
    choose_level();
}

static void reset_after_fork(void)
{
    if (mt_tracer.config.mode != MT_MODE_AUTO)
        return;
    window_samples = window_cost_ns = next_visit_ns = 0;
    for (unsigned size_class = 0; size_class < MT_COST_MODEL_LEVELS; size_class++)
        window_calls[size_class] = 0;
    uint64_t parents_review_ns = atomic_exchange(&window_start_ns, mt_tracer_now_ns());
    reviewing = false;
    calm = (struct mt_cost_model){0};
    calm_ns = 0;
    last_usage = (struct usage){0};
    floor_level = 0;
    if (!mt_tracer.is_forked)
        mt_family_start();
    bool is_exact = mt_family_has_allowance();
    mt_by_address_admit(is_exact);
    if (is_exact)
        set_level(0);
    else
        inherit_pace(window_start_ns, parents_review_ns);
}
MT_RESET_AFTER_FORK(MT_FORK_JOINED, reset_after_fork);

uint64_t mt_auto_mode_begin(const struct mt_writer *writer, mt_sampling sampling)
{
    return sampling || writer->untimed_samples == TIMED_WHEN_EXACT - 1 ? mt_tracer_now_ns() : 0;
}

/* Waiting for a processor is no part of the run time. It can be told from sleep only if no thread has slept.
 */
static uint64_t run_time_in(uint64_t elapsed_ns)
{
    struct rusage self = {0};
    if (MT_SYSCALL(SYS_getrusage, RUSAGE_SELF, &self) < 0)
        return elapsed_ns;
    long cpu_us = (self.ru_utime.tv_sec + self.ru_stime.tv_sec) * 1000000 + self.ru_utime.tv_usec +
                  self.ru_stime.tv_usec;
    struct usage before = last_usage;
    last_usage = (struct usage){(uint64_t)cpu_us * 1000, (uint64_t)self.ru_nvcsw};
    return last_usage.sleeps == before.sleeps ? MT_MIN(elapsed_ns, last_usage.cpu_ns - before.cpu_ns)
                                              : elapsed_ns;
}

/* A fading memory alone would take a second for each level or two. */
static void forget_busy_past(struct mt_cost_model window)
{
    window.sample_ns = recent.sample_ns;
    if (mt_cost_model_level_for(&window, SHARE) + CALM_LEVELS > level) {
        calm = (struct mt_cost_model){0};
        return;
    }
    /* Memory fades, so the calm's length is kept apart. */
    calm_ns = (calm.run_ns > 0 ? calm_ns : 0) + window.run_ns;
    mt_cost_model_add(&calm, &window);
    if (calm_ns >= CALM_NS) {
        recent = calm;
        calm = (struct mt_cost_model){0};
    }
}

static void review(uint64_t now_ns)
{
    uint64_t start_ns = atomic_exchange(&window_start_ns, now_ns),
             samples = atomic_exchange(&window_samples, 0), cost_ns = atomic_exchange(&window_cost_ns, 0);
    struct mt_cost_model window = {.run_ns = (double)run_time_in(now_ns - MT_MIN(start_ns, now_ns)),
                                   .sample_ns = samples ? (double)cost_ns / (double)samples : 0};
    for (unsigned size_class = 0; size_class < MT_COST_MODEL_LEVELS; size_class++)
        window.calls[size_class] = (double)atomic_exchange(&window_calls[size_class], 0);
    mt_cost_model_add(&recent, &window);
    forget_busy_past(window);
    if (floor_level && mt_hashed_count() < MOST_LIVE_SAMPLES / 8)
        floor_level--;
    choose_level();
    if (mt_tracer.is_forked)
        mt_family_leave_pace(&recent, now_ns);
    window_cost_ns += MT_MIN(mt_tracer_now_ns() - now_ns, LONGEST_REVIEW_NS);
}

static void thin(struct mt_writer *writer)
{
    floor_level = mt_thinning_run(writer, MOST_LIVE_SAMPLES / 2);
    floor_level = MT_MAX(floor_level, FINEST_LEVEL);
    set_level(MT_MAX(level, floor_level));
}

static bool is_review_due(uint64_t now_ns)
{
    return window_samples >= SAMPLES_PER_REVIEW || now_ns >= window_start_ns + QUIET_REVIEW_NS;
}

/* On the private stack, so that no longjmp or fork can leave `reviewing` set. */
static void visit_on_private_stack(void *argument)
{
    struct mt_writer *writer = argument;
    if (writer->events.orphaned || atomic_exchange(&reviewing, true))
        return;
    mt_by_address_admit(false);
    next_visit_ns = mt_clock_ns(CLOCK_MONOTONIC_COARSE) + QUIET_REVIEW_NS + LONGEST_TICK_NS;
    uint64_t now_ns = mt_tracer_now_ns();
    if (is_review_due(now_ns)) /* unless another thread has just been here */
        review(now_ns);
    if (mt_hashed_count() > MOST_LIVE_SAMPLES)
        thin(writer);
    /* Even if no sample ever follows, the trace must say that its figures are estimates from here on. */
    if (mt_events_ready(writer))
        mt_events_set_context(writer, mt_tracer.sampling, writer->written.heap);
    reviewing = false;
}

static MT_NOINLINE void visit_without_sample(void)
{
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (!writer)
        return;
    mt_private_stack_run(visit_on_private_stack, writer);
    mt_writer_leave(writer);
}

void mt_auto_mode_keep_pace(uint64_t coarse_ns)
{
    /* Relaxed: a visit too many or a late one does no harm. */
    if (MT_UNLIKELY(coarse_ns >= atomic_load_explicit(&next_visit_ns, memory_order_relaxed)) && !reviewing)
        visit_without_sample();
}

void mt_auto_mode_end(struct mt_writer *writer, uint64_t size, unsigned sample_level, uint64_t begun_ns)
{
    uint64_t samples = ++writer->untimed_samples;
    if (!begun_ns)
        return;
    writer->untimed_samples = 0;
    uint64_t now_ns = mt_tracer_now_ns(), stands_for = sample_level ? 1 : samples;
    unsigned size_class = mt_cost_model_class_of(size);
    window_calls[size_class] += stands_for * mt_cost_model_calls_per_sample(size_class, sample_level);
    window_cost_ns += stands_for * MT_MIN(now_ns - begun_ns, LONGEST_COST_NS);
    window_samples += samples;
    if (mt_family_has_allowance())
        mt_family_spend(samples);
    else if (is_review_due(now_ns))
        mt_private_stack_run(visit_on_private_stack, writer);
}

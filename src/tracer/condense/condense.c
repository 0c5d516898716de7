/* condense.c: when a round begins, and how fast it goes.
 * The spare room is what is allowed, less what never goes and less two checkpoints. A round begins when
 * history fills 5/8 of it, and takes that down to 5/16. It is paced to end before history has grown by 1/8,
 * and the last 1/4 is for the checkpoint to grow in. */
#include "tracer/condense/condense.h"

#include "common/clock.h"
#include "tracer/condense/round.h"
#include "tracer/output/file_growth.h"
#include "tracer/output/file_space.h"
#include "tracer/output/stream.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum {
    WORK_AT_ONCE = 64 << 10,
    LEAST_HISTORY_BYTES = 64 << 10,
    DUE_EIGHTHS = 5,
    OVERDUE_EIGHTHS = 6,
    NEARLY_FULL_EIGHTHS = 7,
    STALLS_WHEN_NEARLY_FULL = 3,
    SLICE_NS = 10000000,
    MOST_WORK_NS = 50000000,
    MOST_STALL_NS = 1000000000,
    STALL_PER_SLEEPER_NS = 5000000,
    NAP_NS = 500000,
    MOST_NAPS_AT_ONCE = 200,
    FIRST_PAUSE_NS = 50000000,
    MOST_FAILURES = 10,
};

static _Atomic bool is_locked, is_under_way;
static _Atomic unsigned suspensions, sleepers;
static _Atomic uint64_t resume_at_ns, slices = 1, stuck_at_slice;

/* In bytes written: how far the work so far entitles the writers to go, and by how much they may
 * overshoot that before they are held back. */
static _Atomic uint64_t earned, leeway;

/* Under the lock */
static struct mt_round *current;
static struct mt_round_carry_over carry_over;
static uint64_t written_at_start, headroom;
static unsigned failures;

/* Each round sets these, or they only count. */
MT_KEPT_AFTER_FORK(slices, stuck_at_slice, earned, leeway, written_at_start, headroom);

/* Never so little that rounds would do little but copy the checkpoint. */
static uint64_t spare_bytes(const struct mt_file_space_usage *usage)
{
    uint64_t checkpoint = usage->held[MT_LIFETIME_CHECKPOINT];
    uint64_t room = usage->allowed + usage->reusable + usage->held[MT_LIFETIME_HISTORY];
    uint64_t spare = room - MT_MIN(room, usage->claimed + checkpoint);
    return MT_MAX(spare, MT_MAX(checkpoint / 2, usage->allowed / 8));
}

static bool history_fills(unsigned eighths)
{
    struct mt_file_space_usage usage = mt_file_space_usage();
    return usage.held[MT_LIFETIME_HISTORY] >= MT_MAX(spare_bytes(&usage) / 8 * eighths, LEAST_HISTORY_BYTES);
}

static bool seems_due(void)
{
    return mt_tracer_now_ns() >= resume_at_ns && history_fills(DUE_EIGHTHS);
}

/* Only the lock's holder can tell: a whole round may have passed since any other thread looked. */
static bool is_due_locked(void)
{
    if (!seems_due())
        return false;
    /* A process that reuses its pages claims none, and would never learn that there is room again. */
    mt_file_growth_measure_room();
    return history_fills(DUE_EIGHTHS);
}

static int begin_round(void)
{
    struct mt_file_space_usage usage = mt_file_space_usage();
    uint64_t spare = spare_bytes(&usage), history = usage.held[MT_LIFETIME_HISTORY];
    struct mt_round_goal goal = {
        .history_share = 1 - (double)MT_MIN(spare / 16 * 5, history / 2) / ((double)history + 1),
        .summed_bytes = MT_MAX(usage.allowed, usage.held[MT_LIFETIME_LASTING]) / 8,
        .packet_bytes = usage.allowed / 128,
    };
    headroom = spare / 8;
    /* A round that is cut short must still take away more than is written meanwhile. */
    if (carry_over.was_cut_short) {
        headroom = MT_MIN(headroom, carry_over.condensed_bytes / 4 * 3);
        mt_stream_shorten_pieces();
    }
    /* What the last round overshot by is owed by this one. */
    uint64_t due = earned, owed = MT_MIN(history - MT_MIN(history, spare / 8 * DUE_EIGHTHS), headroom);
    earned = written_at_start = due - MT_MIN(due, owed);
    leeway = headroom / 2;
    carry_over.start_ns = mt_tracer.start_ns;
    current = mt_round_begin(&carry_over, &goal);
    return current ? 1 : -ENOMEM;
}

static void end_round(int rc)
{
    if (current)
        mt_round_end(current);
    current = NULL;
    failures = rc < 0 ? MT_MIN(failures + 1, MOST_FAILURES) : 0;
    resume_at_ns = failures ? mt_tracer_now_ns() + ((uint64_t)FIRST_PAUSE_NS << failures) : 0;
    is_under_way = false;
}

static void work_until(uint64_t deadline_ns)
{
    int more = current ? 1 : begin_round();
    while (more > 0 && (more = mt_round_advance(current, WORK_AT_ONCE)) > 0) {
        double progress = mt_round_progress(current);
        earned = written_at_start + (uint64_t)(progress * (double)headroom);
        if (earned >= mt_file_space_written_bytes() || mt_tracer_now_ns() >= deadline_ns)
            return;
    }
    end_round(more);
}

static bool try_slice(void)
{
    if (atomic_exchange(&is_locked, true))
        return false;
    if (!is_under_way && !suspensions && is_due_locked()) {
        earned = mt_file_space_written_bytes();
        is_under_way = true;
    }
    if (is_under_way && !suspensions)
        work_until(mt_tracer_now_ns() + SLICE_NS);
    slices++;
    is_locked = false;
    return true;
}

/* The thread that is about to begin a round may lose its processor, with the lock held. */
static bool is_far_behind(void)
{
    if (suspensions)
        return false;
    return is_under_way ? mt_file_space_written_bytes() > earned + leeway
                        : mt_tracer_now_ns() >= resume_at_ns && history_fills(OVERDUE_EIGHTHS);
}

/* The more threads wait, the longer each sleeps, or their waking would starve the one that works. */
static void nap(void)
{
    unsigned count = ++sleepers;
    mt_nap(NAP_NS * (long)MT_MIN(count, MOST_NAPS_AT_ONCE));
    sleepers--;
}

/* The bound grows with the crowd, as the scheduler's own delays do: each thread that gives up adds a piece,
 * and takes the processor from the one that works. It is longer if that piece could be what passes the cap.
 */
static bool has_waited_enough(uint64_t waited_ns, bool has_moved_on)
{
    uint64_t most_ns = MT_MAX(MOST_STALL_NS, (uint64_t)STALL_PER_SLEEPER_NS * sleepers);
    return waited_ns >= most_ns && (waited_ns >= STALLS_WHEN_NEARLY_FULL * most_ns || !has_moved_on ||
                                    !history_fills(NEARLY_FULL_EIGHTHS));
}

/* Many writers can outrun one condenser, and the cap can then hold only if they wait for it. The thread that
 * has the lock may have been stopped, so the wait is bounded, and is not repeated until that has moved on.
 * A thread that has done a good share of the work itself goes on in any case. */
static void hold_back(void)
{
    uint64_t slices_before = slices, since_ns = mt_tracer_now_ns();
    uint64_t worked_ns = 0;
    while (is_far_behind() && slices != stuck_at_slice && worked_ns < MOST_WORK_NS) {
        uint64_t before_ns = mt_tracer_now_ns();
        if (try_slice())
            worked_ns += mt_tracer_now_ns() - before_ns;
        else
            nap();
        if (has_waited_enough(mt_tracer_now_ns() - since_ns, slices != slices_before)) {
            stuck_at_slice = slices_before;
            return;
        }
    }
    if (worked_ns >= MOST_WORK_NS)
        mt_stream_shorten_pieces();
}

void mt_condense_keep_up(void)
{
    if (suspensions || (!is_under_way && !seems_due()))
        return;
    try_slice();
    hold_back();
}

void mt_condense_suspend(void)
{
    suspensions++;
}

void mt_condense_resume(void)
{
    suspensions--;
}

static void reset_after_fork(void)
{
    /* After a raw clone(), another thread may have left the round half changed. */
    if (current && !is_locked)
        mt_round_end(current);
    current = NULL;
    carry_over = (struct mt_round_carry_over){0};
    is_locked = false;
    is_under_way = false;
    resume_at_ns = 0;
    suspensions = sleepers = failures = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);

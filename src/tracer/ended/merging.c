/* merging.c: which process merges, and when. A round is due each time that the run has claimed another eighth
 * of the limit, whatever became of the last one. It goes to a process that should last long enough to do it
 * in slices: one that forks, or that writes much. If there is none, a process that is starting takes it. */
#include "tracer/ended/merging.h"

#include "tracer/ended/merge_round.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/file_growth.h"
#include "tracer/output/file_space.h"
#include "tracer/output/page_owners.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum {
    SLICE_NS = 5000000,
    LONG_SLICE_NS = 50000000, /* once half of the time for a round has passed */
    LAST_START_NS = 200000000,
    MOST_STALL_NS = 1000000000,
    MUCH_HISTORY_BYTES = 128 << 10,
    DUE_SIXTEENTHS = 2,
    OVERDUE_SIXTEENTHS = 3,
};

static _Atomic bool is_locked;
static _Atomic(struct mt_merge_round *) current; /* changes under the lock */

static uint64_t limit_bytes(void)
{
    return MT_MIN(mt_tracer.config.max_size, mt_file_growth_likely_bytes() / 2);
}

static bool has_claimed(uint64_t since, unsigned sixteenths)
{
    return (int64_t)(mt_tracer.header->wanted_bytes - since) >= (int64_t)(limit_bytes() / 16 * sixteenths);
}

static bool is_due(uint64_t since, unsigned sixteenths)
{
    const struct mt_file_header *header = mt_tracer.header;
    return has_claimed(since, sixteenths) && mt_guarded_load(&header->end) > limit_bytes() / 8 * 7 &&
           mt_guarded_load(&header->process_count) > 2 && mt_page_owners_apply();
}

static void work_for(uint64_t duration_ns)
{
    int more = mt_merge_round_advance(current, mt_tracer_now_ns() + duration_ns);
    if (more > 0)
        return;
    if (more == 0 && mt_merge_round_was_cut_short(current))
        mt_tracer.header->wanted_at_round = 0;
    mt_merge_round_end(current);
    current = NULL;
}

static void keep_up(unsigned sixteenths)
{
    struct mt_file_header *header = mt_tracer.header;
    if (atomic_exchange(&is_locked, true))
        return;
    uint64_t since = header->wanted_at_round;
    if (!current && is_due(since, sixteenths) &&
        atomic_compare_exchange_strong(&header->wanted_at_round, &since, header->wanted_bytes))
        current = mt_merge_round_begin();
    if (current)
        work_for(has_claimed(header->wanted_at_round, 1) ? LONG_SLICE_NS : SLICE_NS);
    is_locked = false;
}

static void keep_up_when_due(void *unused)
{
    (void)unused;
    keep_up(DUE_SIXTEENTHS);
}

void mt_merging_keep_up_after_forking(void)
{
    if (mt_tracer_is_on() && (current || is_due(mt_tracer.header->wanted_at_round, DUE_SIXTEENTHS)))
        mt_private_stack_run(keep_up_when_due, NULL);
}

void mt_merging_keep_up_after_sealing(void)
{
    if (current || mt_file_space_written_bytes() >= MUCH_HISTORY_BYTES)
        keep_up(DUE_SIXTEENTHS);
}

static void keep_up_when_starting(void)
{
    keep_up(OVERDUE_SIXTEENTHS);
}
MT_RESET_AFTER_FORK(MT_FORK_JOINED, keep_up_when_starting);

void mt_merging_finish(void)
{
    if (atomic_exchange(&is_locked, true))
        return;
    if (current) {
        mt_merge_round_hurry(current, mt_tracer_now_ns() + LAST_START_NS);
        work_for(MOST_STALL_NS);
    }
    is_locked = false;
}

static void reset_after_fork(void)
{
    /* After a raw clone(), another thread may have left the round half changed. */
    if (current && !is_locked)
        mt_merge_round_end(current);
    current = NULL;
    is_locked = false;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);

#include "tracer/condense/round.h"

#include "tracer/condense/checkpoint_packets.h"
#include "tracer/condense/coarsen.h"
#include "tracer/os/memory.h"
#include "tracer/output/file_space.h"
#include "tracer/output/marks.h"
#include "tracer/state/tracer.h"

#include <errno.h>

enum {
    EVENTS_AT_ONCE = 8192,
    WORK_PER_EVENT = 2,
    SUMS_AT_ONCE = 2048,
    WORK_PER_SUM = 8,
    WORK_PER_EXTENT = 4096,

    MOST_MOMENTS = 128,
    COARSENESS_WITHOUT_BUCKETS = 4,
    MOST_COARSENESS = 8,
    BYTES_PER_EXACT_SUM = 8,
    BYTES_PER_WEIGHTED_SUM = 32,
    USUAL_MOST_SUMS = 1 << 18, /* for the sake of memory */
    SUMS_PER_ACCOUNT = 16,

    /* How far a round's tables may outgrow those that it began with */
    SPARE_SUMS = 1 << 14,
    SPARE_MOMENTS = 1 << 10,
    SPARE_ACCOUNTS = 1 << 16,
    MOST_STEPS = INT32_MAX,
};

/* Each does a piece of work and may choose the next phase. Returns 0 or a negative errno. */
typedef int phase_fn(struct mt_round *round);
static phase_fn copy_chunks, find_pieces, load, accumulate, coarsen, store, recycle;

struct mt_round {
    struct mt_arena arena;
    struct mt_round_carry_over *carry_over;
    struct mt_round_goal goal;
    phase_fn *phase; /* NULL at the end */
    size_t cursor;   /* within the phase */
    uint64_t work_done;
    uint64_t last_checkpoint;
    uint32_t loaded_accounts, coarsened_sums, coarsened_moments;
    bool is_accumulated;

    struct mt_sources sources;
    struct mt_checkpoint_state checkpoint;
    struct mt_coarsening coarsening;
    struct mt_store store;
    struct mt_accumulator accumulator;
    uint8_t raw[MT_MOST_CHECKPOINT_PACKET_BYTES];
};

static int enter(struct mt_round *round, phase_fn *phase)
{
    round->phase = phase;
    round->cursor = 0;
    return 0;
}

struct mt_round *mt_round_begin(struct mt_round_carry_over *carry_over, const struct mt_round_goal *goal)
{
    struct mt_round *round = mt_memory_map(sizeof *round);
    if (!round)
        return NULL;
    round->carry_over = carry_over;
    round->goal = *goal;
    round->phase = copy_chunks;
    round->last_checkpoint = mt_guarded_load(&mt_tracer.status->checkpoint);
    mt_sources_init(&round->sources, &round->arena, mt_checkpoint_generation(round->last_checkpoint));
    mt_checkpoint_state_init(&round->checkpoint, &round->arena);
    struct mt_accumulator *accumulator = &round->accumulator;
    mt_table_init(&accumulator->marks, &round->arena, sizeof(uint64_t), 0);
    accumulator->checkpoint = &round->checkpoint;
    accumulator->merge = &round->sources.merge;
    accumulator->start_ns = carry_over->start_ns;
    accumulator->horizon_ns = mt_tracer_now_ns();
    accumulator->moments_wanted = MOST_MOMENTS >> carry_over->coarseness;
    return round;
}

void mt_round_end(struct mt_round *round)
{
    mt_arena_clear(&round->arena);
    mt_memory_unmap(round, sizeof *round);
}

static int copy_chunks(struct mt_round *round)
{
    if (round->cursor == mt_file_space_extent_count())
        return enter(round, find_pieces);
    round->work_done += mt_sources_copy_chunks(&round->sources, round->cursor++);
    return 0;
}

static int find_pieces(struct mt_round *round)
{
    if (round->cursor == mt_file_space_extent_count())
        return enter(round, load);
    round->work_done += mt_sources_find_pieces(&round->sources, round->cursor++);
    return 0;
}

static void gather_marks(struct mt_round *round)
{
    struct mt_table *marks = &round->accumulator.marks;
    mt_marks_collect();
    uint64_t *passed = &round->carry_over->marks_passed, end = mt_marks_end(), oldest = mt_marks_oldest();
    *passed = MT_MAX(*passed, oldest);
    for (uint64_t number = *passed; number < end && !round->arena.failed; number++) {
        uint64_t time_ns = mt_marks_time(number);
        if (time_ns < round->checkpoint.head.time_ns) {
            *passed += number == *passed && number + MT_RECENT_MARKS < end;
            continue;
        }
        uint64_t *place = mt_table_append(marks);
        for (; place > (uint64_t *)mt_table_row(marks, 1) && place[-1] > time_ns; place--)
            *place = place[-1];
        *place = time_ns;
    }
}

static void note_coarsened(struct mt_round *round)
{
    round->coarsened_sums = round->checkpoint.sums.count;
    round->coarsened_moments = round->checkpoint.moments.count;
}

static int load(struct mt_round *round)
{
    if (round->cursor == mt_checkpoint_packet_count(round->last_checkpoint)) {
        gather_marks(round);
        note_coarsened(round);
        round->loaded_accounts = round->checkpoint.accounts.count;
        mt_sources_start(&round->sources, round->checkpoint.head.time_ns);
        return enter(round, accumulate);
    }
    long bytes =
        mt_sources_read_checkpoint(&round->sources, (uint32_t)round->cursor++, round->raw, sizeof round->raw);
    if (bytes < 0)
        return (int)bytes;
    round->work_done += (uint64_t)bytes;
    return mt_load_packet(&round->checkpoint, &round->sources, round->raw, (size_t)bytes);
}

static int begin_coarsening(struct mt_round *round)
{
    mt_coarsen_begin(&round->coarsening, &round->accumulator);
    return enter(round, coarsen);
}

static int accumulate(struct mt_round *round)
{
    const struct mt_sources *sources = &round->sources;
    const struct mt_checkpoint_state *checkpoint = &round->checkpoint;
    bool stop =
        (double)sources->stored_bytes_read >= round->goal.history_share * (double)sources->stored_bytes ||
        checkpoint->step > MOST_STEPS ||
        checkpoint->accounts.count / 2 > round->loaded_accounts + SPARE_ACCOUNTS;
    enum mt_accumulator_outcome outcome = mt_accumulator_run(&round->accumulator, EVENTS_AT_ONCE, stop);
    round->work_done += (uint64_t)EVENTS_AT_ONCE * WORK_PER_EVENT;
    if (outcome == MT_ACCUMULATOR_BROKEN)
        return -EBADMSG;
    if (outcome == MT_ACCUMULATOR_AT_MOMENT) {
        round->is_accumulated = true;
        mt_sources_stop(&round->sources);
        mt_coarsen_threads(&round->checkpoint, &round->sources);
        return begin_coarsening(round);
    }
    bool is_swollen = checkpoint->sums.count / 2 > round->coarsened_sums + SPARE_SUMS ||
                      checkpoint->moments.count / 2 > round->coarsened_moments + SPARE_MOMENTS;
    return is_swollen ? begin_coarsening(round) : 0;
}

static uint64_t most_sums(const struct mt_round *round)
{
    const struct mt_kept_heap *heap = MT_KEPT(&round->checkpoint, heap, MT_HEAP_MALLOC + 1);
    bool is_weighted = heap->byte_interval || heap->object_interval;
    uint64_t by_size =
        round->goal.summed_bytes / (is_weighted ? BYTES_PER_WEIGHTED_SUM : BYTES_PER_EXACT_SUM);
    return MT_MIN(by_size,
                  MT_MAX(USUAL_MOST_SUMS, (uint64_t)SUMS_PER_ACCOUNT * round->checkpoint.accounts.count));
}

static int begin_store(struct mt_round *round)
{
    struct mt_round_carry_over *carry_over = round->carry_over;
    if (carry_over->coarseness && round->checkpoint.sums.count < most_sums(round) / 4)
        carry_over->coarseness--;
    carry_over->generation = carry_over->generation % (MT_CHECKPOINT_GENERATIONS - 1) + 1;
    size_t capacity = MT_MAX(round->goal.packet_bytes, MT_LEAST_CHECKPOINT_PACKET_BYTES);
    round->store = (struct mt_store){.checkpoint = &round->checkpoint,
                                     .sources = &round->sources,
                                     .generation = carry_over->generation,
                                     .raw = round->raw,
                                     .capacity = MT_MIN(capacity, sizeof round->raw)};
    mt_file_space_retire(MT_LIFETIME_CHECKPOINT);
    return enter(round, store);
}

static int coarsen(struct mt_round *round)
{
    round->work_done += (uint64_t)SUMS_AT_ONCE * WORK_PER_SUM;
    if (!mt_coarsen_run(&round->coarsening, &round->checkpoint, SUMS_AT_ONCE))
        return 0;
    note_coarsened(round);
    unsigned *coarseness = &round->carry_over->coarseness;
    if (round->checkpoint.sums.count > most_sums(round) && *coarseness < MOST_COARSENESS) {
        round->accumulator.moments_wanted = MOST_MOMENTS >> ++*coarseness;
        round->checkpoint.head.flags |=
            *coarseness >= COARSENESS_WITHOUT_BUCKETS ? MT_CHECKPOINT_NO_BUCKETS : 0;
        return begin_coarsening(round);
    }
    return round->is_accumulated ? begin_store(round) : enter(round, accumulate);
}

static int store(struct mt_round *round)
{
    int more = mt_store_packet(&round->store);
    round->work_done += 2 * round->store.capacity;
    if (more)
        return MT_MIN(more, 0);
    /* The commit. Until this store the last checkpoint and all the history since are whole. */
    mt_guarded_store(&mt_tracer.status->checkpoint,
                     (uint64_t)round->store.generation << MT_CHECKPOINT_PACKET_BITS |
                         round->store.packet_count);
    return enter(round, recycle);
}

static bool is_superseded(const struct mt_packet_header *packet, void *context)
{
    struct mt_round *round = context;
    if (packet->kind == MT_PACKET_CHECKPOINT)
        return packet->writer != round->store.generation;
    return packet->kind == MT_PACKET_SEALED && packet->channel == MT_CHANNEL_EVENTS &&
           packet->writer < round->sources.writers.count &&
           packet->sequence < mt_sources_writer(&round->sources, packet->writer)->position.sequence;
}

static int recycle(struct mt_round *round)
{
    if (round->cursor == mt_file_space_extent_count())
        return enter(round, NULL);
    round->work_done += WORK_PER_EXTENT;
    mt_file_space_recycle(round->cursor++, is_superseded, round);
    return 0;
}

int mt_round_advance(struct mt_round *round, uint64_t work)
{
    int rc = 0;
    for (work += round->work_done; rc == 0 && round->phase && round->work_done < work;)
        rc = round->arena.failed ? -ENOMEM : round->phase(round);
    return rc < 0 ? rc : round->phase != NULL;
}

double mt_round_progress(const struct mt_round *round)
{
    if (round->phase == copy_chunks || round->phase == find_pieces)
        return 0;
    const struct mt_sources *sources = &round->sources;
    /* All the history stands in for the part that goes, and for what that adds to the checkpoint. */
    uint64_t work = sources->raw_bytes + 4 * sources->checkpoint_raw_bytes +
                    WORK_PER_EXTENT * (mt_file_space_extent_count() + 1);
    return MT_MIN((double)round->work_done / (double)work, 1);
}

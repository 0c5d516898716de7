#include "tracer/condense/round.h"

#include "tracer/condense/checkpoint_packets.h"
#include "tracer/condense/coarsen.h"
#include "tracer/condense/thread_groups.h"
#include "tracer/os/memory.h"
#include "tracer/output/file_space.h"
#include "tracer/output/marks.h"
#include "tracer/state/tracer.h"

#include <errno.h>

enum {
    EVENTS_AT_ONCE = 8192,
    WORK_PER_EVENT = 2,
    ROWS_AT_ONCE = 2048,
    WORK_PER_ROW = 8,
    WORK_PER_SUM = 4,        /* that a merge reads */
    MOST_NEW_ROWS = 1 << 15, /* in one table, by one piece of work */
    WORK_PER_EXTENT = 4096,

    MOST_MOMENTS = 128,
    COARSENESS_WITHOUT_BUCKETS = 4,
    MOST_COARSENESS = 8,
    BYTES_PER_MOMENT = 48,
    BYTES_PER_EXACT_SUM = 8,
    BYTES_PER_WEIGHTED_SUM = 32,
    USUAL_MOST_SUMS = 1 << 18, /* each round reads them all */
    SUMS_PER_ACCOUNT = 8,

    /* How many sums are spilled at once, and how far a round may outgrow what it began with before it is cut
     * short. They grow with scale_bytes(). */
    LEAST_TABLE_SUMS = 16 << 10,
    MOST_TABLE_SUMS = 48 << 10,
    SCALE_PER_TABLE_SUM = 512,
    SPARE_ACCOUNTS = 72 << 10,
    SCALE_PER_SPARE_ACCOUNT = 128,
    SPARE_SPILLED_BYTES = 2 << 20,
    SCALE_PER_SPILLED_BYTE = 4,
    SPARE_MOMENTS = 1 << 10,
    SPARE_THREADS = 1 << 14,
    MOST_STEPS = INT32_MAX,
};

/* By coarseness */
static const unsigned most_marks[MOST_COARSENESS + 1] = {16384, 2048, 512, 128, 64, 32, 16, 8, 8};

/* Each does a piece of work and may choose the next phase. Returns 0 or a negative errno. */
typedef int phase_fn(struct mt_round *round);
static phase_fn copy_chunks, find_pieces, load, accumulate, coarsen, count, store, recycle;

struct mt_round {
    struct mt_arena arena;
    struct mt_round_carry_over *carry_over;
    struct mt_round_goal goal;
    phase_fn *phase; /* NULL at the end */
    size_t cursor;   /* within the phase */
    uint64_t work_done;
    uint64_t last_checkpoint;
    uint32_t loaded_accounts, loaded_threads, coarsened_moments;
    uint64_t sums, accounts; /* at most, until they are counted */
    bool is_accumulated, is_cut_short, is_counted;

    struct mt_sources sources;
    struct mt_checkpoint_state checkpoint;
    struct mt_coarsening coarsening;
    struct mt_table growing;
    struct mt_sum_runs runs;
    struct mt_sum_merge merge;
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

static void follow_coarseness(struct mt_round *round)
{
    round->accumulator.moments_wanted = MOST_MOMENTS >> round->carry_over->coarseness;
    round->accumulator.marks_wanted = most_marks[round->carry_over->coarseness];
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
    mt_sum_runs_init(&round->runs, &round->checkpoint, &round->sources, carry_over->first_sum_packet,
                     mt_checkpoint_packet_count(round->last_checkpoint));
    mt_sum_merge_init(&round->merge, &round->runs);
    struct mt_accumulator *accumulator = &round->accumulator;
    mt_table_init(&accumulator->marks, &round->arena, sizeof(uint64_t), 0);
    accumulator->checkpoint = &round->checkpoint;
    accumulator->merge = &round->sources.merge;
    accumulator->start_ns = carry_over->start_ns;
    accumulator->horizon_ns = mt_tracer_now_ns();
    follow_coarseness(round);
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
        /* One that was missed has no time, or an old one, and would be sorted past all the others. */
        if (!time_ns || (marks->count > MT_RECENT_MARKS &&
                         time_ns < *(uint64_t *)mt_table_row(marks, marks->count - MT_RECENT_MARKS)))
            continue;
        uint64_t *place = mt_table_append(marks);
        for (; place > (uint64_t *)mt_table_row(marks, 1) && place[-1] > time_ns; place--)
            *place = place[-1];
        *place = time_ns;
    }
}

static int load(struct mt_round *round)
{
    if (round->cursor == round->carry_over->first_sum_packet) {
        gather_marks(round);
        round->coarsened_moments = round->checkpoint.moments.count;
        round->loaded_accounts = round->checkpoint.accounts.count;
        round->loaded_threads = round->checkpoint.threads.count;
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
    mt_thread_groups_merge_ended(&round->checkpoint, &round->sources);
    mt_coarsen_begin(&round->coarsening, &round->accumulator);
    return enter(round, coarsen);
}

/* Each round copies the checkpoint and looks through the whole file, so where either is large it must do
 * more. */
static uint64_t scale_bytes(const struct mt_round *round)
{
    return MT_MAX(round->sources.checkpoint_raw_bytes, round->goal.summed_bytes / 2);
}

static bool has_outgrown_memory(const struct mt_round *round)
{
    const struct mt_checkpoint_state *checkpoint = &round->checkpoint;
    uint64_t bytes = scale_bytes(round);
    return checkpoint->accounts.count - round->loaded_accounts >
               MT_MAX(SPARE_ACCOUNTS, bytes / SCALE_PER_SPARE_ACCOUNT) ||
           round->runs.spilled_bytes > MT_MAX(SPARE_SPILLED_BYTES, bytes / SCALE_PER_SPILLED_BYTE) ||
           checkpoint->threads.count > round->loaded_threads + SPARE_THREADS;
}

static void spill(struct mt_round *round)
{
    round->work_done += (uint64_t)round->checkpoint.sums.count * WORK_PER_SUM;
    mt_sum_runs_spill(&round->runs);
}

static int accumulate(struct mt_round *round)
{
    const struct mt_sources *sources = &round->sources;
    const struct mt_checkpoint_state *checkpoint = &round->checkpoint;
    uint64_t table_sums = MT_MAX(LEAST_TABLE_SUMS, scale_bytes(round) / SCALE_PER_TABLE_SUM);
    if (checkpoint->sums.count >= MT_MIN(table_sums, MOST_TABLE_SUMS)) {
        spill(round);
        return 0;
    }
    round->is_cut_short = has_outgrown_memory(round);
    bool stop =
        (double)sources->stored_bytes_done >= round->goal.history_share * (double)sources->stored_bytes ||
        checkpoint->step > MOST_STEPS || round->is_cut_short;
    enum mt_accumulator_outcome outcome = mt_accumulator_run(&round->accumulator, EVENTS_AT_ONCE, stop);
    round->work_done += (uint64_t)EVENTS_AT_ONCE * WORK_PER_EVENT;
    if (outcome == MT_ACCUMULATOR_BROKEN)
        return -EBADMSG;
    if (outcome == MT_ACCUMULATOR_AT_MOMENT) {
        round->is_accumulated = true;
        mt_sources_stop(&round->sources);
        return begin_coarsening(round);
    }
    bool is_swollen = checkpoint->moments.count / 2 > round->coarsened_moments + SPARE_MOMENTS;
    return is_swollen ? begin_coarsening(round) : 0;
}

static uint64_t bytes_per_sum(const struct mt_round *round)
{
    const struct mt_kept_heap *heap = MT_KEPT(&round->checkpoint, heap, MT_TREND_MALLOC + 1);
    return heap->byte_interval || heap->object_interval ? BYTES_PER_WEIGHTED_SUM : BYTES_PER_EXACT_SUM;
}

/* Above 1 if the checkpoint takes too much of the file, or too much time. */
static double fullness(const struct mt_round *round)
{
    uint64_t moments = round->checkpoint.moments.count;
    double bytes = (double)(round->sums * bytes_per_sum(round) + moments * BYTES_PER_MOMENT);
    return MT_MAX(bytes / (double)(round->goal.summed_bytes + 1),
                  (double)round->sums / (double)MT_MAX(USUAL_MOST_SUMS, SUMS_PER_ACCOUNT * round->accounts));
}

static bool is_large(const struct mt_round *round)
{
    return fullness(round) > 1 || round->sums > USUAL_MOST_SUMS;
}

/* Call at the end of a pass of the merge. Returns the flags of a wider grouping of threads if that would
 * help, and the accounts leave room for hardly any moments. */
static uint64_t take_counts(struct mt_round *round)
{
    round->sums = round->merge.sum_count;
    round->accounts = round->merge.account_count;
    bool has_too_many_accounts = SUMS_PER_ACCOUNT * round->accounts >
                                 MT_MIN(USUAL_MOST_SUMS, round->goal.summed_bytes / bytes_per_sum(round));
    return is_large(round) && has_too_many_accounts
               ? mt_thread_groups_wider(&round->merge.trial, &round->checkpoint)
               : 0;
}

static int begin_pass(struct mt_round *round, phase_fn *phase)
{
    enter(round, phase);
    return mt_sum_merge_begin(&round->merge, round->accounts);
}

static int begin_store(struct mt_round *round)
{
    struct mt_round_carry_over *carry_over = round->carry_over;
    carry_over->generation = carry_over->generation % (MT_CHECKPOINT_GENERATIONS - 1) + 1;
    size_t capacity = MT_MAX(round->goal.packet_bytes, MT_LEAST_CHECKPOINT_PACKET_BYTES);
    round->store = (struct mt_store){.checkpoint = &round->checkpoint,
                                     .sources = &round->sources,
                                     .merge = &round->merge,
                                     .batch = &round->runs.writer,
                                     .generation = carry_over->generation,
                                     .raw = round->raw,
                                     .capacity = MT_MIN(capacity, sizeof round->raw)};
    mt_file_space_retire(MT_LIFETIME_CHECKPOINT);
    return begin_pass(round, store);
}

static int coarsen(struct mt_round *round)
{
    const struct mt_round_carry_over *carry_over = round->carry_over;
    round->work_done += (uint64_t)ROWS_AT_ONCE * WORK_PER_ROW;
    if (!mt_coarsen_run(&round->coarsening, &round->checkpoint, ROWS_AT_ONCE))
        return 0;
    round->coarsened_moments = round->checkpoint.moments.count;
    if (!round->is_accumulated)
        return enter(round, accumulate);
    spill(round);
    round->sums = carry_over->sums + round->runs.spilled_sums;
    round->accounts = carry_over->accounts + round->checkpoint.accounts.count;
    /* Counting takes a pass of its own, which is spared when it can change nothing. */
    bool may_shrink =
        carry_over->coarseness < MOST_COARSENESS || carry_over->wants_grouping || round->is_counted;
    return is_large(round) && may_shrink ? begin_pass(round, count) : begin_store(round);
}

/* Finds how many sums there would be, and coarsens further if they are too many. */
static int count(struct mt_round *round)
{
    uint64_t read_before = round->merge.read_count;
    int outcome = MT_MERGE_NOT_YET;
    for (int i = 0; i < ROWS_AT_ONCE && outcome > MT_MERGE_END; i++)
        outcome = mt_sum_merge_next(&round->merge);
    round->work_done += 1 + (round->merge.read_count - read_before) * WORK_PER_SUM;
    if (outcome != MT_MERGE_END)
        return MT_MIN(outcome, 0);
    round->is_counted = true;
    uint64_t grouping = take_counts(round), *flags = &round->checkpoint.head.flags;
    unsigned *coarseness = &round->carry_over->coarseness;
    if (grouping) {
        *flags |= grouping;
    } else if (fullness(round) > 1 && *coarseness < MOST_COARSENESS) {
        ++*coarseness;
        follow_coarseness(round);
        *flags |= *coarseness >= COARSENESS_WITHOUT_BUCKETS ? MT_CHECKPOINT_NO_BUCKETS : 0;
    } else {
        return begin_store(round);
    }
    return begin_coarsening(round);
}

static void note_committed(struct mt_round *round)
{
    struct mt_round_carry_over *carry_over = round->carry_over;
    carry_over->wants_grouping = take_counts(round) != 0;
    if (carry_over->coarseness && fullness(round) < 0.25)
        carry_over->coarseness--;
    carry_over->first_sum_packet = round->store.first_sum_packet;
    carry_over->sums = round->sums;
    carry_over->accounts = round->accounts;
    carry_over->was_cut_short = round->is_cut_short;
    carry_over->work = round->work_done;
    carry_over->condensed_bytes = round->sources.stored_bytes_done;
}

static int store(struct mt_round *round)
{
    uint64_t read_before = round->merge.read_count, written_before = round->store.written_bytes;
    int more = mt_store_advance(&round->store);
    round->work_done += ROWS_AT_ONCE + (round->merge.read_count - read_before) * WORK_PER_SUM +
                        round->store.written_bytes - written_before;
    if (more)
        return MT_MIN(more, 0);
    /* The commit. Until this store the last checkpoint and all the history since are whole. */
    mt_guarded_store(&mt_tracer.status->checkpoint,
                     (uint64_t)round->store.generation << MT_CHECKPOINT_PACKET_BITS |
                         round->store.packet_count);
    note_committed(round);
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

/* Returns whether the tables are ready for another piece of work. */
static bool make_room(struct mt_round *round)
{
    struct mt_checkpoint_state *checkpoint = &round->checkpoint;
    struct mt_table *tables[] = {&checkpoint->accounts, &checkpoint->contexts,
                                 &checkpoint->kept_blocks.groups, &checkpoint->kept_blocks.wide};
    for (size_t i = 0; i < MT_COUNT(tables) && round->phase != store && round->phase != recycle; i++) {
        if (!mt_table_make_room(tables[i], &round->growing, MOST_NEW_ROWS, ROWS_AT_ONCE)) {
            round->work_done += (uint64_t)ROWS_AT_ONCE * WORK_PER_ROW;
            return false;
        }
    }
    return true;
}

int mt_round_advance(struct mt_round *round, uint64_t work)
{
    int rc = 0;
    for (work += round->work_done; rc == 0 && round->phase && round->work_done < work;) {
        if (round->arena.failed)
            rc = -ENOMEM;
        else if (make_room(round))
            rc = round->phase(round);
    }
    return rc < 0 ? rc : round->phase != NULL;
}

double mt_round_progress(const struct mt_round *round)
{
    if (round->phase == copy_chunks || round->phase == find_pieces)
        return 0;
    const struct mt_sources *sources = &round->sources;
    /* All the history stands in for the part that goes, and for what that adds to the checkpoint. */
    uint64_t work =
        round->carry_over->was_cut_short ? 0 : sources->raw_bytes + 4 * sources->checkpoint_raw_bytes;
    work = MT_MAX(work, round->carry_over->work) + WORK_PER_EXTENT * (mt_file_space_extent_count() + 1);
    return MT_MIN((double)round->work_done / (double)work, 1);
}

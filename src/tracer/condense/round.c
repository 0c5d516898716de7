#include "tracer/condense/round.h"

#include "tracer/condense/fold.h"
#include "tracer/condense/load.h"
#include "tracer/condense/marks.h"
#include "tracer/condense/store.h"
#include "tracer/memory.h"
#include "tracer/space.h"
#include "tracer/tracer.h"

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
static phase_fn copy_chunks, find_pieces, load, digest, fold, store, recycle;

struct mt_round {
    struct mt_arena arena;
    struct mt_round_habits *habits;
    struct mt_round_goal goal;
    phase_fn *phase; /* NULL at the end */
    size_t cursor;   /* within the phase */
    uint64_t work_done;
    uint64_t last_checkpoint;
    uint32_t loaded_accounts, folded_sums, folded_moments;
    bool is_digested;

    struct mt_sources sources;
    struct mt_past past;
    struct mt_fold fold;
    struct mt_store store;
    struct mt_digest digest;
    uint8_t raw[MT_MOST_CHECKPOINT_PACKET_BYTES];
};

static int enter(struct mt_round *round, phase_fn *phase)
{
    round->phase = phase;
    round->cursor = 0;
    return 0;
}

struct mt_round *mt_round_begin(struct mt_round_habits *habits, const struct mt_round_goal *goal)
{
    struct mt_round *round = mt_memory_map(sizeof *round);
    if (!round)
        return NULL;
    round->habits = habits;
    round->goal = *goal;
    round->phase = copy_chunks;
    round->last_checkpoint = mt_guarded_load(&mt_tracer.status->checkpoint);
    mt_sources_init(&round->sources, &round->arena, mt_checkpoint_generation(round->last_checkpoint));
    mt_past_init(&round->past, &round->arena);
    struct mt_digest *digest = &round->digest;
    mt_table_init(&digest->marks, &round->arena, sizeof(uint64_t), 0);
    digest->past = &round->past;
    digest->merge = &round->sources.merge;
    digest->start_ns = habits->start_ns;
    digest->horizon_ns = mt_tracer_now_ns();
    digest->moments_wanted = MOST_MOMENTS >> habits->coarseness;
    return round;
}

void mt_round_end(struct mt_round *round)
{
    mt_arena_clear(&round->arena);
    mt_memory_unmap(round, sizeof *round);
}

static int copy_chunks(struct mt_round *round)
{
    if (round->cursor == mt_space_extent_count())
        return enter(round, find_pieces);
    round->work_done += mt_sources_copy_chunks(&round->sources, round->cursor++);
    return 0;
}

static int find_pieces(struct mt_round *round)
{
    if (round->cursor == mt_space_extent_count())
        return enter(round, load);
    round->work_done += mt_sources_find_pieces(&round->sources, round->cursor++);
    return 0;
}

static void gather_marks(struct mt_round *round)
{
    struct mt_table *marks = &round->digest.marks;
    mt_marks_collect();
    uint64_t *passed = &round->habits->marks_passed, end = mt_marks_end(), oldest = mt_marks_oldest();
    *passed = MT_MAX(*passed, oldest);
    for (uint64_t number = *passed; number < end && !round->arena.failed; number++) {
        uint64_t time_ns = mt_marks_time(number);
        if (time_ns < round->past.head.time_ns) {
            *passed += number == *passed && number + MT_RECENT_MARKS < end;
            continue;
        }
        uint64_t *place = mt_table_append(marks);
        for (; place > (uint64_t *)mt_table_row(marks, 1) && place[-1] > time_ns; place--)
            *place = place[-1];
        *place = time_ns;
    }
}

static void note_folded(struct mt_round *round)
{
    round->folded_sums = round->past.sums.count;
    round->folded_moments = round->past.moments.count;
}

static int load(struct mt_round *round)
{
    if (round->cursor == mt_checkpoint_packet_count(round->last_checkpoint)) {
        gather_marks(round);
        note_folded(round);
        round->loaded_accounts = round->past.accounts.count;
        mt_sources_start(&round->sources, round->past.head.time_ns);
        return enter(round, digest);
    }
    long bytes =
        mt_sources_read_checkpoint(&round->sources, (uint32_t)round->cursor++, round->raw, sizeof round->raw);
    if (bytes < 0)
        return (int)bytes;
    round->work_done += (uint64_t)bytes;
    return mt_load_packet(&round->past, &round->sources, round->raw, (size_t)bytes);
}

static int begin_fold(struct mt_round *round)
{
    mt_fold_begin(&round->fold, &round->digest);
    return enter(round, fold);
}

static int digest(struct mt_round *round)
{
    const struct mt_sources *sources = &round->sources;
    const struct mt_past *past = &round->past;
    bool stop =
        (double)sources->stored_bytes_read >= round->goal.history_share * (double)sources->stored_bytes ||
        past->step > MOST_STEPS || past->accounts.count / 2 > round->loaded_accounts + SPARE_ACCOUNTS;
    enum mt_digest_outcome outcome = mt_digest_run(&round->digest, EVENTS_AT_ONCE, stop);
    round->work_done += (uint64_t)EVENTS_AT_ONCE * WORK_PER_EVENT;
    if (outcome == MT_DIGEST_BROKEN)
        return -EBADMSG;
    if (outcome == MT_DIGEST_AT_MOMENT) {
        round->is_digested = true;
        mt_sources_stop(&round->sources);
        mt_fold_threads(&round->past, &round->sources);
        return begin_fold(round);
    }
    bool is_swollen = past->sums.count / 2 > round->folded_sums + SPARE_SUMS ||
                      past->moments.count / 2 > round->folded_moments + SPARE_MOMENTS;
    return is_swollen ? begin_fold(round) : 0;
}

static uint64_t most_sums(const struct mt_round *round)
{
    const struct mt_kept_heap *heap = MT_KEPT(&round->past, heap, MT_HEAP_MALLOC + 1);
    bool is_weighted = heap->byte_interval || heap->object_interval;
    uint64_t by_size =
        round->goal.summed_bytes / (is_weighted ? BYTES_PER_WEIGHTED_SUM : BYTES_PER_EXACT_SUM);
    return MT_MIN(by_size, MT_MAX(USUAL_MOST_SUMS, (uint64_t)SUMS_PER_ACCOUNT * round->past.accounts.count));
}

static int begin_store(struct mt_round *round)
{
    struct mt_round_habits *habits = round->habits;
    if (habits->coarseness && round->past.sums.count < most_sums(round) / 4)
        habits->coarseness--;
    habits->generation = habits->generation % (MT_CHECKPOINT_GENERATIONS - 1) + 1;
    size_t capacity = MT_MAX(round->goal.block_bytes, MT_LEAST_CHECKPOINT_PACKET_BYTES);
    round->store = (struct mt_store){.past = &round->past,
                                     .sources = &round->sources,
                                     .generation = habits->generation,
                                     .raw = round->raw,
                                     .capacity = MT_MIN(capacity, sizeof round->raw)};
    mt_space_retire(MT_SPACE_CHECKPOINT);
    return enter(round, store);
}

static int fold(struct mt_round *round)
{
    round->work_done += (uint64_t)SUMS_AT_ONCE * WORK_PER_SUM;
    if (!mt_fold_run(&round->fold, &round->past, SUMS_AT_ONCE))
        return 0;
    note_folded(round);
    unsigned *coarseness = &round->habits->coarseness;
    if (round->past.sums.count > most_sums(round) && *coarseness < MOST_COARSENESS) {
        round->digest.moments_wanted = MOST_MOMENTS >> ++*coarseness;
        round->past.head.flags |= *coarseness >= COARSENESS_WITHOUT_BUCKETS ? MT_PAST_NO_BUCKETS : 0;
        return begin_fold(round);
    }
    return round->is_digested ? begin_store(round) : enter(round, digest);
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
                         round->store.block_count);
    return enter(round, recycle);
}

static bool is_superseded(const struct mt_packet_header *block, void *context)
{
    struct mt_round *round = context;
    if (block->kind == MT_PACKET_CHECKPOINT)
        return block->writer != round->store.generation;
    return block->kind == MT_PACKET_SEALED && block->channel == MT_CHANNEL_EVENTS &&
           block->writer < round->sources.writers.count &&
           block->sequence < mt_sources_writer(&round->sources, block->writer)->position.sequence;
}

static int recycle(struct mt_round *round)
{
    if (round->cursor == mt_space_extent_count())
        return enter(round, NULL);
    round->work_done += WORK_PER_EXTENT;
    mt_space_recycle(round->cursor++, is_superseded, round);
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
                    WORK_PER_EXTENT * (mt_space_extent_count() + 1);
    return MT_MIN((double)round->work_done / (double)work, 1);
}

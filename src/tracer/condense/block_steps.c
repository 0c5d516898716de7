/* block_steps.c: the part of the accumulator that follows the blocks: the condenser's hot loop. */
#include "tracer/condense/accumulator.h"

#include "common/weight.h"
#include "tracer/condense/thread_groups.h"
#include "tracer/state/tracer.h"

MT_INLINE void add_step(struct mt_accumulator *accumulator, struct mt_block_step step)
{
    accumulator->steps[accumulator->step_count++] = step;
    accumulator->checkpoint->step++;
}

MT_INLINE double sampler_weight(const struct mt_checkpoint_context *context, uint64_t bytes)
{
    return mt_sample_weight(context->sampler_kind, context->interval, bytes);
}

void mt_block_steps_note_sampler(struct mt_kept_heap *heap, uint64_t kind, uint64_t interval)
{
    if (kind == MT_SAMPLER_BYTES)
        heap->byte_interval = MT_MAX(heap->byte_interval, interval);
    else if (kind == MT_SAMPLER_OBJECT && interval > 1)
        heap->object_interval = MT_MAX(heap->object_interval, interval);
}

MT_INLINE const struct mt_kept_context *context_of(const struct mt_checkpoint_state *checkpoint,
                                                   uint32_t account)
{
    return MT_KEPT(checkpoint, context, MT_KEPT(checkpoint, account, account)->key.context);
}

MT_INLINE struct mt_kept_heap *heap_of(const struct mt_checkpoint_state *checkpoint, uint32_t account)
{
    return MT_KEPT(checkpoint, heap, context_of(checkpoint, account)->heap_row);
}

MT_INLINE double weight_of(const struct mt_checkpoint_state *checkpoint, const struct mt_wide_block *block)
{
    return block->weight > 0 ? block->weight
                             : sampler_weight(&context_of(checkpoint, block->account)->key, block->bytes);
}

/* Ends the time in which the block had its present size and weight. */
MT_INLINE void leave(struct mt_accumulator *accumulator, const struct mt_wide_block *block, uint32_t born,
                     enum mt_sum_kind kind)
{
    double weight = weight_of(accumulator->checkpoint, block);
    heap_of(accumulator->checkpoint, block->account)->bytes -= (double)(int64_t)block->bytes * weight;
    add_step(accumulator,
             (struct mt_block_step){block->bytes, weight, block->account, born, block->from, .kind = kind});
}

static void reweigh(struct mt_accumulator *accumulator, struct mt_packed_block *block, uint64_t bytes,
                    double weight)
{
    struct mt_wide_block *wide = mt_kept_blocks_widen(&accumulator->checkpoint->kept_blocks, block);
    leave(accumulator, wide, block->born, MT_SUM_HELD);
    *wide = (struct mt_wide_block){.bytes = bytes,
                                   .weight = weight,
                                   .account = wide->account,
                                   .from = accumulator->checkpoint->step - 1};
    heap_of(accumulator->checkpoint, wide->account)->bytes += (double)bytes * weight;
}

MT_INLINE void on_end(struct mt_accumulator *accumulator, uint64_t id, enum mt_block_end ending)
{
    struct mt_kept_blocks *kept_blocks = &accumulator->checkpoint->kept_blocks;
    uint32_t group;
    struct mt_packed_block *block = mt_kept_blocks_find(kept_blocks, id, &group);
    struct mt_wide_block whole = block ? mt_kept_blocks_read(kept_blocks, block) : (struct mt_wide_block){0};
    if (MT_UNLIKELY(!whole.account)) {
        mt_kept_blocks_await(kept_blocks, id, &(struct mt_wide_block){.ending = ending});
        return;
    }
    leave(accumulator, &whole, block->born, ending == MT_END_TEMPORARY ? MT_SUM_TEMPORARY : MT_SUM_HELD);
    mt_kept_blocks_remove(kept_blocks, group, block);
}

/* `change` has the interval that the block is thinned to, and the bytes that it loses. */
static void on_change(struct mt_accumulator *accumulator, uint64_t id, const struct mt_wide_block *change)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    uint32_t group;
    struct mt_packed_block *block = mt_kept_blocks_find(&checkpoint->kept_blocks, id, &group);
    struct mt_wide_block whole =
        block ? mt_kept_blocks_read(&checkpoint->kept_blocks, block) : (struct mt_wide_block){0};
    if (!whole.account) {
        mt_kept_blocks_await(&checkpoint->kept_blocks, id, change);
        return;
    }
    mt_block_steps_note_sampler(heap_of(checkpoint, whole.account), MT_SAMPLER_BYTES, change->interval);
    double weight = weight_of(checkpoint, &whole),
           thinned = mt_sample_weight(MT_SAMPLER_BYTES, change->interval, whole.bytes);
    /* The chance of having been sampled came from the first size, so shrinking keeps the weight. */
    if (change->bytes && change->bytes >= whole.bytes)
        on_end(accumulator, id, MT_END_FREED);
    else if (change->bytes || thinned > weight)
        reweigh(accumulator, block, whole.bytes - change->bytes, MT_MAX(weight, thinned));
}

static MT_NOINLINE void catch_up(struct mt_accumulator *accumulator, uint64_t id,
                                 const struct mt_wide_block *early, uint64_t bytes)
{
    if (early->interval || early->bytes)
        on_change(accumulator, id, early);
    if (early->ending != MT_END_NONE && (!early->bytes || early->bytes < bytes))
        on_end(accumulator, id, early->ending);
}

static MT_NOINLINE void adopt_context(struct mt_accumulator *accumulator,
                                      const struct mt_event_context *context)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    uint32_t thread = mt_checkpoint_state_thread(checkpoint, context->thread);
    struct mt_checkpoint_context key = {mt_thread_groups_owner(checkpoint, thread), context->heap,
                                        context->scope, context->sampler_kind, context->interval};
    accumulator->context = *context;
    accumulator->context_row = mt_checkpoint_state_context(checkpoint, &key);
    uint32_t heap = MT_KEPT(checkpoint, context, accumulator->context_row)->heap_row;
    mt_block_steps_note_sampler(MT_KEPT(checkpoint, heap, heap), key.sampler_kind, key.interval);
}

static MT_NOINLINE void count_details(struct mt_accumulator *accumulator, const struct mt_event *event,
                                      uint32_t account, double weight)
{
    struct mt_kept_heap *heap = heap_of(accumulator->checkpoint, account);
    if (accumulator->context.sampler_kind == MT_SAMPLER_OBJECT)
        heap->largest_bytes = MT_MAX(heap->largest_bytes, event->bytes);
    if (!mt_tracer.config.timing)
        return;
    heap->unseen_cpu_ns = MT_MAX(heap->unseen_cpu_ns, (double)event->cpu_ns * (weight - 1));
    add_step(accumulator, (struct mt_block_step){event->cpu_ns, weight, account, .kind = MT_SUM_CPU});
}

MT_INLINE void check_peak(const struct mt_checkpoint_state *checkpoint, struct mt_kept_heap *heap)
{
    heap->trend_most_bytes = MT_MAX(heap->trend_most_bytes, heap->bytes);
    if (heap->bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->bytes;
        heap->peak_ns = checkpoint->head.time_ns;
        heap->peak_allocations = checkpoint->head.allocations;
        heap->peak_end_step = checkpoint->step;
    }
}

MT_INLINE void check_union_peaks(struct mt_checkpoint_state *checkpoint, uint32_t grown_row)
{
    mt_checkpoint_state_sum_heaps(checkpoint);
    check_peak(checkpoint, MT_KEPT(checkpoint, heap, MT_TREND_ALL + 1));
    if (grown_row != MT_TREND_MMAP + 1)
        check_peak(checkpoint, MT_KEPT(checkpoint, heap, MT_ROW_OF_ALLOCATORS));
}

/* Returns false if the id is in use. */
MT_INLINE bool on_allocate(struct mt_accumulator *accumulator, const struct mt_event *event,
                           const struct mt_event_state *state)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    if (MT_UNLIKELY(memcmp(&state->context, &accumulator->context, sizeof state->context) != 0 ||
                    !accumulator->context_row))
        adopt_context(accumulator, &state->context);
    struct mt_account_key key = {accumulator->context_row, (uint32_t)state->node};
    uint32_t account = MT_TABLE_CLAIM(&checkpoint->accounts, &key);
    const struct mt_kept_context *context = MT_KEPT(checkpoint, context, accumulator->context_row);
    double weight = sampler_weight(&context->key, event->bytes);
    if (MT_UNLIKELY(context->key.sampler_kind == MT_SAMPLER_OBJECT || mt_tracer.config.timing))
        count_details(accumulator, event, account, weight);

    struct mt_packed_block *block = mt_kept_blocks_claim(&checkpoint->kept_blocks, event->id);
    struct mt_wide_block early;
    bool was_awaited = block->account;
    if (MT_UNLIKELY(was_awaited))
        early = mt_kept_blocks_read(&checkpoint->kept_blocks, block);
    if (MT_UNLIKELY(!account || (was_awaited && early.account)))
        return false;
    mt_kept_blocks_set(&checkpoint->kept_blocks, block, account, event->bytes, checkpoint->step);
    add_step(accumulator, (struct mt_block_step){event->bytes, weight, account, .kind = MT_SUM_ALLOCATED});
    checkpoint->head.allocations++;

    struct mt_kept_heap *heap = MT_KEPT(checkpoint, heap, context->heap_row);
    heap->bytes += (double)(int64_t)event->bytes * weight;
    check_peak(checkpoint, heap);
    if (context->heap_row <= MT_TREND_ALL)
        check_union_peaks(checkpoint, context->heap_row);
    if (MT_UNLIKELY(was_awaited))
        catch_up(accumulator, event->id, &early, event->bytes);
    return true;
}

enum mt_event_kind mt_block_steps_run(struct mt_accumulator *accumulator, struct mt_event *event,
                                      uint64_t *events)
{
    for (; *events; --*events) {
        if (MT_UNLIKELY(accumulator->step_count > MT_BATCH_STEPS - MT_MOST_STEPS_PER_EVENT))
            mt_block_steps_flush(accumulator);
        enum mt_event_kind kind = mt_merge_next(accumulator->merge, event);
        if (kind == MT_EVENT_ALLOCATE) {
            if (!on_allocate(accumulator, event, &mt_merge_stream(accumulator->merge)->state))
                return MT_EVENT_BROKEN;
        } else if (kind == MT_EVENT_FREE || kind == MT_EVENT_FREE_TEMPORARY || kind == MT_EVENT_THIN_OUT) {
            static const enum mt_block_end endings[] = {[MT_EVENT_FREE] = MT_END_FREED,
                                                        [MT_EVENT_FREE_TEMPORARY] = MT_END_TEMPORARY,
                                                        [MT_EVENT_THIN_OUT] = MT_END_THINNED_OUT};
            on_end(accumulator, event->id, endings[kind]);
        } else if (kind == MT_EVENT_THIN_KEEP) {
            on_change(accumulator, event->id, &(struct mt_wide_block){.interval = event->interval});
        } else if (kind == MT_EVENT_SHRINK) {
            on_change(accumulator, event->id, &(struct mt_wide_block){.bytes = event->bytes});
        } else if (kind != MT_EVENT_STATE) {
            --*events;
            return kind;
        }
    }
    return MT_EVENT_STATE;
}

/* `open_step` is the first since the last moment. */
MT_INLINE void add_to_sums(struct mt_checkpoint_state *checkpoint, const struct mt_block_step *step,
                           uint32_t open_step)
{
    if (step->kind == MT_SUM_HELD && step->from >= open_step)
        return;
    uint32_t now = checkpoint->moments.count + 1;
    double bytes = (double)(int64_t)step->bytes, weight = step->weight;
    struct mt_checkpoint_amount amount = {bytes * weight, weight, bytes,
                                          bytes * bytes * weight * (weight - 1), 1};
    struct mt_sum_key key = {step->account, now, step->kind, now, now, 0};
    if (step->kind <= MT_SUM_CPU) {
        if (step->bytes && !(checkpoint->head.flags & MT_CHECKPOINT_NO_BUCKETS))
            key.bucket = 64 - __builtin_clzll(step->bytes);
    } else if (step->born < open_step) {
        key.born = mt_checkpoint_state_moment_after(checkpoint, step->born);
        key.from =
            step->from == step->born ? key.born : mt_checkpoint_state_moment_after(checkpoint, step->from);
    }
    mt_checkpoint_state_add_sum(&checkpoint->sums, key, &amount);
}

static void add_peak_moment(struct mt_checkpoint_state *checkpoint, uint32_t heap_row, uint32_t end_step)
{
    const struct mt_kept_heap *heap = MT_KEPT(checkpoint, heap, heap_row);
    struct mt_checkpoint_moment moment = {heap->peak_ns, 0, heap->peak_allocations, false, checkpoint->rss};
    mt_checkpoint_state_add_moment(checkpoint, &moment, end_step);
}

void mt_block_steps_flush(struct mt_accumulator *accumulator)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    uint32_t first = checkpoint->step - (uint32_t)accumulator->step_count;
    for (uint32_t row = 1; row <= checkpoint->heaps.count; row++)
        if (MT_KEPT(checkpoint, heap, row)->peak_end_step > first)
            accumulator->steps[MT_KEPT(checkpoint, heap, row)->peak_end_step - 1 - first].peaked_row =
                (uint16_t)row;
    uint32_t open_step = MT_KEPT(checkpoint, moment, checkpoint->moments.count)->end_step;
    for (uint32_t i = 0; i < accumulator->step_count; i++) {
        add_to_sums(checkpoint, &accumulator->steps[i], open_step);
        if (MT_UNLIKELY(accumulator->steps[i].peaked_row))
            add_peak_moment(checkpoint, accumulator->steps[i].peaked_row, open_step = first + i + 1);
    }
    accumulator->step_count = 0;
}

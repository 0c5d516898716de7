#include "tracer/condense/steps.h"

#include "common/weight.h"
#include "tracer/tracer.h"

MT_INLINE void add_step(struct mt_digest *digest, struct mt_step step)
{
    digest->steps[digest->step_count++] = step;
    digest->past->step++;
}

MT_INLINE double sampler_weight(const struct mt_past_context *context, uint64_t bytes)
{
    return mt_sample_weight(context->sampler_kind, context->interval, bytes);
}

void mt_steps_note_sampler(struct mt_kept_heap *heap, uint64_t kind, uint64_t interval)
{
    if (kind == MT_SAMPLER_BYTES)
        heap->byte_interval = MT_MAX(heap->byte_interval, interval);
    else if (kind == MT_SAMPLER_OBJECT && interval > 1)
        heap->object_interval = MT_MAX(heap->object_interval, interval);
}

MT_INLINE const struct mt_kept_context *context_of(const struct mt_past *past, uint32_t account)
{
    return MT_KEPT(past, context, MT_KEPT(past, account, account)->key.context);
}

MT_INLINE struct mt_kept_heap *heap_of(const struct mt_past *past, uint32_t account)
{
    return MT_KEPT(past, heap, context_of(past, account)->heap_row);
}

MT_INLINE double weight_of(const struct mt_past *past, const struct mt_odd_survivor *block)
{
    return block->weight > 0 ? block->weight
                             : sampler_weight(&context_of(past, block->account)->key, block->bytes);
}

/* Ends the time in which the block had its present size and weight. */
MT_INLINE void leave(struct mt_digest *digest, const struct mt_odd_survivor *block, uint32_t born,
                     enum mt_sum_kind kind)
{
    double weight = weight_of(digest->past, block);
    heap_of(digest->past, block->account)->bytes -= (double)(int64_t)block->bytes * weight;
    add_step(digest, (struct mt_step){block->bytes, weight, block->account, born, block->from, .kind = kind});
}

static void reweigh(struct mt_digest *digest, struct mt_survivor *block, uint64_t bytes, double weight)
{
    struct mt_odd_survivor *odd = mt_survivors_widen(&digest->past->survivors, block);
    leave(digest, odd, block->born, MT_SUM_HELD);
    *odd = (struct mt_odd_survivor){
        .bytes = bytes, .weight = weight, .account = odd->account, .from = digest->past->step - 1};
    heap_of(digest->past, odd->account)->bytes += (double)bytes * weight;
}

MT_INLINE void on_end(struct mt_digest *digest, uint64_t id, enum mt_fate fate)
{
    struct mt_survivors *survivors = &digest->past->survivors;
    uint32_t page;
    struct mt_survivor *block = mt_survivors_find(survivors, id, &page);
    struct mt_odd_survivor whole = block ? mt_survivors_read(survivors, block) : (struct mt_odd_survivor){0};
    if (MT_UNLIKELY(!whole.account)) {
        mt_survivors_await(survivors, id, &(struct mt_odd_survivor){.fate = fate});
        return;
    }
    leave(digest, &whole, block->born, fate == MT_FATE_TEMPORARY ? MT_SUM_TEMPORARY : MT_SUM_HELD);
    mt_survivors_remove(survivors, page, block);
}

/* `change` has the interval that the block is thinned to, and the bytes that it loses. */
static void on_change(struct mt_digest *digest, uint64_t id, const struct mt_odd_survivor *change)
{
    struct mt_past *past = digest->past;
    uint32_t page;
    struct mt_survivor *block = mt_survivors_find(&past->survivors, id, &page);
    struct mt_odd_survivor whole =
        block ? mt_survivors_read(&past->survivors, block) : (struct mt_odd_survivor){0};
    if (!whole.account) {
        mt_survivors_await(&past->survivors, id, change);
        return;
    }
    mt_steps_note_sampler(heap_of(past, whole.account), MT_SAMPLER_BYTES, change->interval);
    double weight = weight_of(past, &whole),
           thinned = mt_sample_weight(MT_SAMPLER_BYTES, change->interval, whole.bytes);
    /* The chance of having been sampled came from the first size, so shrinking keeps the weight. */
    if (change->bytes && change->bytes >= whole.bytes)
        on_end(digest, id, MT_FATE_FREED);
    else if (change->bytes || thinned > weight)
        reweigh(digest, block, whole.bytes - change->bytes, MT_MAX(weight, thinned));
}

static MT_NOINLINE void catch_up(struct mt_digest *digest, uint64_t id, const struct mt_odd_survivor *early,
                                 uint64_t bytes)
{
    if (early->interval || early->bytes)
        on_change(digest, id, early);
    if (early->fate != MT_FATE_LIVE && (!early->bytes || early->bytes < bytes))
        on_end(digest, id, early->fate);
}

static MT_NOINLINE void adopt_context(struct mt_digest *digest, const struct mt_event_context *context)
{
    struct mt_past *past = digest->past;
    struct mt_past_context key = {mt_past_thread(past, context->thread), context->heap, context->scope,
                                  context->sampler_kind, context->interval};
    digest->context = *context;
    digest->context_row = mt_past_context(past, &key);
    uint32_t heap = MT_KEPT(past, context, digest->context_row)->heap_row;
    mt_steps_note_sampler(MT_KEPT(past, heap, heap), key.sampler_kind, key.interval);
}

static MT_NOINLINE void count_details(struct mt_digest *digest, const struct mt_event *event,
                                      uint32_t account, double weight)
{
    struct mt_kept_heap *heap = heap_of(digest->past, account);
    if (digest->context.sampler_kind == MT_SAMPLER_OBJECT)
        heap->largest_bytes = MT_MAX(heap->largest_bytes, event->bytes);
    if (!mt_tracer.config.timing)
        return;
    heap->unseen_cpu_ns = MT_MAX(heap->unseen_cpu_ns, (double)event->cpu_ns * (weight - 1));
    add_step(digest, (struct mt_step){event->cpu_ns, weight, account, .kind = MT_SUM_CPU});
}

/* Returns false if the id is in use. */
MT_INLINE bool on_allocate(struct mt_digest *digest, const struct mt_event *event,
                           const struct mt_event_state *state)
{
    struct mt_past *past = digest->past;
    if (MT_UNLIKELY(memcmp(&state->context, &digest->context, sizeof state->context) != 0 ||
                    !digest->context_row))
        adopt_context(digest, &state->context);
    struct mt_account_key key = {digest->context_row, (uint32_t)state->node};
    uint32_t account = MT_TABLE_CLAIM(&past->accounts, &key);
    const struct mt_kept_context *context = MT_KEPT(past, context, digest->context_row);
    double weight = sampler_weight(&context->key, event->bytes);
    if (MT_UNLIKELY(context->key.sampler_kind == MT_SAMPLER_OBJECT || mt_tracer.config.timing))
        count_details(digest, event, account, weight);

    struct mt_survivor *block = mt_survivors_claim(&past->survivors, event->id);
    struct mt_odd_survivor early;
    bool was_awaited = block->account;
    if (MT_UNLIKELY(was_awaited))
        early = mt_survivors_read(&past->survivors, block);
    if (MT_UNLIKELY(!account || (was_awaited && early.account)))
        return false;
    mt_survivors_set(&past->survivors, block, account, event->bytes, past->step);
    add_step(digest, (struct mt_step){event->bytes, weight, account, .kind = MT_SUM_ALLOCATED});
    past->head.allocations++;

    struct mt_kept_heap *heap = MT_KEPT(past, heap, context->heap_row);
    heap->bytes += (double)(int64_t)event->bytes * weight;
    heap->trend_most_bytes = MT_MAX(heap->trend_most_bytes, heap->bytes);
    if (heap->bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->bytes;
        heap->peak_ns = past->head.time_ns;
        heap->peak_allocations = past->head.allocations;
        heap->peak_end_step = past->step;
    }
    if (MT_UNLIKELY(was_awaited))
        catch_up(digest, event->id, &early, event->bytes);
    return true;
}

enum mt_event_kind mt_steps_run(struct mt_digest *digest, struct mt_event *event, uint64_t *events)
{
    for (; *events; --*events) {
        if (MT_UNLIKELY(digest->step_count > MT_BATCH_STEPS - MT_MOST_STEPS_PER_EVENT))
            mt_steps_flush(digest);
        enum mt_event_kind kind = mt_merge_next(digest->merge, event);
        if (kind == MT_EVENT_ALLOCATE) {
            if (!on_allocate(digest, event, &mt_merge_stream(digest->merge)->state))
                return MT_EVENT_BROKEN;
        } else if (kind == MT_EVENT_FREE || kind == MT_EVENT_FREE_TEMPORARY || kind == MT_EVENT_THIN_OUT) {
            static const enum mt_fate fates[] = {[MT_EVENT_FREE] = MT_FATE_FREED,
                                                 [MT_EVENT_FREE_TEMPORARY] = MT_FATE_TEMPORARY,
                                                 [MT_EVENT_THIN_OUT] = MT_FATE_THINNED_OUT};
            on_end(digest, event->id, fates[kind]);
        } else if (kind == MT_EVENT_THIN_KEEP) {
            on_change(digest, event->id, &(struct mt_odd_survivor){.interval = event->interval});
        } else if (kind == MT_EVENT_SHRINK) {
            on_change(digest, event->id, &(struct mt_odd_survivor){.bytes = event->bytes});
        } else if (kind != MT_EVENT_STATE) {
            --*events;
            return kind;
        }
    }
    return MT_EVENT_STATE;
}

/* `open_step` is the first since the last moment. */
MT_INLINE void add_to_sums(struct mt_past *past, const struct mt_step *step, uint32_t open_step)
{
    if (step->kind == MT_SUM_HELD && step->from >= open_step)
        return;
    uint32_t now = past->moments.count + 1;
    double bytes = (double)(int64_t)step->bytes, weight = step->weight;
    struct mt_past_amount amount = {bytes * weight, weight, bytes, bytes * bytes * weight * (weight - 1), 1};
    struct mt_sum_key key = {step->account, now, step->kind, now, now, 0};
    if (step->kind <= MT_SUM_CPU) {
        if (step->bytes && !(past->head.flags & MT_PAST_NO_BUCKETS))
            key.bucket = 64 - __builtin_clzll(step->bytes);
    } else if (step->born < open_step) {
        key.born = mt_past_moment_after(past, step->born);
        key.from = step->from == step->born ? key.born : mt_past_moment_after(past, step->from);
    }
    mt_past_add_sum(&past->sums, key, &amount);
}

static void add_peak_moment(struct mt_past *past, uint32_t account, uint32_t end_step)
{
    const struct mt_kept_heap *heap = heap_of(past, account);
    struct mt_past_moment moment = {heap->peak_ns, 0, heap->peak_allocations, false, past->rss};
    mt_past_add_moment(past, &moment, end_step);
}

void mt_steps_flush(struct mt_digest *digest)
{
    struct mt_past *past = digest->past;
    uint32_t first = past->step - (uint32_t)digest->step_count;
    for (uint32_t row = 1; row <= past->heaps.count; row++)
        if (MT_KEPT(past, heap, row)->peak_end_step > first)
            digest->steps[MT_KEPT(past, heap, row)->peak_end_step - 1 - first].is_peak = true;
    uint32_t open_step = MT_KEPT(past, moment, past->moments.count)->end_step;
    for (uint32_t i = 0; i < digest->step_count; i++) {
        add_to_sums(past, &digest->steps[i], open_step);
        if (MT_UNLIKELY(digest->steps[i].is_peak))
            add_peak_moment(past, digest->steps[i].account, open_step = first + i + 1);
    }
    digest->step_count = 0;
}

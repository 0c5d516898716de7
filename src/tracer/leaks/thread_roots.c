#include "tracer/leaks/thread_roots.h"

#include "common/page_size.h"
#include "tracer/libc/exports.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/os/memory.h"
#include "tracer/stack/unwind.h"
#include "tracer/state/after_fork.h"

enum { MOST_FOREIGN_STACK_BYTES = 1 << 20, MOST_FRAMES = 4096, FIRST_FRAME_BYTES = 1024 };

static uintptr_t first_descriptor;

MT_KEPT_AFTER_FORK(first_descriptor);

struct threads {
    struct mt_marker *marker;
    const struct mt_thread_pause *pause;
    struct mt_thread_layout layout;
    uintptr_t coroutine_start;
    struct mt_range scans_frames;
    bool read_all_registers;
};

void mt_thread_roots_start(void)
{
    first_descriptor = mt_thread_layout_own_descriptor();
}

/* With guard pages that are no mappings of their own, one region may hold many threads' stacks. */
static struct mt_range stack_region(const struct mt_readable *readable, uintptr_t descriptor)
{
    bool is_first = descriptor == first_descriptor;
    const struct mt_region *region =
        mt_readable_region(readable, is_first ? mt_loader_first_stack_top() : descriptor);
    return region ? (struct mt_range){region->start,
                                      is_first ? region->end : mt_thread_layout_stack_top(descriptor)}
                  : (struct mt_range){0};
}

static uintptr_t lowest_above_guard(struct mt_range region)
{
    uintptr_t page = mt_page_round_down(region.end);
    while (page > region.start && mt_memory_is_readable(page - mt_page_bytes()))
        page -= mt_page_bytes();
    return page;
}

/* A coroutine's stack, or a signal handler's. Only the region says where one that is no block ends. Any block
 * or mapping is read whole, so here the dead frames count too. */
static void mark_foreign_stack(struct mt_marker *marker, uintptr_t in_use)
{
    const struct mt_region *region = mt_readable_region(marker->heap.readable, in_use);
    if (!mt_marker_value(marker, in_use) && region)
        mt_marker_range(marker,
                        (struct mt_range){in_use, MT_MIN(region->end, in_use + MOST_FOREIGN_STACK_BYTES)});
}

/* A coroutine's or a signal handler's stack may be an array in one of the thread's own frames. The frames
 * that switched to it then lie below it, and are in use too. */
static bool may_have_frames_below(const struct threads *threads, uintptr_t descriptor,
                                  const struct mt_thread_context *context)
{
    uintptr_t top = descriptor == first_descriptor ? mt_loader_first_stack_top()
                                                   : mt_thread_layout_first_sp(&threads->layout, descriptor);
    struct mt_registers frame = context->frame;
    uintptr_t innermost = frame.value[MT_REGISTER_SP];
    enum mt_unwind_result step = context->is_after_call ? MT_UNWIND_CALLER : MT_UNWIND_INTERRUPTED;
    for (int depth = 0; depth < MOST_FRAMES && step <= MT_UNWIND_INTERRUPTED; depth++) {
        if (frame.value[MT_REGISTER_IP] == threads->coroutine_start ||
            frame.value[MT_REGISTER_SP] < innermost)
            return true;
        step = mt_unwind_step(&frame, step == MT_UNWIND_INTERRUPTED, mt_unwind_read_checked, NULL);
    }
    return step == MT_UNWIND_OUTERMOST && frame.value[MT_REGISTER_SP] + FIRST_FRAME_BYTES < top;
}

/* Without a `context`, all of the stack may be in use. */
static void mark_thread(const struct threads *threads, int tid, uintptr_t descriptor,
                        const struct mt_thread_context *context)
{
    struct mt_marker *marker = threads->marker;
    marker->source =
        (struct mt_root_source){MT_ROOT_STACK, .tid = tid, .descriptor = descriptor, .context = context};
    struct mt_range stack = stack_region(marker->heap.readable, descriptor);
    bool is_on_it = context && context->stack >= stack.start && context->stack < stack.end;
    if (is_on_it && !may_have_frames_below(threads, descriptor, context))
        stack.start = context->stack;
    else
        stack.start = lowest_above_guard(stack);
    struct mt_range skipped = threads->scans_frames;
    if (stack.start < skipped.start && skipped.end <= stack.end) {
        mt_marker_range(marker, (struct mt_range){stack.start, skipped.start});
        mt_marker_range(marker, (struct mt_range){skipped.end, stack.end});
    } else {
        mt_marker_range(marker, stack);
    }
    if (context && context->stack - stack.start >= stack.end - stack.start)
        mark_foreign_stack(marker, context->frame.value[MT_REGISTER_SP]);
    for (size_t i = 0; context && i < MT_COUNT(context->registers); i++)
        mt_marker_range(marker, context->registers[i]);
    marker->source.kind = MT_ROOT_THREAD_LOCAL;
    mt_marker_range(marker, mt_thread_layout_storage(&threads->layout, descriptor));
}

static void mark_paused(const struct threads *threads, const struct mt_other_thread *thread)
{
    if (thread->at_barrier) {
        mark_thread(threads, thread->tid, thread->at_barrier->descriptor, &thread->at_barrier->context);
        return;
    }
    struct mt_thread_context context;
    mt_arch_tracee_describe(&thread->tracee, &context);
    mark_thread(threads, thread->tid, mt_arch_tracee_descriptor(&thread->tracee), &context);
}

/* The loader's blocks are roots, but those that hold an ended thread's data are only kept for the next
 * thread. */
static void retire_storage(uintptr_t descriptor, int tid, void *context)
{
    const struct threads *threads = context;
    struct mt_block_index *index = threads->marker->heap.index;
    struct mt_range vector = mt_thread_layout_tls_vector(descriptor, mt_memory_is_readable);
    struct mt_indexed_block *block = mt_block_index_find(index, vector.start);
    if (tid > 0 || !block || vector.end > block->start + block->bytes)
        return;
    block->colour = MT_REACHABLE;
    for (const uintptr_t *word = mt_first_word(vector); word < mt_end_of_words(vector); word++) {
        block = mt_block_index_find(index, *word);
        if (block && block->is_root) {
            block->is_root = false;
            block->is_libcs = true;
        }
    }
}

/* The descriptor of a thread that has ended, or not yet begun, holds its result or its argument. */
static void mark_listed(uintptr_t descriptor, int tid, void *context)
{
    struct threads *threads = context;
    const struct mt_other_thread *thread = mt_thread_pause_find(threads->pause, tid);
    if (thread && !mt_other_thread_is_paused(thread) && !thread->ended) {
        threads->read_all_registers = false;
        mark_thread(threads, tid, descriptor, NULL);
    } else {
        threads->marker->source =
            (struct mt_root_source){MT_ROOT_THREAD_KEY, .tid = tid, .descriptor = descriptor};
        mt_marker_range(threads->marker,
                        (struct mt_range){descriptor, descriptor + threads->layout.descriptor_bytes});
    }
}

static bool can_read_descriptor(uintptr_t descriptor, void *context)
{
    const struct threads *threads = context;
    return mt_readable_covers(threads->marker->heap.readable, descriptor, threads->layout.descriptor_bytes);
}

struct stacks {
    const struct mt_readable *readable;
    struct mt_thread_layout layout;
    mt_range_visitor *visit;
    void *context;
};

static void visit_stack(uintptr_t descriptor, int tid, void *context)
{
    (void)tid;
    const struct stacks *stacks = context;
    stacks->visit(stack_region(stacks->readable, descriptor), stacks->context);
    stacks->visit(mt_thread_layout_storage(&stacks->layout, descriptor), stacks->context);
}

void mt_thread_roots_visit_stacks(const struct mt_readable *readable, mt_range_visitor *visit, void *context)
{
    struct stacks stacks = {readable, mt_thread_layout_measure(), visit, context};
    struct mt_thread_visitor visitor = {mt_memory_is_readable_for, visit_stack, &stacks};
    visit_stack(first_descriptor, 0, &stacks);
    mt_thread_layout_visit(&visitor);
    mt_thread_layout_visit_cached(&visitor);
}

bool mt_thread_roots_mark(struct mt_marker *marker, const struct mt_thread_pause *pause,
                          const struct mt_thread_context *own, struct mt_range scans_frames)
{
    struct threads threads = {
        marker, pause, mt_thread_layout_measure(), mt_thread_layout_coroutine_start(), scans_frames, true};
    struct mt_thread_visitor retire = {can_read_descriptor, retire_storage, &threads};
    mt_thread_layout_visit(&retire);
    mt_thread_layout_visit_cached(&retire);

    if (own)
        mark_thread(&threads, pause->own_tid, mt_thread_layout_own_descriptor(), own);
    bool has_lists =
        mt_thread_layout_visit(&(struct mt_thread_visitor){can_read_descriptor, mark_listed, &threads});
    const struct mt_other_thread *others = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++) {
        if (mt_other_thread_is_paused(&others[i]))
            mark_paused(&threads, &others[i]);
        else if (!others[i].ended && !has_lists)
            threads.read_all_registers = false;
    }
    /* The arguments and the first environment outlive the first thread. */
    marker->source = (struct mt_root_source){.kind = MT_ROOT_ENVIRONMENT};
    struct mt_range first = stack_region(marker->heap.readable, first_descriptor);
    mt_marker_range(marker, (struct mt_range){mt_loader_first_stack_top(), first.end});
    return threads.read_all_registers;
}

#include "tracer/leaks/thread_roots.h"

#include "tracer/libc/loader.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/state/after_fork.h"

enum { MOST_FOREIGN_STACK_BYTES = 1 << 20 };

static uintptr_t first_descriptor;

struct threads {
    struct mt_marker *marker;
    const struct mt_thread_pause *pause;
    struct mt_thread_layout layout;
    bool read_all_registers;
};

MT_KEPT_AFTER_FORK(first_descriptor);

void mt_thread_roots_start(void)
{
    first_descriptor = mt_thread_layout_own_descriptor();
}

static struct mt_range whole_stack(const struct mt_readable *readable, uintptr_t descriptor)
{
    bool is_first = descriptor == first_descriptor;
    const struct mt_region *region =
        mt_readable_region(readable, is_first ? mt_loader_first_stack_top() : descriptor);
    return region ? (struct mt_range){region->start,
                                      is_first ? region->end : mt_thread_layout_stack_top(descriptor)}
                  : (struct mt_range){0};
}

/* A coroutine's stack, or a signal handler's. Only the region says where one that is no block ends. Any block
 * or mapping is read whole, so here the dead frames count too. */
static void mark_foreign_stack(struct mt_marker *marker, uintptr_t in_use)
{
    struct mt_indexed_block *block = mt_block_index_find(marker->index, in_use);
    const struct mt_region *region = mt_readable_region(marker->readable, in_use);
    if (block)
        mt_marker_block(marker, block);
    else if (region)
        mt_marker_range(marker,
                        (struct mt_range){in_use, MT_MIN(region->end, in_use + MOST_FOREIGN_STACK_BYTES)});
}

/* `in_use` is the lowest address in use, or 0 if that is unknown. */
static void mark_memory(const struct threads *threads, uintptr_t descriptor, uintptr_t in_use)
{
    struct mt_marker *marker = threads->marker;
    struct mt_range stack = whole_stack(marker->readable, descriptor);
    if (in_use >= stack.start && in_use < stack.end)
        stack.start = in_use;
    else
        mark_foreign_stack(marker, in_use);
    mt_marker_range(marker, stack);
    mt_marker_range(marker, mt_thread_layout_storage(&threads->layout, descriptor));
}

static void mark_paused(const struct threads *threads, const struct mt_paused_thread *thread)
{
    for (size_t i = 0; i < MT_COUNT(thread->registers); i++)
        mt_marker_range(threads->marker, thread->registers[i]);
    mark_memory(threads, thread->descriptor, thread->stack);
}

/* The descriptor of a thread that has ended, or not yet begun, holds its result or its argument. */
static void mark_listed(uintptr_t descriptor, int tid, void *context)
{
    struct threads *threads = context;
    const struct mt_other_thread *thread = mt_thread_pause_find(threads->pause, tid);
    if (thread && !thread->paused && !thread->ended) {
        threads->read_all_registers = false;
        mark_memory(threads, descriptor, 0);
    } else {
        mt_marker_range(threads->marker,
                        (struct mt_range){descriptor, descriptor + threads->layout.descriptor_bytes});
    }
}

static bool can_read_descriptor(uintptr_t descriptor, void *context)
{
    const struct threads *threads = context;
    return mt_readable_covers(threads->marker->readable, descriptor, threads->layout.descriptor_bytes);
}

bool mt_thread_roots_mark(struct mt_marker *marker, const struct mt_thread_pause *pause,
                          const struct mt_paused_thread *own)
{
    struct threads threads = {
        .marker = marker, .pause = pause, .layout = mt_thread_layout_measure(), .read_all_registers = true};
    mark_paused(&threads, own);
    bool has_lists =
        mt_thread_layout_visit(&(struct mt_thread_visitor){can_read_descriptor, mark_listed, &threads});
    const struct mt_other_thread *others = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++) {
        if (others[i].paused)
            mark_paused(&threads, others[i].paused);
        else if (!others[i].ended && !has_lists)
            threads.read_all_registers = false;
    }
    /* The arguments and the first environment outlive the first thread. */
    struct mt_range first = whole_stack(marker->readable, first_descriptor);
    mt_marker_range(marker, (struct mt_range){mt_loader_first_stack_top(), first.end});
    return threads.read_all_registers;
}

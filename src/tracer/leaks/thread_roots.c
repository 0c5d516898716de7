/* glibc keeps a thread's descriptor, with its keys, just above its static TLS and, but for the first thread,
 * its stack. Sizes and offsets come from the symbols that it exports for debuggers. */
#include "tracer/leaks/stacks.h"

#include "common/format.h"
#include "tracer/exports.h"

#include <pthread.h>

enum { ASSUMED_TLS_BYTES = 64 << 10, MOST_FOREIGN_STACK_BYTES = 1 << 20, MOST_THREADS = 1 << 22 };

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static uintptr_t first_descriptor;

struct threads {
    struct mt_marker *marker;
    const struct mt_halt *halt;
    size_t descriptor_bytes, tls_bytes; /* the second includes the first */
    bool read_all_registers;
};

void mt_stacks_start(void)
{
    first_descriptor = (uintptr_t)pthread_self();
}

static void measure(struct threads *threads)
{
    const uint32_t *descriptor_bytes = mt_exports_find_next("_thread_db_sizeof_pthread").address;
    void (*get_tls_size)(size_t *, size_t *) = mt_exports_find_next("_dl_get_tls_static_info").address;
    threads->descriptor_bytes = descriptor_bytes ? *descriptor_bytes : MT_PAGE_BYTES;
    threads->tls_bytes = ASSUMED_TLS_BYTES;
    if (get_tls_size)
        get_tls_size(&threads->tls_bytes, &(size_t){0});
}

static struct mt_range whole_stack(const struct mt_readable *readable, uintptr_t descriptor)
{
    bool is_first = descriptor == first_descriptor;
    const struct mt_region *region =
        mt_readable_region(readable, is_first ? (uintptr_t)__libc_stack_end : descriptor);
    return region ? (struct mt_range){region->start, is_first ? region->end : descriptor}
                  : (struct mt_range){0};
}

/* A coroutine's stack, or a signal handler's. Only the region says where one that is no block ends. Any block
 * or mapping is read whole, so here the dead frames count too. */
static void mark_foreign_stack(struct mt_marker *marker, uintptr_t in_use)
{
    struct mt_indexed *block = mt_index_find(marker->index, in_use);
    const struct mt_region *region = mt_readable_region(marker->readable, in_use);
    if (block)
        mt_mark_block(marker, block);
    else if (region)
        mt_mark_range(marker,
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
    mt_mark_range(marker, stack);
    uintptr_t top = descriptor + threads->descriptor_bytes;
    mt_mark_range(marker, (struct mt_range){top - threads->tls_bytes, top});
}

static void mark_halted(const struct threads *threads, const struct mt_halted *thread)
{
    for (size_t i = 0; i < MT_COUNT(thread->registers); i++)
        mt_mark_range(threads->marker, thread->registers[i]);
    mark_memory(threads, thread->descriptor, thread->stack);
}

/* The descriptor of a thread that has ended, or not yet begun, holds its result or its argument. */
static void mark_listed(struct threads *threads, uintptr_t descriptor, int tid)
{
    const struct mt_other_thread *thread = mt_halt_find(threads->halt, tid);
    if (thread && !thread->halted && !thread->ended) {
        threads->read_all_registers = false;
        mark_memory(threads, descriptor, 0);
    } else {
        mt_mark_range(threads->marker, (struct mt_range){descriptor, descriptor + threads->descriptor_bytes});
    }
}

/* Returns false if this libc does not describe the list. A field's description ends in its offset. */
static bool mark_list(struct threads *threads, const char *list_name)
{
    enum { OFFSET = 2 };
    const char *loader = mt_exports_find_next("_rtld_global").address;
    const uint32_t *list = mt_exports_find_next(list_name).address,
                   *link = mt_exports_find_next("_thread_db_pthread_list").address,
                   *tid = mt_exports_find_next("_thread_db_pthread_tid").address;
    if (!loader || !list || !link || !tid)
        return false;
    const uintptr_t *head = (const uintptr_t *)(loader + list[OFFSET]);
    uintptr_t at = *head;
    for (size_t i = 0; at != (uintptr_t)head && i < MOST_THREADS; i++, at = *(const uintptr_t *)at) {
        uintptr_t descriptor = at - link[OFFSET];
        if (!mt_readable_covers(threads->marker->readable, descriptor, threads->descriptor_bytes))
            break;
        mark_listed(threads, descriptor, *(const int *)(descriptor + tid[OFFSET]));
    }
    return true;
}

bool mt_stacks_mark(struct mt_marker *marker, const struct mt_halt *halt, const struct mt_halted *own)
{
    struct threads threads = {.marker = marker, .halt = halt, .read_all_registers = true};
    measure(&threads);
    mark_halted(&threads, own);
    bool has_lists = mark_list(&threads, "_thread_db_rtld_global__dl_stack_used") &&
                     mark_list(&threads, "_thread_db_rtld_global__dl_stack_user");
    const struct mt_other_thread *others = halt->threads.items;
    for (size_t i = 0; i < halt->threads.count; i++) {
        if (others[i].halted)
            mark_halted(&threads, others[i].halted);
        else if (!others[i].ended && !has_lists)
            threads.read_all_registers = false;
    }
    /* The arguments and the first environment outlive the first thread. */
    struct mt_range first = whole_stack(marker->readable, first_descriptor);
    mt_mark_range(marker, (struct mt_range){(uintptr_t)__libc_stack_end, first.end});
    return threads.read_all_registers;
}

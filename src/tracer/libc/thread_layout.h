/* thread_layout.h: where glibc keeps a thread. Its descriptor, which holds its keys, lies beside its static
 * TLS and, but for the first thread, at the top of its stack. Sizes and offsets come from the symbols that
 * glibc exports for debuggers, or before 2.34 from old_threads.h. */
#pragma once

#include "tracer/libc/loader.h"
#include "tracer/libc/old_threads.h"

#include <pthread.h>

struct mt_thread_layout {
    size_t descriptor_bytes, tls_bytes; /* the second includes the first */
};

struct mt_thread_layout mt_thread_layout_measure(void);

static inline uintptr_t mt_thread_layout_own_descriptor(void)
{
    return (uintptr_t)pthread_self();
}

/* For any thread but the first. No frame lies above this. */
static inline uintptr_t mt_thread_layout_stack_top(uintptr_t descriptor)
{
    return descriptor;
}

/* The descriptor and the static TLS together. */
static inline struct mt_range mt_thread_layout_storage(const struct mt_thread_layout *layout,
                                                       uintptr_t descriptor)
{
    uintptr_t start = descriptor;
    if (MT_ARCH_TLS_IS_BELOW_DESCRIPTOR)
        start -= layout->tls_bytes - layout->descriptor_bytes;
    return (struct mt_range){start, start + layout->tls_bytes};
}

/* The stack pointer with which any thread but the first starts. Where TLS lies above the descriptor, libc
 * leaves the room of a second descriptor below it. */
static inline uintptr_t mt_thread_layout_first_sp(const struct mt_thread_layout *layout, uintptr_t descriptor)
{
    return MT_ARCH_TLS_IS_BELOW_DESCRIPTOR ? mt_thread_layout_storage(layout, descriptor).start
                                           : descriptor - layout->descriptor_bytes;
}

/* Visits the threads that have not been joined, whether or not they run. The others must be paused. Returns
 * false if this libc does not describe its lists. */
bool mt_thread_layout_visit(const struct mt_thread_visitor *visitor);

/* The same for ended threads whose stacks, and thread-local data, libc keeps for new ones. Their tid is 0 or
 * -1. */
void mt_thread_layout_visit_cached(const struct mt_thread_visitor *visitor);

/* The vector that points to a thread's thread-local data in modules that were loaded later. Empty if unknown.
 */
struct mt_range mt_thread_layout_tls_vector(uintptr_t descriptor, bool (*can_read)(uintptr_t address));

/* The thread's copy of the module's thread-local variables. Empty if it has none. */
struct mt_range mt_thread_layout_variables(uintptr_t descriptor, const struct link_map *module,
                                           bool (*can_read)(uintptr_t address));

/* Gives a thread that libc did not start zeroed thread-local data, and enough of a descriptor for the tracer.
 */
size_t mt_thread_layout_bytes_to_adopt(const struct mt_thread_layout *layout);
void mt_thread_layout_adopt(const struct mt_thread_layout *layout, char *memory);

/* The address to which the function of a makecontext() coroutine returns. */
uintptr_t mt_thread_layout_coroutine_start(void);

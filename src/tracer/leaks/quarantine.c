#include "tracer/leaks/quarantine.h"

#include "tracer/libc/exports.h"
#include "tracer/libc/libc.h"
#include "tracer/os/memory.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum { MOST_BYTES = 16 << 20, LARGEST_BLOCK_BYTES = 1 << 20, OVERHEAD_BYTES = 40, SLOTS = 1 << 18 };

/* A ring, oldest first. Whoever empties a slot frees its block, so no lock is needed. */
static _Atomic(void *) *slots;
static _Atomic size_t oldest, newest, held_bytes;

static mt_free_fn *real_free;
static size_t (*usable_size)(void *block);

MT_KEPT_AFTER_FORK(slots, oldest, newest, held_bytes, real_free, usable_size, mt_thread.frees_unknown_block);

static void replace(size_t turn, void *block)
{
    void *released = atomic_exchange(&slots[turn % SLOTS], block);
    if (!released)
        return;
    held_bytes -= usable_size(released) + OVERHEAD_BYTES;
    real_free(released);
}

static void release_down_to(size_t bytes)
{
    for (size_t turn = oldest; held_bytes > bytes && turn != newest; turn = oldest)
        if (atomic_compare_exchange_weak(&oldest, &turn, turn + 1))
            replace(turn, NULL);
}

/* A block that was not live may be here already. The allocator must then see both frees, and abort. */
static void delay_free(void *block)
{
    bool is_known = !mt_thread.frees_unknown_block && mt_tracer_is_tracing();
    mt_thread.frees_unknown_block = false;
    if (block && !is_known)
        release_down_to(0);
    size_t bytes = block && is_known ? usable_size(block) : SIZE_MAX;
    if (bytes > LARGEST_BLOCK_BYTES) {
        real_free(block);
        return;
    }
    held_bytes += bytes + OVERHEAD_BYTES;
    replace(newest++, block);
    release_down_to(MOST_BYTES);
}

/* Other allocators can destroy a whole heap, with the blocks that wait here. A program that asks glibc for
 * its figures may be testing that a free took effect. */
mt_free_fn *mt_quarantine_wrap(mt_free_fn *real)
{
    static const char *const askers[] = {"mallinfo", "mallinfo2", "malloc_info", "malloc_stats"};
    const struct link_map *allocator = mt_loader_module_at((const void *)real);
    if (!mt_libc_is_module(allocator) || mt_exports_find_next("malloc").module != allocator)
        return real;
    for (size_t i = 0; i < MT_COUNT(askers); i++)
        if (mt_exports_is_imported(askers[i]))
            return real;
    real_free = real;
    usable_size = mt_exports_find_in(allocator, "malloc_usable_size");
    slots = mt_memory_map(SLOTS * sizeof *slots);
    return slots ? delay_free : real;
}

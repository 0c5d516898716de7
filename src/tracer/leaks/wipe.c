#include "tracer/leaks/wipe.h"

#include "arch/compiler.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/libc/libc.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum { ASK_KERNEL_FROM_PAGES = 4, PAGES_AT_ONCE = 256, LAZY_BINDING_STACK_BYTES = 5 << 10 };

/* Of the allocator under malloc. Where it lacks a function, another serves the call: libc's pvalloc under
 * jemalloc, or a second allocator's own interface. Asking about such a block would crash. */
static _Atomic(size_t (*)(void *block)) usable_size;
static _Atomic bool is_foreign[MT_ENTRY_COUNT];
static _Atomic bool has_foreign_blocks;

MT_KEPT_AFTER_FORK(usable_size, is_foreign, has_foreign_blocks);

static const char *function_behind(enum mt_entry entry)
{
    static const char *const names[MT_ENTRY_COUNT] = {[MT_ENTRY_POSIX_MEMALIGN] = "posix_memalign",
                                                      [MT_ENTRY_ALIGNED_ALLOC] = "aligned_alloc",
                                                      [MT_ENTRY_MEMALIGN] = "memalign",
                                                      [MT_ENTRY_VALLOC] = "valloc",
                                                      [MT_ENTRY_PVALLOC] = "pvalloc",
                                                      [MT_ENTRY_MALLOCX] = "mallocx",
                                                      [MT_ENTRY_RALLOCX] = "rallocx",
                                                      [MT_ENTRY_XALLOCX] = "xallocx",
                                                      [MT_ENTRY_MIMALLOC] = "mi_malloc",
                                                      [MT_ENTRY_TCMALLOC] = "tc_malloc"};
    bool is_aligned_new = entry >= MT_ENTRY_NEW_ALIGNED && entry <= MT_ENTRY_NEW_ARRAY_ALIGNED_NOTHROW;
    return is_aligned_new ? "posix_memalign" : names[entry] ? names[entry] : "malloc";
}

void mt_wipe_note_stack(size_t bytes)
{
    uint32_t depth = mt_arch_wipe_bytes;
    while (bytes / 4 < depth &&
           !atomic_compare_exchange_weak(&mt_arch_wipe_bytes, &depth, (uint32_t)bytes / 4)) {
    }
}

void mt_wipe_allocator_is_ready(void)
{
    /* Its functions are bound at their first call, and the loader saves all registers below its frames. */
    if (mt_exports_find_next("tc_malloc").address)
        mt_arch_wipe_bytes = LAZY_BINDING_STACK_BYTES;
    usable_size = mt_exports_find_in(mt_exports_find_next("malloc").module, "malloc_usable_size");
}

void mt_wipe_start(void)
{
    const struct link_map *allocator = mt_exports_find_next("malloc").module;
    if (mt_libc_is_module(allocator))
        mt_wipe_allocator_is_ready();
    for (enum mt_entry entry = 0; entry < MT_ENTRY_COUNT; entry++)
        is_foreign[entry] = !mt_exports_find_in(allocator, function_behind(entry));
}

void mt_wipe_note_second_allocator(void)
{
    has_foreign_blocks = true;
    for (enum mt_entry entry = 0; entry < MT_ENTRY_COUNT; entry++)
        is_foreign[entry] = true;
}

static bool can_measure(enum mt_entry entry)
{
    bool is_own = !is_foreign[entry];
    if (!is_own)
        has_foreign_blocks = true;
    return is_own && usable_size;
}

size_t mt_wipe_kept_bytes(void *block, enum mt_entry entry)
{
    return !block ? 0 : can_measure(entry) ? usable_size(block) : SIZE_MAX;
}

/* Reading a fresh page does not make it resident; writing would. */
static void clear_if_dirty(char *start, const char *end)
{
    size_t bytes = (size_t)(end - start);
    if (*start || memcmp(start, start + 1, bytes - 1) != 0)
        memset(start, 0, bytes);
}

static void clear_pages(char *start, char *end)
{
    bool ask_kernel = (size_t)(end - start) >= ASK_KERNEL_FROM_PAGES * mt_page_bytes();
    uint8_t resident[PAGES_AT_ONCE];
    char *page = start - (uintptr_t)start % mt_page_bytes();
    for (size_t i = 0; page < end; page += mt_page_bytes(), i = (i + 1) % PAGES_AT_ONCE) {
        if (ask_kernel && i == 0)
            ask_kernel =
                MT_SYSCALL(SYS_mincore, page, MT_MIN((size_t)(end - page), PAGES_AT_ONCE * mt_page_bytes()),
                           resident) == 0;
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel has filled it
        if (!ask_kernel || resident[i] & 1)
            clear_if_dirty(MT_MAX(page, start), MT_MIN(page + mt_page_bytes(), end));
    }
}

/* The slack past `size` is cleared too: a later resize in place makes it part of the block. */
void mt_wipe_block(void *block, size_t size, size_t kept_bytes, enum mt_entry entry)
{
    size_t from = MT_MIN(kept_bytes, size), to = can_measure(entry) ? usable_size(block) : size;
    if (from >= to)
        return;
    if (to - from < mt_page_bytes())
        memset((char *)block + from, 0, to - from);
    else
        clear_pages((char *)block + from, (char *)block + to);
}

/* Unless all calls were watched from the start, a foreign block may have gone by. */
size_t (*mt_wipe_usable_size(void))(void *)
{
    return mt_tracer.config.scans && !has_foreign_blocks ? usable_size : NULL;
}

size_t (*mt_wipe_reach_of_blocks(void))(void *)
{
    static const char *const askers[] = {"malloc_usable_size", "mi_usable_size", "sallocx"};
    for (size_t i = 0; i < MT_COUNT(askers); i++)
        if (mt_exports_is_imported(askers[i]))
            return mt_wipe_usable_size();
    return NULL;
}

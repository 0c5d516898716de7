/* mimalloc.c: hooks for mimalloc's own interface. Each is a row that spells out its arguments:
 *
 *   h heap    p block to resize    n count    s size    a alignment    o offset
 *   t text to copy, whose length gives the size    m most bytes of that text    r where the result goes */
#include "common/page_size.h"
#include "extension.h"
#include "tracer/state/after_fork.h"

#include <errno.h>

enum {
    ZEROES = 1,
    FREES_ON_FAILURE = 2,
    IN_PLACE = 4,
    PAGE_ALIGNED = 8,
};

// clang-format off
#define ALLOCATORS(ROW) \
    ROW(mi_malloc, "s", 0)                        ROW(mi_heap_malloc, "hs", 0) \
    ROW(mi_malloc_small, "s", 0)                  ROW(mi_heap_malloc_small, "hs", 0) \
    ROW(mi_mallocn, "ns", 0)                      ROW(mi_heap_mallocn, "hns", 0) \
    ROW(mi_malloc_aligned, "sa", 0)               ROW(mi_heap_malloc_aligned, "hsa", 0) \
    ROW(mi_malloc_aligned_at, "sao", 0)           ROW(mi_heap_malloc_aligned_at, "hsao", 0) \
    ROW(mi_zalloc, "s", ZEROES)                   ROW(mi_heap_zalloc, "hs", ZEROES) \
    ROW(mi_zalloc_aligned, "sa", ZEROES)          ROW(mi_heap_zalloc_aligned, "hsa", ZEROES) \
    ROW(mi_zalloc_aligned_at, "sao", ZEROES)      ROW(mi_heap_zalloc_aligned_at, "hsao", ZEROES) \
    ROW(mi_calloc, "ns", ZEROES)                  ROW(mi_heap_calloc, "hns", ZEROES) \
    ROW(mi_calloc_aligned, "nsa", ZEROES)         ROW(mi_heap_calloc_aligned, "hnsa", ZEROES) \
    ROW(mi_calloc_aligned_at, "nsao", ZEROES)     ROW(mi_heap_calloc_aligned_at, "hnsao", ZEROES) \
    ROW(mi_realloc, "ps", 0)                      ROW(mi_heap_realloc, "hps", 0) \
    ROW(mi_reallocn, "pns", 0)                    ROW(mi_heap_reallocn, "hpns", 0) \
    ROW(mi_reallocf, "ps", FREES_ON_FAILURE)      ROW(mi_heap_reallocf, "hps", FREES_ON_FAILURE) \
    ROW(mi_realloc_aligned, "psa", 0)             ROW(mi_heap_realloc_aligned, "hpsa", 0) \
    ROW(mi_realloc_aligned_at, "psao", 0)         ROW(mi_heap_realloc_aligned_at, "hpsao", 0) \
    ROW(mi_rezalloc, "ps", ZEROES)                ROW(mi_heap_rezalloc, "hps", ZEROES) \
    ROW(mi_rezalloc_aligned, "psa", ZEROES)       ROW(mi_heap_rezalloc_aligned, "hpsa", ZEROES) \
    ROW(mi_rezalloc_aligned_at, "psao", ZEROES)   ROW(mi_heap_rezalloc_aligned_at, "hpsao", ZEROES) \
    ROW(mi_recalloc, "pns", ZEROES)               ROW(mi_heap_recalloc, "hpns", ZEROES) \
    ROW(mi_recalloc_aligned, "pnsa", ZEROES)      ROW(mi_heap_recalloc_aligned, "hpnsa", ZEROES) \
    ROW(mi_recalloc_aligned_at, "pnsao", ZEROES)  ROW(mi_heap_recalloc_aligned_at, "hpnsao", ZEROES) \
    ROW(mi_strdup, "t", 0)                        ROW(mi_heap_strdup, "ht", 0) \
    ROW(mi_strndup, "tm", 0)                      ROW(mi_heap_strndup, "htm", 0) \
    ROW(mi_aligned_recalloc, "pnsa", ZEROES)      ROW(mi_aligned_offset_recalloc, "pnsao", ZEROES) \
    ROW(mi_zalloc_small, "s", ZEROES)             ROW(mi_reallocarray, "pns", 0) \
    ROW(mi_expand, "ps", IN_PLACE)                ROW(mi_posix_memalign, "ras", 0) \
    ROW(mi_memalign, "as", 0)                     ROW(mi_aligned_alloc, "as", 0) \
    ROW(mi_valloc, "s", PAGE_ALIGNED)             ROW(mi_pvalloc, "s", PAGE_ALIGNED) \
    ROW(mi_new, "s", 0)                           ROW(mi_heap_alloc_new, "hs", 0) \
    ROW(mi_new_n, "ns", 0)                        ROW(mi_heap_alloc_new_n, "hns", 0) \
    ROW(mi_new_nothrow, "s", 0)                   ROW(mi_new_aligned, "sa", 0) \
    ROW(mi_new_aligned_nothrow, "sa", 0)          ROW(mi_new_realloc, "ps", 0) \
    ROW(mi_new_reallocn, "pns", 0)

#define RELEASERS(ROW) ROW(mi_free) ROW(mi_cfree) ROW(mi_free_size) ROW(mi_free_aligned) ROW(mi_free_size_aligned)
// clang-format on

MT_KEPT_AFTER_FORK(extension, destroy, visit);

struct request {
    void *old, **result;
    const char *text;
    size_t size, alignment;
};

/* With a constant `shape`, all this folds away. */
MT_INLINE uintptr_t argument(const char *shape, char letter, const uintptr_t *arguments, uintptr_t absent)
{
    const char *place = __builtin_strchr(shape, letter);
    return place ? arguments[place - shape] : absent;
}

MT_INLINE struct request request_of(const char *shape, unsigned traits, const uintptr_t *arguments)
{
    struct request request = {
        .old = (void *)argument(shape, 'p', arguments, 0),
        .result = (void **)argument(shape, 'r', arguments, 0),
        .text = (const char *)argument(shape, 't', arguments, 0),
        .size = mt_product(argument(shape, 'n', arguments, 1), argument(shape, 's', arguments, 0)),
        .alignment = argument(shape, 'a', arguments, traits & PAGE_ALIGNED ? mt_page_bytes() : 0),
    };
    if (request.text)
        request.size = strnlen(request.text, argument(shape, 'm', arguments, PTRDIFF_MAX)) + 1;
    return request;
}

static MT_COLD uintptr_t emulate(struct request request, unsigned traits)
{
    char *block = traits & IN_PLACE ? NULL
                                    : mt_extension_emulate(request.old, request.size, request.alignment,
                                                           traits & ZEROES || request.text);
    if (block && request.text)
        memcpy(block, request.text, request.size - 1);
    if (!block && traits & FREES_ON_FAILURE)
        mt_next.free(request.old);
    if (block && request.result)
        *request.result = block;
    return !request.result ? (uintptr_t)block : block ? 0 : ENOMEM;
}

/* Runs when an exception leaves mimalloc, too. */
static void leave_allocator(const bool *was_inside)
{
    mt_thread.in_allocator = *was_inside;
}

MT_INLINE uintptr_t allocate(struct mt_extension *extension, const char *shape, unsigned traits,
                             const uintptr_t *arguments, const struct mt_origin *origin)
{
    mt_extension_fn *real = mt_extension_real(extension);
    if (real && mt_thread.in_allocator)
        return real(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    struct request request = request_of(shape, traits, arguments);
    struct mt_resize resize;
    mt_resize_begin(&resize, request.old, MT_ENTRY_MIMALLOC);
    if (request.text)
        resize.kept_bytes = request.size;
    uintptr_t result;
    {
        __attribute__((cleanup(leave_allocator))) bool was_inside = mt_thread.in_allocator;
        mt_thread.in_allocator = true;
        result = real ? real(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4])
                      : emulate(request, traits);
    }
    void *block = !request.result ? (void *)result : result ? NULL : *request.result;
    mt_resize_end(&resize, block, request.size, block || traits & FREES_ON_FAILURE, MT_ENTRY_MIMALLOC,
                  origin);
    return result;
}

#define ALLOCATOR_HOOK(function, shape, traits)                                                      \
    MT_EXPORT mt_extension_fn function;                                                              \
    uintptr_t function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e)              \
    {                                                                                                \
        static struct mt_extension extension = {.name = #function};                                  \
        return allocate(&extension, shape, traits, (const uintptr_t[]){a, b, c, d, e}, MT_ORIGIN()); \
    }

#define RELEASER_HOOK(function)                                     \
    MT_EXPORT void function(void *block, uintptr_t b, uintptr_t c); \
    void function(void *block, uintptr_t b, uintptr_t c)            \
    {                                                               \
        static struct mt_extension extension = {.name = #function}; \
        mt_extension_fn *real = mt_extension_real(&extension);      \
        mt_hook_forget(block, MT_CALLER());                         \
        if (real)                                                   \
            real((uintptr_t)block, b, c, 0, 0);                     \
        else                                                        \
            mt_next.free(block);                                    \
    }

ALLOCATORS(ALLOCATOR_HOOK)
RELEASERS(RELEASER_HOOK)

/* An aligned block starts inside the one that mimalloc reports, at its address rounded up to some power of
 * two. */
static bool forget_block(const void *heap, const void *area, char *block, size_t size, void *unused)
{
    (void)heap, (void)area, (void)unused;
    for (uintptr_t at = (uintptr_t)block; block && at < (uintptr_t)block + size; at += at & -at) {
        struct mt_live_block taken = mt_free_filter_may_hold((void *)at) ? mt_record_resize_begin((void *)at)
                                                                         : (struct mt_live_block){0};
        mt_record_resize_end((void *)at, &taken, true);
        if (taken.id)
            break;
    }
    return true;
}

/* Frees all of a heap's blocks at once. */
MT_EXPORT void mi_heap_destroy(void *heap);
void mi_heap_destroy(void *heap)
{
    static struct mt_extension destroy = {.name = "mi_heap_destroy"},
                               visit = {.name = "mi_heap_visit_blocks"};
    mt_extension_fn *real_destroy = mt_extension_real(&destroy), *real_visit = mt_extension_real(&visit);
    if (real_visit && heap)
        real_visit((uintptr_t)heap, true, (uintptr_t)forget_block, 0, 0);
    if (real_destroy)
        real_destroy((uintptr_t)heap, 0, 0, 0, 0);
}

/* new.c: hooks for every form of C++ new and delete.
 *
 * They are built on the next malloc and free, which is all that the C++ runtime's and the allocators' own
 * versions do, so a block is counted once and no state is held across a new_handler or an exception. If the
 * program or a library replaces any form, the forms must keep reaching one another as they would untraced:
 * then all are passed on, and the tracer sees the malloc underneath. */
#include "hook.h"

#include "tracer/libc/exports.h"
#include "tracer/state/after_fork.h"

#include <stdlib.h>

/* In the order of enum mt_entry. In every form, what follows the size or the pointer fits two registers. */
#define NEW_FORMS(FORM)                                             \
    FORM(new_plain, "_Znwm")                                        \
    FORM(new_array, "_Znam")                                        \
    FORM(new_nothrow, "_ZnwmRKSt9nothrow_t")                        \
    FORM(new_array_nothrow, "_ZnamRKSt9nothrow_t")                  \
    FORM(new_aligned, "_ZnwmSt11align_val_t")                       \
    FORM(new_array_aligned, "_ZnamSt11align_val_t")                 \
    FORM(new_aligned_nothrow, "_ZnwmSt11align_val_tRKSt9nothrow_t") \
    FORM(new_array_aligned_nothrow, "_ZnamSt11align_val_tRKSt9nothrow_t")

MT_KEPT_AFTER_FORK(policy, passed_to);

#define DELETE_FORMS(FORM)                                              \
    FORM(delete_plain, "_ZdlPv")                                        \
    FORM(delete_array, "_ZdaPv")                                        \
    FORM(delete_sized, "_ZdlPvm")                                       \
    FORM(delete_array_sized, "_ZdaPvm")                                 \
    FORM(delete_nothrow, "_ZdlPvRKSt9nothrow_t")                        \
    FORM(delete_array_nothrow, "_ZdaPvRKSt9nothrow_t")                  \
    FORM(delete_aligned, "_ZdlPvSt11align_val_t")                       \
    FORM(delete_array_aligned, "_ZdaPvSt11align_val_t")                 \
    FORM(delete_sized_aligned, "_ZdlPvmSt11align_val_t")                \
    FORM(delete_array_sized_aligned, "_ZdaPvmSt11align_val_t")          \
    FORM(delete_aligned_nothrow, "_ZdlPvSt11align_val_tRKSt9nothrow_t") \
    FORM(delete_array_aligned_nothrow, "_ZdaPvSt11align_val_tRKSt9nothrow_t")

#define INDEX(name, symbol) name##_form,
#define SYMBOL(name, symbol) symbol,
enum form { NEW_FORMS(INDEX) DELETE_FORMS(INDEX) FORM_COUNT };
static const char *const symbols[] = {NEW_FORMS(SYMBOL) DELETE_FORMS(SYMBOL)};

static const char get_new_handler_symbol[] = "_ZSt15get_new_handlerv";

/* Relaxed: threads that decide at once decide alike. */
static _Atomic enum { UNDECIDED, BUILT_ON_MALLOC, PASSED_ON } policy;
static struct mt_binding passed_to[FORM_COUNT];

static bool is_replaced(const char *symbol)
{
    const struct link_map *next = mt_exports_find_next(symbol).module;
    return mt_exports_find_first(symbol).module != mt_loader_own_module() ||
           (next && !mt_exports_find_in(next, get_new_handler_symbol) &&
            next != mt_exports_find_next("malloc").module);
}

static MT_COLD void decide(void)
{
    bool replaced = mt_next_is_bypassed();
    for (enum form form = 0; form < FORM_COUNT; form++)
        replaced = replaced || is_replaced(symbols[form]);
    policy = replaced ? PASSED_ON : BUILT_ON_MALLOC;
}

MT_INLINE bool is_built_on_malloc(void)
{
    return MT_LIKELY(atomic_load_explicit(&policy, memory_order_relaxed) == BUILT_ON_MALLOC);
}

/* The next definition of a form, if calls are passed on and there is one. */
static void *next_form(enum form form)
{
    if (policy == UNDECIDED)
        decide();
    return policy == PASSED_ON ? mt_exports_bind(&passed_to[form], symbols[form]) : NULL;
}

MT_INLINE void *allocate(size_t size, size_t alignment)
{
    void *block = NULL;
    if (!alignment)
        return mt_next.malloc(size);
    return mt_next.posix_memalign(&block, MT_MAX(alignment, sizeof block), size) == 0 ? block : NULL;
}

/* Calls the program's new_handler, or throws std::bad_alloc if there is none. */
static MT_COLD void handle_failure(void)
{
    void (*(*get_handler)(void))(void) = mt_exports_find_first(get_new_handler_symbol).address;
    void (*handler)(void) = get_handler ? get_handler() : NULL;
    if (!handler)
        handler = mt_exports_find_first("_ZSt17__throw_bad_allocv").address;
    if (!handler)
        abort();
    handler();
}

/* Only C++ can catch what a new_handler throws, so the runtime's own nothrow form makes the further tries. It
 * calls the throwing form, and so comes back here. */
static MT_COLD void *retry_without_throwing(size_t size, size_t alignment, enum form form)
{
    static const char nothrow_tag;
    const struct link_map *runtime = mt_exports_find_first(get_new_handler_symbol).module;
    void *(*runtime_form)(size_t, uintptr_t, const void *) =
        runtime ? mt_exports_find_in(runtime, symbols[form]) : NULL;
    return runtime_form ? runtime_form(size, alignment ? alignment : (uintptr_t)&nothrow_tag, &nothrow_tag)
                        : NULL;
}

static bool is_nothrow(enum form form)
{
    return form == new_nothrow_form || form == new_array_nothrow_form || form == new_aligned_nothrow_form ||
           form == new_array_aligned_nothrow_form;
}

/* The header of an array has the size of its count, or of its elements' alignment. */
static bool may_be_empty_array(size_t size, size_t alignment, enum form form)
{
    bool is_array = form == new_array_form || form == new_array_nothrow_form ||
                    form == new_array_aligned_form || form == new_array_aligned_nothrow_form;
    return is_array && (alignment ? size == alignment : size == sizeof size || size == _Alignof(max_align_t));
}

/* `extra` and `last` are the form's arguments after the size. */
static MT_NOINLINE void *new_slow(size_t size, uintptr_t extra, const void *last, enum form form)
{
    if (MT_UNLIKELY(!is_built_on_malloc())) {
        void *(*next)(size_t, uintptr_t, const void *) = next_form(form);
        if (next)
            return next(size, extra, last);
    }
    size_t alignment = form >= new_aligned_form ? extra : 0;
    bool is_header = mt_watch_covers_all() && may_be_empty_array(size, alignment, form);
    bool is_padded = is_header || (mt_watch_needs_gaps && size < SIZE_MAX);
    for (;; handle_failure()) {
        void *block = mt_sampler_skips(size) ? allocate(size, alignment)
                                             : MT_RECORDED(allocate(size + is_padded, alignment), size,
                                                           (enum mt_entry)(MT_ENTRY_NEW + form));
        if (MT_UNLIKELY(is_header) && block)
            mt_watch_note_maybe_empty_array(block);
        if (MT_LIKELY(block))
            return block;
        if (is_nothrow(form))
            return retry_without_throwing(size, alignment, form);
    }
}

static MT_NOINLINE void delete_slow(void *block, uintptr_t extra, uintptr_t last, enum form form)
{
    void (*next)(void *, uintptr_t, uintptr_t) = next_form(form);
    if (next)
        next(block, extra, last);
    else
        mt_hook_free(block);
}

/* A failure is rare enough to be tried again from the start. */
#define NEW_HOOK(name, symbol)                                                                      \
    MT_EXPORT void *mt_hook_##name(size_t size, uintptr_t extra, const void *last) __asm__(symbol); \
    void *mt_hook_##name(size_t size, uintptr_t extra, const void *last)                            \
    {                                                                                               \
        if (name##_form < new_aligned_form && is_built_on_malloc() && mt_sampler_skips(size)) {     \
            void *block = mt_next.malloc(size);                                                     \
            return MT_LIKELY(block) ? block : new_slow(size, 0, NULL, name##_form);                 \
        }                                                                                           \
        return new_slow(size, extra, last, name##_form);                                            \
    }

#define DELETE_HOOK(name, symbol)                                                                \
    MT_EXPORT void mt_hook_##name(void *block, uintptr_t extra, uintptr_t last) __asm__(symbol); \
    void mt_hook_##name(void *block, uintptr_t extra, uintptr_t last)                            \
    {                                                                                            \
        if (is_built_on_malloc())                                                                \
            mt_hook_free(block);                                                                 \
        else                                                                                     \
            delete_slow(block, extra, last, name##_form);                                        \
    }

NEW_FORMS(NEW_HOOK)
DELETE_FORMS(DELETE_HOOK)

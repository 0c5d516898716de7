#include "tracer/libc/thread_layout.h"

#include "tracer/libc/exports.h"
#include "tracer/libc/own_functions.h"

#include <ucontext.h>

enum { ASSUMED_DESCRIPTOR_BYTES = 4096, ASSUMED_TLS_BYTES = 64 << 10, MOST_THREADS = 1 << 22 };

enum { OFFSET = 2 }; /* in a field's description */

struct mt_thread_layout mt_thread_layout_measure(void)
{
    const uint32_t *descriptor_bytes = mt_exports_find_next("_thread_db_sizeof_pthread").address;
    void (*get_tls_size)(size_t *, size_t *) = mt_exports_find_next("_dl_get_tls_static_info").address;
    struct mt_thread_layout layout = {descriptor_bytes ? *descriptor_bytes : ASSUMED_DESCRIPTOR_BYTES,
                                      ASSUMED_TLS_BYTES};
    if (get_tls_size)
        get_tls_size(&layout.tls_bytes, &(size_t){0});
    return layout;
}

/* Visits the list that lies `lists_on` places after the one that is named. */
static bool visit_list(const struct mt_thread_visitor *visitor, const char *list_name, size_t lists_on)
{
    const char *loader = mt_exports_find_next("_rtld_global").address;
    const uint32_t *list = mt_exports_find_next(list_name).address,
                   *link = mt_exports_find_next("_thread_db_pthread_list").address,
                   *tid = mt_exports_find_next("_thread_db_pthread_tid").address;
    if (!loader || !list || !link || !tid)
        return false;
    const uintptr_t *head = (const uintptr_t *)(loader + list[OFFSET]) + 2 * lists_on;
    uintptr_t at = *head;
    for (size_t i = 0; at != (uintptr_t)head && i < MOST_THREADS; i++, at = *(const uintptr_t *)at) {
        uintptr_t descriptor = at - link[OFFSET];
        if (!visitor->can_read(descriptor, visitor->context) ||
            (i == 0 && ((const uintptr_t *)at)[1] != (uintptr_t)head))
            break;
        visitor->visit(descriptor, *(const int *)(descriptor + tid[OFFSET]), visitor->context);
    }
    return true;
}

bool mt_thread_layout_visit(const struct mt_thread_visitor *visitor)
{
    return visit_list(visitor, "_thread_db_rtld_global__dl_stack_used", 0) &&
           visit_list(visitor, "_thread_db_rtld_global__dl_stack_user", 0);
}

/* It has no description of its own, but has come next in every version. */
void mt_thread_layout_visit_cached(const struct mt_thread_visitor *visitor)
{
    visit_list(visitor, "_thread_db_rtld_global__dl_stack_user", 1);
}

/* An entry is two words. The descriptor points at the second entry, and the first holds the count of the
 * rest. */
struct mt_range mt_thread_layout_tls_vector(uintptr_t descriptor, bool (*can_read)(uintptr_t address))
{
    enum { ENTRY_BYTES = 2 * sizeof(uintptr_t), MOST_ENTRIES = 1 << 20 };
    const uint32_t *field = mt_exports_find_next("_thread_db_pthread_dtvp").address;
    uintptr_t second =
        field && can_read(descriptor + field[OFFSET]) ? *(const uintptr_t *)(descriptor + field[OFFSET]) : 0;
    uintptr_t count =
        can_read(second - ENTRY_BYTES) ? *(const uintptr_t *)(second - ENTRY_BYTES) : MOST_ENTRIES;
    return count < MOST_ENTRIES ? (struct mt_range){second - ENTRY_BYTES, second + (count + 1) * ENTRY_BYTES}
                                : (struct mt_range){0};
}

static void never_run(void)
{
}

uintptr_t mt_thread_layout_coroutine_start(void)
{
    uintptr_t stack[32];
    ucontext_t made = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    MT_LIBC(makecontext)(&made, never_run, 0);
    return mt_arch_context_return_address(&made);
}

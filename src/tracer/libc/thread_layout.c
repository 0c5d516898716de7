#include "tracer/libc/thread_layout.h"

#include "tracer/libc/exports.h"

enum { ASSUMED_DESCRIPTOR_BYTES = 4096, ASSUMED_TLS_BYTES = 64 << 10, MOST_THREADS = 1 << 22 };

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

/* A field's description ends in its offset. */
static bool visit_list(const struct mt_thread_visitor *visitor, const char *list_name)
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
        if (!visitor->can_read(descriptor, visitor->context))
            break;
        visitor->visit(descriptor, *(const int *)(descriptor + tid[OFFSET]), visitor->context);
    }
    return true;
}

bool mt_thread_layout_visit(const struct mt_thread_visitor *visitor)
{
    return visit_list(visitor, "_thread_db_rtld_global__dl_stack_used") &&
           visit_list(visitor, "_thread_db_rtld_global__dl_stack_user");
}

#include "extension.h"

#include <malloc.h>

mt_extension_fn *mt_extension_look_up(struct mt_extension *extension)
{
    mt_next_start();
    void *real = mt_exports_bind(&extension->real, extension->name);
    struct mt_loaded_span library;
    if (!mt_loader_find((uintptr_t)real, &library) || !mt_loader_is_allocator_library(library.module))
        library = (struct mt_loaded_span){0};
    extension->library_start = library.start;
    extension->library_bytes = library.end - library.start;
    return real;
}

void *mt_extension_emulate(void *old, size_t size, size_t alignment, bool zeroed)
{
    void *block = NULL;
    if (mt_next.posix_memalign(&block, MT_MAX(alignment, sizeof block), size) != 0)
        return NULL;
    size_t kept = old ? MT_MIN(malloc_usable_size(old), size) : 0;
    if (old)
        memcpy(block, old, kept);
    if (zeroed)
        memset((char *)block + kept, 0, malloc_usable_size(block) - kept);
    mt_next.free(old);
    return block;
}

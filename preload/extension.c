#include "extension.h"

#include <malloc.h>

mt_extension_fn *mt_extension_look_up(struct mt_extension *extension)
{
    mt_next_start();
    return mt_exports_bind(&extension->real, extension->name);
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

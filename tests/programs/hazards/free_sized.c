/* Frees through C23's sized functions, where something defines them. */
#include "keep.h"

__attribute__((weak)) void free_sized(void *block, size_t size);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment, size_t size);

NOINLINE void keep_until_sized_free(void)
{
    void *plain = sink = malloc(800), *aligned = sink = aligned_alloc(128, 1280);
    free_sized ? free_sized(plain, 800) : free(plain);
    free_aligned_sized ? free_aligned_sized(aligned, 128, 1280) : free(aligned);
}

int main(void)
{
    keep_until_sized_free();
    return ok();
}

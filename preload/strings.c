/* strings.c: libc's strdup and strndup call malloc through its hook. An allocator's own, such as those of
 * mimalloc 3, do not, so they are built on malloc here. */
#include "hook.h"

#include "tracer/libc/libc.h"
#include "tracer/state/after_fork.h"

#define BUILT_ON_MALLOC ((void *)1)

MT_KEPT_AFTER_FORK(next_strdup, next_strndup);

static MT_COLD void *look_up(const char *name)
{
    struct mt_export next = mt_exports_find_next(name);
    bool is_allocators =
        !mt_libc_is_module(next.module) && next.module == mt_exports_find_next("malloc").module;
    return is_allocators && !mt_next_is_bypassed() ? BUILT_ON_MALLOC : next.address;
}

static MT_NOINLINE char *copy(const char *text, size_t most)
{
    size_t length = strnlen(text, most), size = length + 1;
    char *block = mt_sampler_skips(size) ? mt_next.malloc(size)
                                         : MT_RECORDED(mt_next.malloc(size), size, MT_ENTRY_MALLOC);
    if (block)
        *(char *)mempcpy(block, text, length) = '\0';
    return block;
}

MT_EXPORT char *strdup(const char *text)
{
    static _Atomic(__typeof__(strdup) *) next_strdup;
    if (MT_UNLIKELY(!next_strdup))
        next_strdup = look_up("strdup");
    return next_strdup == BUILT_ON_MALLOC ? copy(text, PTRDIFF_MAX) : next_strdup(text);
}

MT_EXPORT char *strndup(const char *text, size_t most)
{
    static _Atomic(__typeof__(strndup) *) next_strndup;
    if (MT_UNLIKELY(!next_strndup))
        next_strndup = look_up("strndup");
    return next_strndup == BUILT_ON_MALLOC ? copy(text, most) : next_strndup(text, most);
}

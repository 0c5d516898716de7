#include "tracer/leaks/python_links.h"

#include "tracer/interpreters/python.h"
#include "tracer/libc/exports.h"

enum { FLAG_BITS = 3, MOST_BEFORE_LINKS = 32 }; /* the debug hooks' header, and an instance's dictionary */

struct container {
    uintptr_t next, previous; /* to other containers' links, where references point past them */
    uintptr_t references, type;
};

uintptr_t mt_python_links_metatype(void)
{
    const struct mt_python_runtime *python = &mt_python_runtime;
    return python->module && !python->layout.is_free_threaded
               ? (uintptr_t)mt_exports_find_variable(python->module, "PyType_Type")
               : 0;
}

uintptr_t mt_python_links_begin(void)
{
    return mt_python_runtime.module && mt_python_runtime.is_finalizing() ? mt_python_links_metatype() : 0;
}

/* 0 where there is none. */
static uintptr_t word_at(const struct mt_readable *readable, uintptr_t address)
{
    return address % sizeof address == 0 && mt_readable_covers(readable, address, sizeof address)
               ? *(const uintptr_t *)address & ~(uintptr_t)FLAG_BITS
               : 0;
}

/* The instances of a metaclass are at least as large as those of `type`. */
static bool is_type(uintptr_t metatype, const struct mt_readable *readable, uintptr_t object)
{
    size_t type = mt_python_runtime.layout.object.type, bytes = mt_python_runtime.layout.object.type_bytes;
    uintptr_t class = word_at(readable, object + type);
    return word_at(readable, word_at(readable, class + type) + type) == metatype &&
           word_at(readable, class + bytes) >= word_at(readable, metatype + bytes);
}

bool mt_python_links_include(uintptr_t metatype, const struct mt_readable *readable, uintptr_t address,
                             const struct mt_indexed_block *block)
{
    uintptr_t links = address & ~(uintptr_t)FLAG_BITS, offset = links - block->start;
    return offset <= MOST_BEFORE_LINKS && offset + sizeof(struct container) <= block->bytes &&
           word_at(readable, word_at(readable, links) + offsetof(struct container, previous)) == links &&
           is_type(metatype, readable, word_at(readable, links + offsetof(struct container, type)));
}

const uintptr_t *mt_python_links_references(uintptr_t metatype, const struct mt_readable *readable,
                                            const struct mt_indexed_block *block)
{
    for (uintptr_t at = block->start; at <= block->start + MOST_BEFORE_LINKS; at += 2 * sizeof at)
        if (mt_python_links_include(metatype, readable, at, block))
            return &((const struct container *)at)->references;
    return NULL;
}

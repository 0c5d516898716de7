/* python_links.h: Python's collector keeps every container in a list, leaked or not. Once Python has ended,
 * those links hold nothing. Before that, the lists may be in the middle of a change. */
#pragma once

#include "tracer/leaks/block_index.h"
#include "tracer/leaks/readable.h"

/* The address of Python's type `type` if it has such links, else 0. */
uintptr_t mt_python_links_metatype(void);

/* The same if they are to be ignored in marking, else 0. */
uintptr_t mt_python_links_begin(void);

/* Whether `address`, which is in `block`, is that of a listed container's links. */
bool mt_python_links_include(uintptr_t metatype, const struct mt_readable *readable, uintptr_t address,
                             const struct mt_indexed_block *block);

/* The reference count of the listed container in `block`, which is the start of that object; or NULL. */
const uintptr_t *mt_python_links_references(uintptr_t metatype, const struct mt_readable *readable,
                                            const struct mt_indexed_block *block);

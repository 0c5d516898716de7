/* python_links.h: Python's collector keeps every container in a list, leaked or not. Once Python has ended
 * and collected its garbage, those links must hold nothing. Before that, they hold the garbage. */
#pragma once

#include "tracer/leaks/block_index.h"
#include "tracer/leaks/readable.h"

/* The address of Python's type `type` if links are to be ignored, else 0. */
uintptr_t mt_python_links_begin(void);

/* Whether `address`, which is in `block`, is that of a listed container's links. */
bool mt_python_links_include(uintptr_t metatype, const struct mt_readable *readable, uintptr_t address,
                             const struct mt_indexed_block *block);

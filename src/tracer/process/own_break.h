/* own_break.h: the parts of the data segment that the program took with brk() or sbrk(), for leak checks.
 * The allocator's heap lies between them, so they are kept to the byte. */
#pragma once

#include "tracer/process/mappings.h"

/* After the break has moved. Like the calls themselves, it is for one thread at a time. */
void mt_own_break_move(uintptr_t from, uintptr_t to);

void mt_own_break_visit(mt_mapping_visitor *visit, void *context);

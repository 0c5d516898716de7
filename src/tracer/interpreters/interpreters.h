/* interpreters.h: finds the interpreters in a process, and adds their frames to stacks.
 * A module is looked at when it is defined, so a program that has none pays nothing further. */
#pragma once

#include "tracer/events/writer.h"
#include "tracer/stack/walk.h"

/* A bit for each language that is being read. */
extern MT_HIDDEN _Atomic unsigned mt_interpreters_in_use;

/* Relaxed: what else a walk needs is published by the acquire load in mt_interpreters_walk(). */
MT_INLINE bool mt_interpreters_are_in_use(void)
{
    return MT_UNLIKELY(atomic_load_explicit(&mt_interpreters_in_use, memory_order_relaxed));
}

void mt_interpreters_start(void);

/* Has the module looked at now, if it may be an interpreter, and not when a stack first runs through it. */
void mt_interpreters_meet(const struct link_map *module);

/* For a module that has been unloaded. */
void mt_interpreters_forget(const struct mt_loaded *module);

/* As mt_walk(), with the interpreter's frames. */
uint32_t mt_interpreters_walk(struct mt_writer *writer, const struct mt_origin *origin, enum mt_entry entry);

/* Adds the class of a new Ruby object to the stack that was just walked. Returns 0 if the trace has no room.
 */
uint32_t mt_interpreters_add_class(struct mt_writer *writer, uint32_t node, const void *object);

/* Before a resize that may be recorded. Until Ruby has stored its result, the table of method names may be
 * the block that has just been freed. So the frames are named now, and found again afterwards. */
void mt_interpreters_before_resize(const struct mt_origin *origin, enum mt_entry entry);

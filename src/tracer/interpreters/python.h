/* python.h: reads CPython's frames by their offsets, for the versions in python_layout.c. */
#pragma once

#include "tracer/interpreters/interpreter.h"
#include "tracer/interpreters/python_runtime.h"

extern MT_HIDDEN const struct mt_interpreter mt_python;

/* A field of one of Python's structures. Another thread may be writing it. */
#define MT_PYTHON_FIELD(type, base, offset) (*(type const volatile *)((const char *)(base) + (offset)))

/* A code object's address is soon reused. Each death changes the count for the addresses with its hash. */
enum { MT_PYTHON_DEATH_BITS = 12 };
extern MT_HIDDEN _Atomic uint32_t mt_python_deaths[1 << MT_PYTHON_DEATH_BITS];

MT_INLINE _Atomic uint32_t *mt_python_deaths_at(const void *code)
{
    return &mt_python_deaths[(uintptr_t)code * MT_GOLDEN >> (64 - MT_PYTHON_DEATH_BITS)];
}

/* The same only for one code object. Relaxed: Python orders a death before any use of the next at its
 * address.
 */
MT_INLINE uint64_t mt_python_code_identity(const void *code)
{
    uint64_t deaths = atomic_load_explicit(mt_python_deaths_at(code), memory_order_relaxed);
    return ((uintptr_t)code + deaths * UINT64_C(0xd6e8feb86659fd93)) * MT_GOLDEN;
}

/* From 3.14 the pointer has flags in its low bits. */
MT_INLINE const char *mt_python_code_of(struct mt_python_frame_layout at, const void *frame)
{
    return (const char *)(MT_PYTHON_FIELD(uintptr_t, frame, at.code) & -sizeof(void *));
}

/* Values of a frame's `owner`. The interpreter's own are the last two. */
enum { MT_PYTHON_OWNER_GENERATOR = 1, MT_PYTHON_OWNER_C_STACK = 3 };

/* Whether a block holds an object of a built-in type that Python never frees. It forgets those as it ends. */
bool mt_python_is_immortal(const char *block, size_t bytes);

/* python_frames.c */
uint32_t mt_python_read(const struct mt_native_frames *native, struct mt_interpreted *frames,
                        uint32_t capacity);

/* python_names.c */
enum mt_frame_visibility mt_python_describe(const struct mt_interpreted *frame,
                                            struct mt_interpreter_scratch *scratch,
                                            struct mt_named_site *site);

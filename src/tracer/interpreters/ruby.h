/* ruby.h: reads Ruby's control frames, for 3.1 to 4.0.
 * Its profiling interface names a block after its method, and does not say where the VM was entered. So the
 * frames are read directly, and names come from those of its functions that only look something up. */
#pragma once

#include "tracer/interpreters/interpreter.h"

extern MT_HIDDEN const struct mt_interpreter mt_ruby;

typedef uintptr_t mt_ruby_value;

/* The one VM that is read. Filled in before its first frame is. */
struct mt_ruby_runtime {
    const struct link_map *module;
    unsigned version; /* 31 for 3.1 */
    struct mt_range code;
    bool has_objects;                     /* in the live table */
    const mt_ruby_value *last_core_class; /* 0 until the VM is up */

    int (*is_ruby_thread)(void), (*has_gvl)(void), (*is_during_gc)(void);
    size_t (*gc_count)(void);
    mt_ruby_value (*gc_info)(mt_ruby_value key); /* NULL until it can be called without allocating */
    mt_ruby_value state_symbol, marking_symbol;
    mt_ruby_value (*current_thread)(void);
    mt_ruby_value (*path)(mt_ruby_value), (*label)(mt_ruby_value);
    mt_ruby_value (*method_name)(mt_ruby_value), (*module_name)(mt_ruby_value), (*real_class)(mt_ruby_value);
    mt_ruby_value (*attached_object)(mt_ruby_value); /* from 3.2 */
    unsigned (*line_at)(mt_ruby_value code, size_t position);
    const char *(*text)(volatile mt_ruby_value *string);
};

extern MT_HIDDEN struct mt_ruby_runtime mt_ruby_runtime;

/* The start of every object. */
struct mt_ruby_object {
    uintptr_t flags;
    mt_ruby_value class;
};

enum {
    MT_RUBY_TYPE_MASK = 0x1f,
    MT_RUBY_CLASS = 0x02,
    MT_RUBY_MODULE = 0x03,
    MT_RUBY_STRING = 0x05,
    MT_RUBY_DATA = 0x0c,
    MT_RUBY_INTERNAL = 0x1a,
    MT_RUBY_INCLUDED_MODULE = 0x1c,
};

/* 0 for a value that is no object in the heap. */
MT_INLINE unsigned mt_ruby_type(mt_ruby_value value)
{
    enum { LARGEST_CONSTANT = 0x34 };
    return value % sizeof value || value <= LARGEST_CONSTANT
               ? 0
               : ((const struct mt_ruby_object *)value)->flags & MT_RUBY_TYPE_MASK;
}

struct mt_ruby_frame {
    const uintptr_t *pc; /* NULL unless it runs Ruby code */
    const void *sp;
    mt_ruby_value code, self;
    const uintptr_t *environment; /* [0] has the flags, [-1] leads outwards, and [-2] may be the method */
};

struct mt_ruby_method {
    uintptr_t flags;
    mt_ruby_value owner;
    const struct mt_ruby_definition {
        uint64_t type : 4;
        uintptr_t function; /* of a method in C */
    } * definition;
};

enum { MT_RUBY_METHOD_IN_RUBY, MT_RUBY_METHOD_IN_C };

enum {
    MT_RUBY_FRAME_KIND_MASK = 0x7fff0001,
    MT_RUBY_FRAME_IN_C = 0x55550001,
    MT_RUBY_FRAME_ENTERS_VM = 0x20,    /* a flag beside the kind */
    MT_RUBY_FRAME_RESCUE = 0x78880001, /* or ensure */
};

MT_INLINE unsigned mt_ruby_frame_kind(const struct mt_ruby_frame *frame)
{
    return frame->environment[0] & MT_RUBY_FRAME_KIND_MASK;
}

MT_INLINE const struct mt_ruby_frame *mt_ruby_frame_caller(const struct mt_ruby_frame *frame)
{
    return (const void *)((const char *)frame + (mt_ruby_runtime.version <= 32 ? 64 : 56));
}

/* A frame's `handle` is a struct mt_ruby_frame plus one of these. */
enum mt_ruby_showing {
    MT_RUBY_SHOWN,
    MT_RUBY_SHOWN_AT_CALLER, /* it has the file and line of the next frame that is simply shown */
    MT_RUBY_LEFT_OUT,
    MT_RUBY_MARKER, /* the handle is a text, and no frame */
    MT_RUBY_SHOWING_MASK = 3,
};

/* An address stands for one object until this changes. The count rises as marking starts, but the program
 * runs on, and what it uses then may yet be swept or moved. What it uses after marking survives that
 * collection. */
MT_INLINE uint64_t mt_ruby_epoch(void)
{
    const struct mt_ruby_runtime *ruby = &mt_ruby_runtime;
    return 2 * ruby->gc_count() +
           !(ruby->gc_info && ruby->gc_info(ruby->state_symbol) == ruby->marking_symbol);
}

MT_INLINE uint64_t mt_ruby_key(uint64_t seed, uintptr_t address)
{
    return ((seed ^ seed >> 32) + address) * MT_GOLDEN;
}

/* ruby_frames.c */
uint32_t mt_ruby_read(const struct mt_native_frames *native, struct mt_interpreted *frames,
                      uint32_t capacity);

/* NULL if the frame is in none. */
const struct mt_ruby_method *mt_ruby_method_of(const struct mt_ruby_frame *frame);

/* ruby_anchors.c */

/* Whether the stack shows the VM running code. A thread that is starting or ending must not be asked. */
bool mt_ruby_may_be_running(const struct mt_native_frames *native);
bool mt_ruby_anchor(const struct mt_native_frames *native, struct mt_interpreted *frames, uint32_t count);

/* ruby_names.c */
enum mt_frame_visibility mt_ruby_describe(const struct mt_interpreted *frame,
                                          struct mt_interpreter_scratch *scratch, struct mt_named_site *site);

/* NULL unless the value is a string. */
const char *mt_ruby_text(mt_ruby_value string);

/* For an object that has just been made. */
uint64_t mt_ruby_class_key(mt_ruby_value object);
void mt_ruby_describe_class(mt_ruby_value object, struct mt_interpreter_scratch *scratch,
                            struct mt_named_site *site);

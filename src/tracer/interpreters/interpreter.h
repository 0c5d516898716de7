/* interpreter.h: what the module for one language provides. */
#pragma once

#include "arch/cpu.h"
#include "tracer/libc/loader.h"
#include "tracer/stack/mixed_stack.h"
#include "tracer/stack/named_sites.h"

enum { MT_FUNCTION_BYTES = 1024, MT_FILE_BYTES = 4096, MT_VERSION_BYTES = 32 };

/* One for each writer. It starts as zeros. */
struct mt_interpreter_scratch {
    char function[MT_FUNCTION_BYTES], file[MT_FILE_BYTES];
    uint64_t own[8]; /* the language's */
};

enum mt_recognition { MT_NO_INTERPRETER, MT_UNKNOWN_VERSION, MT_KNOWN_VERSION };

enum mt_frame_visibility { MT_FRAME_NAMED, MT_FRAME_HIDDEN };

/* Whether the program is the interpreter itself, and not one that embeds it: its name starts like this. */
bool mt_interpreters_is_program(const char *name);

struct mt_interpreter {
    enum mt_language language;

    /* Whether a module is this language's interpreter. If so, fills in `version`. With `may_adopt`, a known
     * version is made ready to be read. Runs on the private stack. */
    enum mt_recognition (*recognize)(const struct mt_loaded_span *module, bool may_adopt,
                                     char version[MT_VERSION_BYTES]);

    /* Lists the calling thread's frames, innermost first, and returns their number. It must not allocate,
     * lock, or change anything that the program can see. */
    uint32_t (*read)(const struct mt_native_frames *native, struct mt_interpreted *frames, uint32_t capacity);

    /* Or NULL, if `read` gives the anchors. Returns whether it would always give these frames the same. */
    bool (*anchor)(const struct mt_native_frames *native, struct mt_interpreted *frames, uint32_t count);

    /* Likewise, for a frame that has just been read and whose key is new. */
    enum mt_frame_visibility (*describe)(const struct mt_interpreted *frame,
                                         struct mt_interpreter_scratch *scratch, struct mt_named_site *site);
};

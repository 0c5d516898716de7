/* frame.h: a named stack frame, the module that it is in, and the options that say where to find names. */
#pragma once

#include "common/format.h"

#include <string.h>

/* A file as the tracer saw it. */
struct mt_module_identity {
    const char *path;
    const char *build_id;          /* lower-case hex; "" if there is none */
    uint64_t file_bytes, mtime_ns; /* identify the file where there is no build-id */
};

/* From the most to the least known. Traces hold these numbers. */
enum mt_module_state {
    MT_MODULE_UNREAD,
    MT_MODULE_DEBUG_INFO, /* names, files and lines */
    MT_MODULE_SYMBOLS,    /* names only */
    MT_MODULE_STRIPPED,   /* exported names only */
    MT_MODULE_MISSING,
    MT_MODULE_REBUILT, /* the file at that path is not the one that ran, and is not used */
};

/* Whether files in the state `own` have more information than files in the state `other`. */
static inline bool mt_module_state_is_better(enum mt_module_state own, enum mt_module_state other)
{
    return own < other;
}

static inline bool mt_module_state_has_names(enum mt_module_state state)
{
    return state >= MT_MODULE_DEBUG_INFO && state <= MT_MODULE_STRIPPED;
}

struct mt_module {
    struct mt_module_identity identity;
    const char *name; /* the path's last part, or the name that a program was started by */
    enum mt_module_state state;
    const char *problem; /* why some of its debug information cannot be read, or NULL */

    /* Of an interpreter */
    enum mt_language language;
    const char *version;
    bool has_frames; /* stacks have the frames of the code that it runs */
};

/* Strings are raw bytes from the traced program: a writer must escape them. */
struct mt_frame {
    const char *function; /* demangled, in full; NULL if unknown */
    const char *symbol;   /* as in the file, mangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    uint32_t line;        /* 0 if unknown */
    enum mt_language language;
    bool inlined;
    bool exported;                  /* other modules can call it by name */
    const struct mt_module *module; /* NULL for generated code and for markers such as "[cut]" */
    uint64_t offset;                /* the recorded address, less the module's load bias */
    uint64_t function_start; /* like offset, for a function with no name whose bounds are known; else 0 */
    const char *label;       /* function, perhaps with its file, or "module+0xOFFSET"; never NULL */

    /* The names that other tools use, and so their suppressions. Each may be NULL. */
    const char *source_name; /* DWARF's, as declared: no scope or parameters */
    const char *debug_name;  /* DWARF's linkage name, or else source_name */
    const char *aliases;     /* all its symbols with their versions, one a line; NULL if `symbol` is all */
    bool described_apart;    /* it is inlined, and DWARF describes it in another unit, as under LTO */
    bool in_clang_dwarf5;    /* it is inlined, and described in forms that older tools cannot read */
    /* They take an interrupted instruction for a return address. Its outermost frame has the innermost of the
     * frames that this gives, which go on to one that is not inlined. */
    const struct mt_frame *as_return;
};

/* As in JSON. NULL for native code. */
static inline const char *mt_language_name(enum mt_language language)
{
    static const char *const names[MT_LANGUAGE_COUNT] = {NULL, "python", "ruby", "jit"};
    return names[language];
}

/* The outermost frame of a stack whose walk could not go on. */
#define MT_NO_TABLES_LABEL "[no unwind tables]"
#define MT_OTHER_LABEL "[other]" /* stands for frames that a page leaves out */

static inline bool mt_frame_is_no_tables_marker(const struct mt_frame *frame)
{
    return !frame->module && strcmp(frame->label, MT_NO_TABLES_LABEL) == 0;
}

enum mt_frame_role {
    MT_ROLE_PROGRAM,
    MT_ROLE_ENTRY,         /* an entry point that is linked into the program, such as a static operator new */
    MT_ROLE_LIBRARY,       /* an allocator wrapper or a standard library's internals: folds into its caller */
    MT_ROLE_FOUND_WRAPPER, /* by the evidence of a trace: folds only at the inner end of a stack */
    MT_ROLE_STARTUP,       /* runs before main or a thread's start function */
    MT_ROLE_MAIN,
    MT_ROLE_MACHINERY, /* runs or imports interpreted code, which is shown instead */
    MT_ROLE_LIBC_CALL, /* such as fopen: shown, unless another of its kind called it */
};

struct mt_symbols_options {
    const char *sysroot;           /* or NULL */
    const char *const *debug_dirs; /* ends in NULL; or NULL */
    const char *copies;            /* the folder where the tracer copied files, or NULL */
};

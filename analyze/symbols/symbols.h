/* symbols.h: from an address in a module to frames. A name is given only when the file that ran says so.
 * Everything returned lives as long as the mt_symbols, and equal things are the same pointer. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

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

struct mt_module {
    struct mt_module_identity identity;
    const char *name; /* the path's last part */
    enum mt_module_state state;
};

/* Strings are raw bytes from the traced program: a writer must escape them. */
struct mt_frame {
    const char *function; /* demangled, in full; NULL if unknown */
    const char *symbol;   /* as in the file, mangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    uint32_t line;        /* 0 if unknown */
    bool inlined;
    bool exported;                  /* other modules can call it by name */
    const struct mt_module *module; /* NULL for generated code and for markers such as "[cut]" */
    uint64_t offset;                /* the recorded address, less the module's load bias */
    const char *label;              /* function, or "module+0xOFFSET"; never NULL */
};

struct mt_symbols_options {
    const char *sysroot;           /* or NULL */
    const char *const *debug_dirs; /* ends in NULL; or NULL */
};

struct mt_symbols;

struct mt_symbols *mt_symbols_new(const struct mt_symbols_options *options);
void mt_symbols_free(struct mt_symbols *symbols);

/* Cheap: the file is not opened before an address in it is resolved. */
const struct mt_module *mt_symbols_module(struct mt_symbols *symbols,
                                          const struct mt_module_identity *identity);

/* The frames at a return address (or at an interrupted instruction), innermost first, in one array.
 * There is at least one, and only the last is not inlined. `module` may be NULL. */
const struct mt_frame *mt_symbols_resolve(struct mt_symbols *symbols, const struct mt_module *module,
                                          uint64_t offset, bool interrupted, size_t *count);

/* A frame that was named at run time, or a marker. `file` may be NULL. */
const struct mt_frame *mt_symbols_named(struct mt_symbols *symbols, const char *function, const char *file,
                                        uint32_t line);

/* The same frame under its short name: no template arguments, parameters, clone suffix or Rust hash. */
const struct mt_frame *mt_symbols_simplify(struct mt_symbols *symbols, const struct mt_frame *frame);

enum mt_frame_role {
    MT_ROLE_PROGRAM,
    MT_ROLE_ENTRY,   /* an entry point that is linked into the program, such as a static operator new */
    MT_ROLE_LIBRARY, /* an allocator wrapper or a standard library's internals: folds into its caller */
    MT_ROLE_STARTUP, /* runs before main or a thread's start function */
    MT_ROLE_MAIN,
    MT_ROLE_LIBC_CALL, /* such as fopen: shown, unless another of its kind called it */
};

enum mt_frame_role mt_symbols_role(struct mt_symbols *symbols, const struct mt_frame *frame);

/* Whether the frame is in libc, the loader or the C++ runtime. */
bool mt_frame_is_in_runtime(const struct mt_frame *frame);

/* Embedded symbols. Saving gives the payloads (GBytes) of NOTE blocks, each complete in itself, for all that
 * was resolved from files. Loading takes any NOTE block's payload and ignores other records in it. */
GPtrArray *mt_symbols_save(struct mt_symbols *symbols);
void mt_symbols_load(struct mt_symbols *symbols, const uint8_t *payload, size_t bytes);

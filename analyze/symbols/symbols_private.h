/* symbols_private.h: the tables behind symbols.h, for the files of this folder only. */
#pragma once

#include "symbols/module_reader.h"
#include "symbols/symbols.h"

/* All that is known about one address. */
struct mt_resolution {
    uint64_t offset;
    bool interrupted;
    bool embedded;              /* read from a trace, so not to be saved again */
    enum mt_module_state state; /* of the files that it came from */
    const char *problem;        /* why their debug information could not be read, or NULL */
    size_t count;
    struct mt_frame frames[];
};

struct mt_module_entry {
    struct mt_module module;         /* first, so that a module's pointer is its entry's */
    struct mt_module_reader *reader; /* NULL until needed */
    GHashTable *embedded;            /* set of struct mt_resolution that traces offer */
    GHashTable *resolved;            /* set of struct mt_resolution that were handed out */
};

struct mt_symbols {
    struct mt_symbol_names *names;
    struct mt_locator *locator;
    GPtrArray *modules;                              /* of struct mt_module_entry, in order of arrival */
    GHashTable *modules_by_key;                      /* text made of the identity to struct mt_module_entry */
    GHashTable *outside_modules;                     /* set of struct mt_resolution */
    GHashTable *named;                               /* set of struct mt_frame */
    GHashTable *namesakes;                           /* by interned function: see named_frames.c */
    GHashTable *unnamed_functions;                   /* set of struct mt_frame, each for a whole function */
    GHashTable *simplified_frames, *lineless_frames; /* frame to frame */
    GHashTable *short_names;                         /* interned name to interned name */
    GHashTable *roles;                               /* frame to its role + 1 */
};

/* Finds the module's files when first called. */
struct mt_module_reader *mt_symbols_reader(struct mt_symbols *symbols, struct mt_module_entry *entry);

/* The caller's to g_free(). Its frames are zero. */
struct mt_resolution *mt_resolution_new(uint64_t offset, bool interrupted, size_t count);

/* Whether files in the state `own` have more information than files in the state `other`. */
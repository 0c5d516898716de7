/* locate.h: finds the files that describe a module. Every file returned has been checked to belong to it. */
#pragma once

#include "symbols/frame.h"

#include <gelf.h>

struct mt_locator;

struct mt_locator *mt_locator_new(const struct mt_symbols_options *options);
void mt_locator_free(struct mt_locator *locator);

struct mt_module_files {
    Elf *binary;      /* the file that ran, or NULL */
    Elf *debug;       /* a separate debug file, or NULL */
    char *dwarf_path; /* of whichever of the two has DWARF, or NULL */
    bool rebuilt;     /* another file is in the binary's place */
};

void mt_locate_module(struct mt_locator *locator, const struct mt_module_identity *identity,
                      struct mt_module_files *files);

/* The file into which dwz moved what several debug files share, or NULL. `link` is its name as given in the
 * file at `dwarf_path`. */
Elf *mt_locate_shared_dwarf(struct mt_locator *locator, const char *dwarf_path, const char *link,
                            const char *build_id);

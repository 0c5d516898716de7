/* debug_info.h: what a module's DWARF says about an address. */
#pragma once

#include "symbols/locate.h"
#include "symbols/symbol_names.h"

#include <glib.h>

struct mt_debug_info;

/* NULL if the DWARF in `elf`, the file at `path`, cannot be read. */
struct mt_debug_info *mt_debug_info_open(Elf *elf, const char *path, struct mt_locator *locator,
                                         struct mt_symbol_names *names);
void mt_debug_info_close(struct mt_debug_info *info);

/* Appends the address's frames, innermost first, with their function, symbol, file and line as far as known.
 * It appends none for an address that the DWARF does not cover. */
void mt_debug_info_describe(struct mt_debug_info *info, uint64_t address, GArray *frames);

/* debug_info.h: what a module's DWARF says about an address. */
#pragma once

#include "symbols/address_ranges.h"
#include "symbols/dwarf_types.h"
#include "symbols/locate.h"
#include "symbols/symbol_names.h"

#include <glib.h>

struct mt_debug_info;

/* Reads whichever of `files` has DWARF; they must outlast the result. If that fails, it returns NULL and sets
 * `problem` to the reason. */
struct mt_debug_info *mt_debug_info_open(const struct mt_module_files *files, struct mt_locator *locator,
                                         struct mt_symbol_names *names, const char **problem);
void mt_debug_info_close(struct mt_debug_info *info);

/* Appends the address's frames, innermost first, with their function, symbol, file and line as far as known.
 * It appends none for an address that the DWARF does not cover. `function` has the bounds that the symbols or
 * unwind tables give, or zeros. Returns NULL, or why this part of the DWARF cannot be read. */
const char *mt_debug_info_describe(struct mt_debug_info *info, uint64_t address, struct mt_bounds function,
                                   GArray *frames);

/* For data. The first call of either reads all units. */
struct mt_dwarf_catalog *mt_debug_info_catalog(struct mt_debug_info *info);
struct mt_dwarf_types *mt_debug_info_types(struct mt_debug_info *info);

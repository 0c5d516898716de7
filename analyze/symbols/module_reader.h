/* module_reader.h: names addresses from one module's files, joining its symbols and its DWARF. */
#pragma once

#include "symbols/locate.h"
#include "symbols/symbol_names.h"
#include "symbols/symbol_table.h"

#include <glib.h>

struct mt_module_reader;

/* Finds the files. Their contents are read when the first address is asked about. */
struct mt_module_reader *mt_module_reader_open(const struct mt_module_identity *identity,
                                               struct mt_locator *locator, struct mt_symbol_names *names);
void mt_module_reader_close(struct mt_module_reader *reader);

/* It drops from MT_MODULE_DEBUG_INFO if reading shows that the DWARF is unusable. */
enum mt_module_state mt_module_reader_state(const struct mt_module_reader *reader);

/* Fills the empty `frames` with at least one, innermost first: function, symbol, file, line, exported and
 * function_start. Returns NULL, or why the debug information for this address cannot be read. */
const char *mt_module_reader_describe(struct mt_module_reader *reader, uint64_t address, GArray *frames);

/* Where the unwind tables say that the address's function starts, or 0. */
uint64_t mt_module_reader_function_start(const struct mt_module_reader *reader, uint64_t address);

/* Both are read when first asked for. The second is NULL if the module has no usable DWARF. */
const struct mt_symbol_table *mt_module_reader_symbols(struct mt_module_reader *reader,
                                                       enum mt_symbol_kind kind);
struct mt_debug_info *mt_module_reader_debug_info(struct mt_module_reader *reader);

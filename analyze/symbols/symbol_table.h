/* symbol_table.h: an ELF file's symbols of one kind, by address. */
#pragma once

#include "symbols/address_ranges.h"

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

struct mt_symbol_table;

struct mt_elf_symbol {
    const char *name; /* may end in "@VERSION" */
    bool exported;
};

enum mt_symbol_kind { MT_SYMBOL_CODE, MT_SYMBOL_DATA, MT_SYMBOL_THREAD_LOCAL, MT_SYMBOL_KIND_COUNT };

/* It joins the .symtab of `full` and the .dynsym of `exports`. Either may be NULL. */
struct mt_symbol_table *mt_symbol_table_new(Elf *full, Elf *exports, enum mt_symbol_kind kind);
void mt_symbol_table_free(struct mt_symbol_table *table);

/* Of the symbol that mt_symbol_table_find() finds, or zeros. */
struct mt_bounds mt_symbol_table_bounds(const struct mt_symbol_table *table, uint64_t address);

/* Finds a symbol whose size covers the address. Among aliases it takes the most public name, and among
 * equally public ones `preferred`, which may be NULL. Appends all their names to `aliases`, one a line. */
bool mt_symbol_table_find(const struct mt_symbol_table *table, uint64_t address, const char *preferred,
                          struct mt_elf_symbol *found, GString *aliases);

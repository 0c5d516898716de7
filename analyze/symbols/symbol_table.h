/* symbol_table.h: an ELF file's function symbols, by address. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

struct mt_symbol_table;

struct mt_elf_symbol {
    const char *name; /* may end in "@VERSION" */
    bool exported;
};

/* `section` is a symbol table of `elf`, or NULL. */
struct mt_symbol_table *mt_symbol_table_new(Elf *elf, Elf_Scn *section);
void mt_symbol_table_free(struct mt_symbol_table *table);

/* Finds a symbol whose size covers the address. Among aliases it takes the most public name, and among
 * equally public ones `preferred`, which may be NULL. Appends all their names to `aliases`, one a line. */
bool mt_symbol_table_find(const struct mt_symbol_table *table, uint64_t address, const char *preferred,
                          struct mt_elf_symbol *found, GString *aliases);

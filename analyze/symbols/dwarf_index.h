/* dwarf_index.h: finds DWARF entries by address, and the scope around an entry. libdw has calls for both, but
 * they walk a whole unit each time and need .debug_aranges. Each unit and function is indexed when first
 * asked about. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct mt_dwarf_index;

struct mt_dwarf_index *mt_dwarf_index_new(Dwarf *dwarf);
void mt_dwarf_index_free(struct mt_dwarf_index *index);

/* Finds the unit that has the address's line, and appends to `chain` (of Dwarf_Die) the function there and
 * the calls inlined into it, outermost first. Assembly may have lines and no function. */
bool mt_dwarf_index_find(struct mt_dwarf_index *index, uint64_t address, Dwarf_Die *unit, GArray *chain);

/* The namespace, type or function in which a namespace, type or function is declared. */
bool mt_dwarf_index_scope(struct mt_dwarf_index *index, Dwarf_Die *entry, Dwarf_Die *scope);

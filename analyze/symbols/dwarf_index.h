/* dwarf_index.h: finds DWARF entries by address, and the scope around an entry. libdw has calls for both, but
 * they walk a whole unit each time and need .debug_aranges. Each unit and function is indexed when first
 * asked about. */
#pragma once

#include "symbols/address_ranges.h"
#include "symbols/split_dwarf.h"

struct mt_dwarf_index;

/* `code` has the ranges of the module's executable sections. The arguments must outlast the index. */
struct mt_dwarf_index *mt_dwarf_index_new(Dwarf *dwarf, const GArray *code, struct mt_split_dwarf *split);
void mt_dwarf_index_free(struct mt_dwarf_index *index);

enum mt_dwarf_answer {
    MT_DWARF_FOUND,
    MT_DWARF_NOT_COVERED,
    MT_DWARF_NO_SPLIT_UNIT, /* `unit` is the skeleton */
    MT_DWARF_DAMAGED,
};

/* Finds the unit that has the address's line, and appends to `chain` (of Dwarf_Die) the function there and
 * the calls inlined into it, outermost first. Assembly may have lines and no function.
 * `function` has the bounds that the symbols or unwind tables give, or zeros. */
enum mt_dwarf_answer mt_dwarf_index_find(struct mt_dwarf_index *index, uint64_t address,
                                         struct mt_bounds function, Dwarf_Die *unit, GArray *chain);

/* The namespace, type or function in which a namespace, type or function is declared. */
bool mt_dwarf_index_scope(struct mt_dwarf_index *index, Dwarf_Die *entry, Dwarf_Die *scope);

/* The module's compilation units, from 0, with split units in place of skeletons. False past the last. */
bool mt_dwarf_index_unit(struct mt_dwarf_index *index, size_t number, Dwarf_Die *top);

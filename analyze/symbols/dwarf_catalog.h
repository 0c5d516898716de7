/* dwarf_catalog.h: finds a module's variables by address and its classes by name. DWARF has no index of the
 * first, and seldom one of the second, so all units are read once. No name is copied. */
#pragma once

#include "symbols/dwarf_entry.h"

struct mt_dwarf_catalog;

/* Where a variable lies, or a piece of one that the optimizer has split. */
struct mt_dwarf_place {
    bool is_thread_local;
    uint64_t address;
    uint64_t piece_offset, piece_bytes; /* zeros for a whole variable */
    Dwarf_Die variable;
    const char *function; /* that it is local to: "" if that has no name. Or NULL */
};

/* The arguments must outlast the catalog. */
struct mt_dwarf_catalog *mt_dwarf_catalog_new(Dwarf *dwarf, struct mt_dwarf_index *index,
                                              struct mt_symbol_names *names);
void mt_dwarf_catalog_free(struct mt_dwarf_catalog *catalog);

/* The places that start last at or before `address`, in one array. The caller checks how far they reach. */
struct mt_dwarf_place *mt_dwarf_catalog_places(const struct mt_dwarf_catalog *catalog, bool is_thread_local,
                                               uint64_t address, size_t *count);

/* A variable that is not local to its unit. Another module may define it. */
bool mt_dwarf_catalog_declaration(const struct mt_dwarf_catalog *catalog, const char *symbol,
                                  Dwarf_Die *variable);

/* The definition of a C or C++ struct, class or union. False also if different types have that full name. */
bool mt_dwarf_catalog_definition(const struct mt_dwarf_catalog *catalog, const char *name, Dwarf_Die *type);

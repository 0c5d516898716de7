/* dwarf_types.h: reads the types of type.h from a module's DWARF. */
#pragma once

#include "symbols/dwarf_catalog.h"
#include "symbols/type.h"

struct mt_dwarf_types;

/* The arguments must outlast the result. */
struct mt_dwarf_types *mt_dwarf_types_new(const struct mt_dwarf_catalog *catalog,
                                          struct mt_dwarf_index *index, struct mt_symbol_names *names);
void mt_dwarf_types_free(struct mt_dwarf_types *types);

/* The type of a variable. */
const struct mt_type *mt_dwarf_types_of(struct mt_dwarf_types *types, Dwarf_Die *variable);

/* The struct, class or union with that full name, or NULL. */
const struct mt_type *mt_dwarf_types_named(struct mt_dwarf_types *types, const char *name);

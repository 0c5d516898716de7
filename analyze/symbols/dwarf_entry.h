/* dwarf_entry.h: the attributes and the name of a DWARF entry, which may be spread over its declaration, its
 * definition and its instances. */
#pragma once

#include "symbols/dwarf_index.h"
#include "symbols/symbol_names.h"

#include <dwarf.h>

/* dwarf_formref_die() and dwarf_attr_integrate(), which also find their way into a file made by dwz. */
bool mt_dwarf_follow(Dwarf_Attribute *link, Dwarf_Die *target);
Dwarf_Attribute *mt_dwarf_inherited(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *attribute);

/* These may be inherited, and are NULL if absent. */
const char *mt_dwarf_text(Dwarf_Die *entry, unsigned name);
const char *mt_dwarf_linkage_name(Dwarf_Die *entry);

/* Of the entry itself. */
bool mt_dwarf_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number);

/* Only the declaration lies inside its namespace or class. */
Dwarf_Die mt_dwarf_declaration(Dwarf_Die entry);

int mt_dwarf_language(Dwarf_Die *entry);
bool mt_dwarf_has_scoped_names(Dwarf_Die *entry);

/* `name`, after those of the scopes around a function or type. */
const char *mt_dwarf_qualified_name(struct mt_dwarf_index *index, struct mt_symbol_names *names,
                                    Dwarf_Die *named, const char *name);

static inline bool mt_dwarf_is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

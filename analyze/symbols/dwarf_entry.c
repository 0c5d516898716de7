#include "symbols/dwarf_entry.h"

enum { MAX_REFERENCES = 16, MAX_QUALIFIERS = 32 };

bool mt_dwarf_follow(Dwarf_Attribute *link, Dwarf_Die *target)
{
    /* Before 0.196, libdw looks for these in the wrong file. GNU's form is the same but for its number. */
    if (link && (link->form == DW_FORM_ref_sup4 || link->form == DW_FORM_ref_sup8))
        link->form = DW_FORM_GNU_ref_alt;
    return dwarf_formref_die(link, target) != NULL;
}

/* The entry that `entry` is an instance or the definition of. */
static bool origin_of(Dwarf_Die *entry, Dwarf_Die *origin)
{
    Dwarf_Attribute link;
    return (dwarf_attr(entry, DW_AT_abstract_origin, &link) ||
            dwarf_attr(entry, DW_AT_specification, &link)) &&
           mt_dwarf_follow(&link, origin);
}

Dwarf_Attribute *mt_dwarf_inherited(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *attribute)
{
    Dwarf_Die origin;
    for (int i = 0; entry && i < MAX_REFERENCES; i++) {
        if (dwarf_attr(entry, name, attribute))
            return attribute;
        entry = origin_of(entry, &origin) ? &origin : NULL;
    }
    return NULL;
}

const char *mt_dwarf_text(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(mt_dwarf_inherited(entry, name, &attribute));
}

bool mt_dwarf_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

const char *mt_dwarf_linkage_name(Dwarf_Die *entry)
{
    const char *name = mt_dwarf_text(entry, DW_AT_linkage_name);
    return name ? name : mt_dwarf_text(entry, DW_AT_MIPS_linkage_name);
}

/* C functions have a linkage name only as an assembler alias, such as glibc's __GI_ ones. */
static const char *mangled_name(Dwarf_Die *function)
{
    const char *name = mt_dwarf_linkage_name(function);
    return name && mt_symbol_names_is_mangled(name) ? name : NULL;
}

Dwarf_Die mt_dwarf_declaration(Dwarf_Die entry)
{
    Dwarf_Die origin;
    for (int i = 0; i < MAX_REFERENCES && origin_of(&entry, &origin); i++)
        entry = origin;
    return entry;
}

static const char *unnamed_scope(Dwarf_Die *scope, const char *member)
{
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return g_str_has_prefix(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

const char *mt_dwarf_qualified_name(struct mt_dwarf_index *index, struct mt_symbol_names *names,
                                    Dwarf_Die *named, const char *name)
{
    g_autoptr(GString) path = g_string_new(name);
    Dwarf_Die entry = mt_dwarf_declaration(*named), scope;
    for (int i = 0; i < MAX_QUALIFIERS && mt_dwarf_index_scope(index, &entry, &scope); i++) {
        const char *mangled = dwarf_tag(&scope) == DW_TAG_subprogram ? mangled_name(&scope) : NULL;
        const char *part =
            mangled ? mt_symbol_names_demangle(names, mangled) : mt_dwarf_text(&scope, DW_AT_name);
        if (!part)
            part = unnamed_scope(&scope, path->str);
        g_string_prepend(g_string_prepend(path, "::"), part);
        if (mangled)
            break;
        entry = mt_dwarf_declaration(scope);
    }
    return mt_symbol_names_intern(names, path->str);
}

int mt_dwarf_language(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    return dwarf_srclang(dwarf_diecu(entry, &unit, NULL, NULL));
}

bool mt_dwarf_has_scoped_names(Dwarf_Die *entry)
{
    int language = mt_dwarf_language(entry);
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

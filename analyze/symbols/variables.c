#include "symbols/variables.h"

#include "symbols/debug_info.h"
#include "symbols/short_name.h"
#include "symbols/symbols_private.h"

static struct mt_module_reader *reader_of(struct mt_symbols *symbols, const struct mt_module *module)
{
    return mt_symbols_reader(symbols, (struct mt_module_entry *)module);
}

enum mt_module_state mt_variables_source(struct mt_symbols *symbols, const struct mt_module *module)
{
    return mt_module_reader_state(reader_of(symbols, module));
}

/* Without its version, or NULL. Appends all the names of that address to `aliases`. */
static const char *symbol_at(struct mt_symbols *symbols, const struct mt_symbol_table *table,
                             uint64_t address, GString *aliases)
{
    struct mt_elf_symbol symbol;
    if (!mt_symbol_table_find(table, address, NULL, &symbol, aliases))
        return NULL;
    g_autofree char *unversioned = g_strndup(symbol.name, strcspn(symbol.name, "@"));
    return mt_symbol_names_intern(symbols->names, unversioned);
}

/* Compilers number the static variables of C functions, and the pieces of a variable: "cache.0". */
static void drop_numbers(char *symbol)
{
    for (char *dot; (dot = strrchr(symbol, '.')) && dot > symbol && g_ascii_isdigit(dot[1]) &&
                    !dot[1 + strspn(dot + 1, "0123456789")];)
        *dot = '\0';
}

/* Rust's thread_local! and lazy_static! hide the storage in items of their own, inside the user's name. */
static void drop_macro_items(char *path)
{
    static const char *const items[] = {"::{{constant}}", "::{constant#", "::{K#",
                                        "::__getit::", "::deref::__stability::"};
    for (size_t i = 0; i < G_N_ELEMENTS(items); i++) {
        char *item = strstr(path, items[i]);
        if (item)
            *item = '\0';
    }
}

static const char *name_of_symbol(struct mt_symbols *symbols, const char *symbol)
{
    g_autofree char *bare = g_strdup(symbol);
    drop_numbers(bare);
    if (mt_symbol_names_is_mangled(bare) && !mt_symbol_names_is_rust(bare))
        bare[strcspn(bare, ".")] = '\0';
    g_autofree char *name = mt_short_name(mt_symbol_names_demangle(symbols->names, bare));
    if (mt_symbol_names_is_rust(bare))
        drop_macro_items(name);
    return mt_symbol_names_intern(symbols->names, name);
}

/* A variable that the linker dropped keeps its entry, and an optimized local one may claim the place of the
 * global that it is a copy of. So where there is a symbol, it must bear the variable's name. */
static bool is_the_variable(struct mt_dwarf_place *place, const char *name, const GString *aliases)
{
    if (aliases->len > 0)
        return strstr(aliases->str, name) != NULL;
    return !place->function && place->address != 0;
}

static bool find_defined(struct mt_symbols *symbols, struct mt_debug_info *info, uint64_t address,
                         bool is_thread_local, const GString *aliases, struct mt_variable *variable)
{
    size_t count;
    struct mt_dwarf_place *place =
        mt_dwarf_catalog_places(mt_debug_info_catalog(info), is_thread_local, address, &count);
    for (; count > 0; count--, place++) {
        const char *name = mt_dwarf_text(&place->variable, DW_AT_name);
        if (!name || !*name || !is_the_variable(place, name, aliases))
            continue;
        const struct mt_type *type = mt_dwarf_types_of(mt_debug_info_types(info), &place->variable);
        uint64_t bytes = place->piece_bytes ? place->piece_bytes : type->bytes;
        if (address - place->address >= bytes)
            continue;
        g_autofree char *path = place->function && *place->function
                                    ? g_strconcat(place->function, "::", name, NULL)
                                    : g_strdup(name);
        *variable = (struct mt_variable){.name = mt_symbol_names_intern(symbols->names, path),
                                         .id = (uintptr_t)place->variable.addr,
                                         .type = type,
                                         .offset = place->piece_offset + address - place->address,
                                         .end = place->address + bytes};
        return true;
    }
    return false;
}

/* A library's variable that the program uses is copied into the program, whose DWARF only declares it.
 * And in split DWARF, GCC gives a thread-local variable a wrong place. */
static const struct mt_type *declared_type(struct mt_debug_info *info, const char *symbol, uint64_t bytes)
{
    Dwarf_Die declaration;
    if (!info || !mt_dwarf_catalog_declaration(mt_debug_info_catalog(info), symbol, &declaration))
        return NULL;
    const struct mt_type *type = mt_dwarf_types_of(mt_debug_info_types(info), &declaration);
    return type->bytes == bytes ? type : NULL;
}

bool mt_variable_find(struct mt_symbols *symbols, const struct mt_module *module, uint64_t address,
                      bool is_thread_local, struct mt_variable *variable)
{
    struct mt_module_reader *reader = reader_of(symbols, module);
    const struct mt_symbol_table *table =
        mt_module_reader_symbols(reader, is_thread_local ? MT_SYMBOL_THREAD_LOCAL : MT_SYMBOL_DATA);
    struct mt_debug_info *info = mt_module_reader_debug_info(reader);
    g_autoptr(GString) aliases = g_string_new(NULL);
    const char *symbol = symbol_at(symbols, table, address, aliases);
    if (info && find_defined(symbols, info, address, is_thread_local, aliases, variable)) {
        if (symbol && mt_symbol_names_is_mangled(symbol))
            variable->name = name_of_symbol(symbols, symbol); /* which has its scopes */
        return true;
    }
    if (!symbol)
        return false;
    struct mt_bounds bounds = mt_symbol_table_bounds(table, address);
    *variable = (struct mt_variable){.name = name_of_symbol(symbols, symbol),
                                     .id = bounds.low,
                                     .type = declared_type(info, symbol, bounds.high - bounds.low),
                                     .offset = address - bounds.low,
                                     .end = bounds.high};
    return true;
}

const struct mt_type *mt_class_find(struct mt_symbols *symbols, const struct mt_module *module,
                                    const char *name)
{
    struct mt_debug_info *info = mt_module_reader_debug_info(reader_of(symbols, module));
    return info ? mt_dwarf_types_named(mt_debug_info_types(info), name) : NULL;
}

const char *mt_vtable_class(struct mt_symbols *symbols, const struct mt_module *module, uint64_t address,
                            const char *rtti_name)
{
    static const char prefix[] = "vtable for ";
    g_autoptr(GString) aliases = g_string_new(NULL);
    g_autofree char *symbol = NULL;
    if (*rtti_name) {
        symbol =
            g_strconcat("_ZTV", rtti_name + (*rtti_name == '*'), NULL); /* GCC's mark for a local class */
    } else {
        const struct mt_symbol_table *table =
            mt_module_reader_symbols(reader_of(symbols, module), MT_SYMBOL_DATA);
        symbol = g_strdup(symbol_at(symbols, table, address, aliases));
        /* The linker may have merged the equal vtables of several classes. */
        if (!symbol || strchr(aliases->str, '\n'))
            return NULL;
        symbol[strcspn(symbol, ".")] = '\0';
    }
    const char *name = mt_symbol_names_demangle(symbols->names, symbol);
    return g_str_has_prefix(name, prefix) ? name + strlen(prefix) : NULL;
}

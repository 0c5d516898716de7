#include "symbols/variables.h"

#include "symbols/short_name.h"
#include "symbols/symbols_private.h"

static struct mt_module_reader *reader_of(struct mt_symbols *symbols, const struct mt_module *module)
{
    return mt_symbols_reader(symbols, (struct mt_module_entry *)module);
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

bool mt_variable_find(struct mt_symbols *symbols, const struct mt_module *module, uint64_t address,
                      bool is_thread_local, struct mt_variable *variable)
{
    const struct mt_symbol_table *table = mt_module_reader_symbols(
        reader_of(symbols, module), is_thread_local ? MT_SYMBOL_THREAD_LOCAL : MT_SYMBOL_DATA);
    g_autoptr(GString) aliases = g_string_new(NULL);
    const char *symbol = symbol_at(symbols, table, address, aliases);
    if (symbol)
        *variable =
            (struct mt_variable){name_of_symbol(symbols, symbol), mt_symbol_table_bounds(table, address).low};
    return symbol != NULL;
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

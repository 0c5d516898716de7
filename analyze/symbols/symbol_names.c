#include "symbols/symbol_names.h"

#include <glib.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

struct mt_symbol_names {
    GStringChunk *strings;
    GHashTable *demangled; /* interned symbol to interned name */
};

struct mt_symbol_names *mt_symbol_names_new(void)
{
    struct mt_symbol_names *names = g_new0(struct mt_symbol_names, 1);
    names->strings = g_string_chunk_new(1 << 16);
    names->demangled = g_hash_table_new(NULL, NULL);
    return names;
}

void mt_symbol_names_free(struct mt_symbol_names *names)
{
    g_string_chunk_free(names->strings);
    g_hash_table_unref(names->demangled);
    g_free(names);
}

const char *mt_symbol_names_intern(struct mt_symbol_names *names, const char *text)
{
    if (!text)
        return NULL;
    if (strlen(text) <= MT_MAX_SYMBOL_BYTES)
        return g_string_chunk_insert_const(names->strings, text);
    g_autofree char *cut = g_strdup_printf("%.*s...", MT_MAX_SYMBOL_BYTES - 3, text);
    return g_string_chunk_insert_const(names->strings, cut);
}

bool mt_symbol_names_is_mangled(const char *symbol)
{
    return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

/* The older scheme looks like C++ whose last component is "h" and a hash. */
bool mt_symbol_names_is_rust(const char *symbol)
{
    enum { HASH_DIGITS = 16 };
    if (!g_str_has_prefix(symbol, "_ZN"))
        return g_str_has_prefix(symbol, "_R");
    const char *hash = g_strrstr(symbol, "17h");
    return hash && strspn(hash + 3, "0123456789abcdef") == HASH_DIGITS && hash[3 + HASH_DIGITS] == 'E';
}

static char *demangle(const char *symbol)
{
    if (mt_symbol_names_is_rust(symbol)) {
        /* LLVM's suffix for a symbol shared between units changes with every build. */
        const char *suffix = strstr(symbol, ".llvm.");
        g_autofree char *bare = g_strndup(symbol, suffix ? (size_t)(suffix - symbol) : strlen(symbol));
        return cplus_demangle(bare, DMGL_RUST);
    }
    /* The library's own limit refuses symbols over 1 KiB, which templates often exceed. Ours bounds the
     * recursion instead. */
    return cplus_demangle(symbol,
                          DMGL_GNU_V3 | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT);
}

const char *mt_symbol_names_demangle(struct mt_symbol_names *names, const char *symbol)
{
    symbol = mt_symbol_names_intern(names, symbol);
    if (!mt_symbol_names_is_mangled(symbol))
        return symbol;
    const char *name = g_hash_table_lookup(names->demangled, symbol);
    if (!name) {
        g_autofree char *readable = demangle(symbol);
        name = readable ? mt_symbol_names_intern(names, readable) : symbol;
        g_hash_table_insert(names->demangled, (void *)symbol, (void *)name);
    }
    return name;
}

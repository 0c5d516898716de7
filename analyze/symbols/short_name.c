#include "symbols/short_name.h"

#include "symbols/roles.h"

#include <glib.h>

enum { MAX_TYPE_NESTING = 8 };

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$';
}

/* The length of "operator<<" and its like at `at`, whose brackets are not brackets; else 0. */
static size_t operator_length(const char *start, const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "()", "[]", "<<",
                                        ">>",  "<=",  ">=",  "->",  "<",  ">"};
    if (*at != 'o' || !g_str_has_prefix(at, "operator") || (at > start && is_word_character(at[-1])))
        return 0;
    size_t word = strlen("operator");
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (g_str_has_prefix(at + word, signs[i]))
            return word + strlen(signs[i]);
    return 0;
}

/* From an opening bracket to just past its partner, or to the end. */
static const char *skip_pair(const char *at, char opening, char closing)
{
    for (size_t depth = 0; *at; at++) {
        if (*at == opening)
            depth++;
        else if (*at == closing && --depth == 0)
            return at + 1;
    }
    return at;
}

/* As skip_pair(), for '<'. Comparisons are in parentheses, or follow one: `(N)<(3)`. */
static const char *skip_arguments(const char *start)
{
    const char *at = start;
    for (size_t depth = 0; *at;) {
        size_t sign = operator_length(start, at);
        if (sign) {
            at += sign;
        } else if (*at == '(') {
            at = skip_pair(at, '(', ')');
            at += strspn(at, "<=");
        } else if (g_str_has_prefix(at, "->")) {
            at += 2;
        } else {
            depth += *at == '<';
            if (*at++ == '>' && --depth == 0)
                break;
        }
    }
    return at;
}

static const char *skip_prefixes(const char *at, const char *const *prefixes)
{
    for (const char *const *prefix = prefixes; *prefix;) {
        if (g_str_has_prefix(at, *prefix)) {
            at += strlen(*prefix);
            prefix = prefixes;
        } else {
            prefix++;
        }
    }
    return at;
}

static void drop_suffix(GString *name, const char *suffix)
{
    if (g_str_has_suffix(name->str, suffix))
        g_string_truncate(name, name->len - strlen(suffix));
}

/* Whether the compiler's mark for a copy of a function starts here: ".isra.0", ".cold". */
static bool is_clone_suffix(const char *at)
{
    static const char *const words[] = {".isra",       ".constprop", ".part",   ".cold",       ".lto_priv",
                                        ".localalias", ".llvm",      ".__uniq", ".specialized"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_has_prefix(at, words[i]) && (at[strlen(words[i])] == '.' || !at[strlen(words[i])]))
            return true;
    return false;
}

static bool is_rust_hash(const char *at)
{
    enum { DIGITS = 16 };
    return g_str_has_prefix(at, "::h") && strspn(at + 3, "0123456789abcdef") == DIGITS && !at[3 + DIGITS];
}

/* Copies a path, leaving out all that is in brackets. */
static void append_path(GString *name, const char *start)
{
    static const char *const qualifiers[] = {" const", " volatile", " restrict", " &&", " &", NULL};
    static const char *const noise[] = {"(anonymous namespace)::", "__cxx11::", NULL};
    for (const char *at = start; *at;) {
        size_t sign = operator_length(start, at);
        if (sign) {
            g_string_append_len(name, at, (gssize)sign);
            at += sign;
        } else if ((*at == '(' || *at == '_') && skip_prefixes(at, noise) != at) {
            at = skip_prefixes(at, noise);
        } else if (*at == '<') {
            drop_suffix(name, "::"); /* Rust's f::<T> and slice::<impl [T]>::f */
            drop_suffix(name, " ");  /* operator<< <T> */
            at = skip_arguments(at);
        } else if (*at == '(') {
            at = skip_prefixes(skip_pair(at, '(', ')'), qualifiers);
        } else if (*at == '[' && at[1] != ']') {
            drop_suffix(name, " "); /* [abi:cxx11], [clone .cold], a Rust crate's hash */
            at = skip_pair(at, '[', ']');
        } else if ((*at == '.' && is_clone_suffix(at)) || (*at == ':' && is_rust_hash(at))) {
            break;
        } else {
            g_string_append_c(name, *at++);
        }
    }
}

/* The " as " of `Type as Trait`, outside any brackets; or NULL. */
static const char *find_as(const char *at)
{
    while (*at && !g_str_has_prefix(at, " as "))
        at = *at == '<' ? skip_arguments(at) : at + 1;
    return *at ? at : NULL;
}

static char *shorten(const char *function, unsigned nesting);

/* The path of a Rust type, or NULL for one that has none: `T`, `[u8]`, `(A, B)`. */
static char *type_path(const char *type, size_t length, unsigned nesting)
{
    static const char *const decorations[] = {"&", "mut ", "*const ", "*mut ", "dyn ", NULL};
    g_autofree char *whole = g_strndup(type, length);
    const char *bare = skip_prefixes(whole, decorations);
    if (*bare == '[' || *bare == '(' || g_str_has_prefix(bare, "fn("))
        return NULL;
    g_autofree char *path = shorten(bare, nesting + 1);
    return strstr(path, "::") ? g_steal_pointer(&path) : NULL;
}

/* `<Type as Trait>::f` is filed under the type, unless the trait says better whose code it is. */
static char *rust_owner(const char *start, const char *end, unsigned nesting)
{
    g_autofree char *inside = g_strndup(start + 1, (size_t)(end - start) - 2);
    const char *as = find_as(inside);
    g_autofree char *type = type_path(inside, as ? (size_t)(as - inside) : strlen(inside), nesting);
    g_autofree char *trait = as ? type_path(as + 4, strlen(as + 4), nesting) : NULL;
    if (trait && (!type || (mt_role_is_rust_library(type) && !mt_role_is_rust_library(trait))))
        return g_steal_pointer(&trait);
    return type ? g_steal_pointer(&type) : g_strndup(start, (size_t)(end - start));
}

static char *shorten(const char *function, unsigned nesting)
{
    GString *name = g_string_new(NULL);
    const char *rest = *function == '<' ? skip_arguments(function) : function;
    if (rest > function && *rest && nesting < MAX_TYPE_NESTING) {
        g_autofree char *owner = rust_owner(function, rest, nesting);
        g_string_append(name, owner);
    }
    append_path(name, rest);
    if (g_str_has_suffix(name->str, "}::operator()"))
        drop_suffix(name, "::operator()"); /* a lambda has only the one function */
    if (name->len == 0)
        g_string_assign(name, function);
    return g_string_free(name, FALSE);
}

char *mt_short_name(const char *function)
{
    return shorten(function, 0);
}

/* symbol_names.h: keeps each string once, and demangles each symbol once. Results live as long as the
 * mt_symbol_names. */
#pragma once

#include <stdbool.h>

/* Longer text is cut, and ends in "...". */
enum { MT_MAX_SYMBOL_BYTES = 16384 };

struct mt_symbol_names;

struct mt_symbol_names *mt_symbol_names_new(void);
void mt_symbol_names_free(struct mt_symbol_names *names);

/* Equal text gives the same pointer, and NULL gives NULL. */
const char *mt_symbol_names_intern(struct mt_symbol_names *names, const char *text);

/* The interned readable form of a C++ or Rust symbol; any other symbol stands for itself. */
const char *mt_symbol_names_demangle(struct mt_symbol_names *names, const char *symbol);

bool mt_symbol_names_is_mangled(const char *symbol);
bool mt_symbol_names_is_rust(const char *symbol);

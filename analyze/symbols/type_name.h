/* type_name.h: the names of C, C++ and Rust types, as text. */
#pragma once

#include <stdint.h>

/* A hash that is the same however GCC, Clang or the demangler spells a type: `A<const long int, 1>` and
 * `A<long const, 1ul>`. `scope` is the key of what comes before the name, or 0. */
uint64_t mt_type_name_key(uint64_t scope, const char *name);

/* Without template arguments and inline namespaces: "std::vector". The caller's to g_free(). */
char *mt_type_name_shorten(const char *name);

/* The first template argument, or NULL. The caller's to g_free(). */
char *mt_type_name_argument(const char *name);

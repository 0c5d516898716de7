/* program_symbols.h: finds a function or variable that the program defines, whether or not it is exported. An
 * executable exports them only if it was linked with -rdynamic, so its symbol table is read too. */
#pragma once

#include <stddef.h>

/* Sets each of `addresses` to that of the name, or NULL. A name may be NULL. After a leading '*' it is any
 * part of one of the executable's symbols. With a trailing '?', a compiler's clone of it will do. */
void mt_program_symbols_find(const char *const *names, void **addresses, size_t count);

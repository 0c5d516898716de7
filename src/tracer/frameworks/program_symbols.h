/* program_symbols.h: finds a function that the program defines, whether or not it is exported. An executable
 * exports its functions only if it was linked with -rdynamic, so its symbol table is read too. */
#pragma once

#include <stddef.h>

/* Sets each of `functions` to the function of that name, or NULL. */
void mt_program_symbols_find(const char *const *names, void **functions, size_t count);

/* framework.h: what current_test.c knows of each test framework. */
#pragma once

#include "common/format.h"
#include "common/name_marks.h"

#include <stdbool.h>
#include <stdint.h>

enum { MT_FRAMEWORK_SYMBOLS = 3 };

struct mt_framework {
    const char *symbols[MT_FRAMEWORK_SYMBOLS]; /* as for mt_program_symbols_find() */

    /* Sets the scope if the test has changed. It is called only if the program has one of the symbols, and
     * gets their addresses. Threads that race here set the same scope. */
    void (*follow)(void *const *found);
};

extern const struct mt_framework mt_framework_catch2, mt_framework_check, mt_framework_cunit,
    mt_framework_doctest, mt_framework_glib, mt_framework_libtest, mt_framework_unity;

/* A framework's pointers may dangle, and its layout may be one that we do not know. */

/* The word `index` words after `address`; 0 if it cannot be read. */
uintptr_t mt_framework_word(uintptr_t address, unsigned index);

struct mt_test_name {
    char text[MT_MAX_NAME_BYTES + 1];
};

/* Copies a string, cut to fit, after `mark` unless that is 0. Returns false if it is empty or unreadable. */
bool mt_framework_name(uintptr_t address, char mark, struct mt_test_name *name);

/* For names that are kept in a buffer: sets the scope, unless `*followed` says that it has this name. */
void mt_framework_follow_text(uintptr_t address, char mark, _Atomic uint32_t *followed);

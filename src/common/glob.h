/* glob.h: matches bytes against a pattern. Unlike fnmatch(), it never allocates and ignores the locale. */
#pragma once

#include <stdbool.h>

enum mt_glob_syntax {
    MT_GLOB_WILDCARDS, /* only `*` and `?` are special */
    MT_GLOB_SHELL,     /* so are `[...]` and the backslash */
};

/* Whether all of `text` matches. */
bool mt_glob_matches(const char *glob, const char *text, enum mt_glob_syntax syntax);

#include "common/glob.h"

#include <string.h>

/* Returns the glob after its first element if that matches `c`, and NULL otherwise. */
static const char *match_one(const char *glob, char c, enum mt_glob_syntax syntax)
{
    if (*glob == '?')
        return glob + 1;
    if (syntax == MT_GLOB_WILDCARDS)
        return *glob == c ? glob + 1 : NULL;
    bool negated = glob[0] == '[' && (glob[1] == '!' || glob[1] == '^');
    const char *first = glob + 1 + negated, *end = *glob == '[' && *first ? strchr(first + 1, ']') : NULL;
    if (end) {
        bool found = false;
        for (const char *at = first; at < end; at++) {
            char low = *at;
            if (at[1] == '-' && at + 2 < end)
                at += 2;
            found |= c >= low && c <= *at;
        }
        return found != negated ? end + 1 : NULL;
    }
    glob += glob[0] == '\\' && glob[1];
    return *glob == c ? glob + 1 : NULL;
}

bool mt_glob_matches(const char *glob, const char *text, enum mt_glob_syntax syntax)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        const char *rest = *glob && *glob != '*' ? match_one(glob, *text, syntax) : NULL;
        if (*glob == '*') {
            after_star = ++glob;
            retry = text;
        } else if (rest) {
            glob = rest;
            text++;
        } else if (after_star) {
            glob = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return !glob[strspn(glob, "*")];
}

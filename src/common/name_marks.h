/* name_marks.h: a scope's name may begin with a mark. The rest is then a test's name only for those stacks
 * that bear it out, which the analyzer decides. */
#pragma once

#include <stdbool.h>

enum {
    MT_NAME_OF_LAST_TEST = 0x1e, /* the test may have ended */
    MT_NAME_OF_THREAD = 0x1f,    /* the thread may not be a test's */
};

static inline bool mt_name_is_marked(const char *name)
{
    return *name == MT_NAME_OF_LAST_TEST || *name == MT_NAME_OF_THREAD;
}

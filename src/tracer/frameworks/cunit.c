/* cunit.c: CUnit says which suite and test are running. In every version, each begins with its name. */
#include "tracer/frameworks/framework.h"

#include "tracer/os/memory.h"
#include "tracer/record/scope.h"
#include "tracer/state/after_fork.h"

enum { SUITE, TEST, PARTS };

typedef uintptr_t getter_fn(void);

static _Atomic uintptr_t followed[PARTS];

MT_KEPT_AFTER_FORK(followed, mt_framework_cunit);

static const char *name_of(uintptr_t part)
{
    uintptr_t name = mt_framework_word(part, 0);
    return mt_memory_is_readable(name) ? (const char *)name : NULL;
}

/* A suite's own set-up and clean-up run with no test. */
static void follow(void *const *found)
{
    if (!found[SUITE] || !found[TEST])
        return;
    uintptr_t suite = ((getter_fn *)found[SUITE])(), test = ((getter_fn *)found[TEST])();
    if (suite == followed[SUITE] && test == followed[TEST])
        return;
    mt_scope_set_test(name_of(suite), name_of(test));
    followed[SUITE] = suite;
    followed[TEST] = test;
}

const struct mt_framework mt_framework_cunit = {{"CU_get_current_suite", "CU_get_current_test"}, follow};

#include "tracer/frameworks/cunit.h"

#include "arch/compiler.h"
#include "tracer/frameworks/program_symbols.h"
#include "tracer/os/memory.h"
#include "tracer/record/scope.h"
#include "tracer/state/after_fork.h"

#include <stdatomic.h>

enum { SUITE, TEST, PARTS };

/* In every version, a suite and a test begin with their name. */
static union {
    void *found[PARTS];
    const char *const *(*get[PARTS])(void);
} current;

static _Atomic(const void *) followed[PARTS];

MT_KEPT_AFTER_FORK(current, followed);

void mt_cunit_start(void)
{
    static const char *const names[PARTS] = {"CU_get_current_suite", "CU_get_current_test"};
    mt_program_symbols_find(names, current.found, PARTS);
}

static const char *name_of(const char *const *part)
{
    return mt_memory_is_readable((uintptr_t)part) && mt_memory_is_readable((uintptr_t)*part) ? *part : NULL;
}

/* Threads that race here set the same scope. A suite's own set-up and clean-up run with no test. */
void mt_cunit_follow(void)
{
    if (MT_LIKELY(!current.get[SUITE] || !current.get[TEST]))
        return;
    const char *const *suite = current.get[SUITE](), *const *test = current.get[TEST]();
    if (suite == followed[SUITE] && test == followed[TEST])
        return;
    mt_scope_set_test(name_of(suite), name_of(test));
    followed[SUITE] = suite;
    followed[TEST] = test;
}

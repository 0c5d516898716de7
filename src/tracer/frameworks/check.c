/* check.c: Check notes a test's name after its set-up, and never clears it. So the name is certain only in
 * the child that was forked for that test. Under CK_FORK=no it may be that of a test which has ended. */
#include "tracer/frameworks/framework.h"

#include "tracer/state/after_fork.h"

enum { GETTER, VARIABLE, RUNNER };

static void *const *_Atomic symbols;
static _Atomic uintptr_t inherited, last_seen;
static bool is_forked;
static _Atomic uint32_t followed;

MT_KEPT_AFTER_FORK(symbols, last_seen, followed, mt_framework_check);

/* A shared Check exports only the function, and an optimizing linker leaves only the variable. Without
 * Check, the names may be the program's own. */
static uintptr_t current_name(void)
{
    if (!symbols[RUNNER])
        return 0;
    if (symbols[GETTER])
        return ((uintptr_t(*)(void))symbols[GETTER])();
    return symbols[VARIABLE] ? *(const uintptr_t *)symbols[VARIABLE] : 0;
}

/* A test's own child goes on with that test. */
static void reset_after_fork(void)
{
    if (!is_forked && symbols)
        inherited = current_name();
    is_forked = true;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);

static void follow(void *const *found)
{
    symbols = found;
    uintptr_t name = current_name();
    if (name == last_seen)
        return;
    mt_framework_follow_text(name, is_forked && name != inherited ? 0 : MT_NAME_OF_LAST_TEST, &followed);
    last_seen = name;
}

const struct mt_framework mt_framework_check = {{"tcase_name", "current_test_name", "suite_create"}, follow};

/* unity.c: ThrowTheSwitch's Unity has the last test's name in the second word of its one variable. */
#include "tracer/frameworks/framework.h"

#include "tracer/state/after_fork.h"

enum { STORAGE, CONCLUDE, RUN };

static _Atomic uint32_t followed;

MT_KEPT_AFTER_FORK(followed, mt_framework_unity);

/* A runner may print each name into the same buffer. */
static void follow(void *const *found)
{
    if (found[STORAGE] && (found[CONCLUDE] || found[RUN]))
        mt_framework_follow_text(((const uintptr_t *)found[STORAGE])[1], MT_NAME_OF_LAST_TEST, &followed);
}

const struct mt_framework mt_framework_unity = {{"Unity", "UnityConcludeTest?", "UnityDefaultTestRun?"},
                                                follow};

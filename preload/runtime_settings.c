/* runtime_settings.c: gives common/runtime_settings.h to programs that did not get it from the launcher.
 * Libraries read their settings before the tracer's constructor could change the environment. A JVM
 * gets its option here too, so that it survives a script that sets JAVA_TOOL_OPTIONS. */
#include "hook.h"

#include "common/runtime_settings.h"
#include "tracer/jit/hotspot.h"
#include "tracer/libc/exports.h"
#include "tracer/state/after_fork.h"

#include <stdlib.h>
#include <string.h>

MT_KEPT_AFTER_FORK(next_getenv);

/* ASan's own is weak, and one of the program's comes before both. */
MT_EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return MT_ASAN_OPTIONS;
}

static _Atomic(__typeof__(getenv) *) next_getenv;

static MT_COLD char *get_or_supply(const char *name, const char *supplied)
{
    char *value = next_getenv(name);
    if (!value)
        mt_next_start();
    return value || !mt_tracer.config.leaks ? value : (char *)supplied;
}

static MT_COLD char *get_java_options(const char *name, uintptr_t caller)
{
    char *value = next_getenv(name);
    if (mt_tracer.started)
        value = (char *)mt_hotspot_start(mt_loader_module_at((const void *)(caller - 1)), value);
    return value;
}

MT_EXPORT char *getenv(const char *name)
{
    if (MT_UNLIKELY(!next_getenv))
        next_getenv = mt_exports_find_next("getenv").address;
    for (size_t i = 0; i < MT_COUNT(mt_leak_check_variables); i++)
        if (strcmp(name, mt_leak_check_variables[i].name) == 0)
            return get_or_supply(name, mt_leak_check_variables[i].value);
    if (strcmp(name, "JAVA_TOOL_OPTIONS") == 0)
        return get_java_options(name, MT_CALLER());
    return next_getenv(name);
}

/* children.c: hooks that tell whom a process starts and whom it kills. */
#include "hook.h"

#include "tracer/process/children.h"
#include "tracer/state/after_fork.h"

#include <signal.h>
#include <spawn.h>

static struct {
    __typeof__(kill) *kill;
    __typeof__(killpg) *killpg;
    __typeof__(posix_spawn) *spawn, *spawn_by_name;
} next;

MT_KEPT_AFTER_FORK(next);

/* Early, because kill() may be called from a signal handler, where dlsym() may not. */
__attribute__((constructor)) static void find_functions(void)
{
    if (next.kill)
        return;
    mt_next_start();
    next.spawn = mt_next_function("posix_spawn");
    next.spawn_by_name = mt_next_function("posix_spawnp");
    next.killpg = mt_next_function("killpg");
    next.kill = mt_next_function("kill");
}

MT_EXPORT int kill(pid_t target, int number)
{
    find_functions();
    mt_children_note_kill(target, number);
    return next.kill(target, number);
}

MT_EXPORT int killpg(pid_t group, int number)
{
    find_functions();
    if (group >= 0)
        mt_children_note_kill(-group, number);
    return next.killpg(group, number);
}

#define SPAWN_HOOK(name, function)                                                              \
    MT_EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
                       const posix_spawnattr_t *attributes, char *const arguments[],            \
                       char *const variables[])                                                 \
    {                                                                                           \
        find_functions();                                                                       \
        pid_t own, *child = pid ? pid : &own;                                                   \
        int rc = next.function(child, path, actions, attributes, arguments, variables);         \
        if (rc == 0)                                                                            \
            mt_children_note_spawn(*child, path);                                               \
        return rc;                                                                              \
    }

SPAWN_HOOK(posix_spawn, spawn)
SPAWN_HOOK(posix_spawnp, spawn_by_name)

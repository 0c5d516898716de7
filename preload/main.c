/* main.c: hooks that see a program begin to exit before any destructor has run, for `snapshot=exit`. */
#include "hook.h"

#include "tracer/libc/exports.h"
#include "tracer/libc/own_functions.h"
#include "tracer/snapshot/triggers.h"
#include "tracer/state/after_fork.h"

#include <stdlib.h>

typedef int main_fn(int count, char **words, char **environment);

MT_EXPORT int mt_hook_start_main(main_fn *program, int count, char **words, void *init, void *fini,
                                 void *loader_fini, void *stack_end) __asm__("__libc_start_main");

static main_fn *real_main;

MT_KEPT_AFTER_FORK(real_main);

/* libc's own calls of exit(), as in err(), pass the hook. Then only later handlers run before this one. */
static void on_unseen_exit(int status, void *unused)
{
    (void)status, (void)unused;
    mt_triggers_exit(mt_exports_find_next("exit").address);
}

static int run_main(int count, char **words, char **environment)
{
    MT_LIBC(on_exit)(on_unseen_exit, NULL);
    int status = real_main(count, words, environment);
    mt_triggers_exit(NULL);
    return status;
}

int mt_hook_start_main(main_fn *program, int count, char **words, void *init, void *fini, void *loader_fini,
                       void *stack_end)
{
    __typeof__(mt_hook_start_main) *next = mt_exports_find_next("__libc_start_main").address;
    real_main = program;
    return next(mt_tracer.config.snapshot == MT_SNAPSHOT_AT_EXIT ? run_main : program, count, words, init,
                fini, loader_fini, stack_end);
}

__attribute__((used)) static void *before_exit(void)
{
    mt_triggers_exit(NULL);
    return mt_exports_find_next("exit").address;
}

MT_ARCH_DEFINE_TAP(exit, before_exit);

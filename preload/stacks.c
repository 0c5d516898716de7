/* stacks.c: hooks that tell the leak scan about stacks that the program makes for itself. */
#include "hook.h"

#include "tracer/leaks/kernel_roots.h"
#include "tracer/leaks/pause_threads.h"
#include "tracer/leaks/wipe.h"
#include "tracer/libc/exports.h"
#include "tracer/state/after_fork.h"

#include <signal.h>
#include <ucontext.h>

MT_KEPT_AFTER_FORK(next);

/* The kernel may have the only pointer to a signal stack. */
MT_EXPORT int sigaltstack(const stack_t *restrict wanted, stack_t *restrict old)
{
    static _Atomic(__typeof__(sigaltstack) *) next;
    if (!next)
        next = mt_exports_find_next("sigaltstack").address;
    int rc = next(wanted, old);
    if (wanted && mt_tracer.watched_bytes)
        mt_kernel_roots_note_signal_stack();
    return rc;
}

__attribute__((used)) static void *note_coroutine(const ucontext_t *coroutine)
{
    static _Atomic(void *) next;
    if (!next)
        next = mt_exports_find_next("makecontext").address;
    mt_pause_by_signal_note_stack(coroutine->uc_stack.ss_size);
    mt_wipe_note_stack(coroutine->uc_stack.ss_size);
    return next;
}

MT_ARCH_DEFINE_TAP(makecontext, note_coroutine);

/* dlopen.c: a library opened with RTLD_DEEPBIND looks for malloc in libc before it looks in the tracer. */
#include "hook.h"
#include "redirect.h"

#include "tracer/leaks/unseen.h"
#include "tracer/libc/exports.h"
#include "tracer/state/after_fork.h"

#include <dlfcn.h>

static struct mt_binding next_dlopen, next_dlmopen;

MT_KEPT_AFTER_FORK(next_dlopen, next_dlmopen);

static MT_COLD void prepare_for_deep_binding(void)
{
    if (!mt_redirect_is_wanted())
        return;
    mt_unseen_note_deep_binding();
    mt_redirect_to_hooks();
}

/* Both end in a tail call: the loader goes by its caller's RUNPATH and namespace. */

MT_EXPORT void *dlopen(const char *path, int flags)
{
    if (MT_UNLIKELY(flags & RTLD_DEEPBIND))
        prepare_for_deep_binding();
    mt_next_start();
    return ((__typeof__(dlopen) *)mt_exports_bind(&next_dlopen, "dlopen"))(path, flags);
}

MT_EXPORT void *dlmopen(Lmid_t space, const char *path, int flags)
{
    mt_next_start();
    if (space != LM_ID_BASE)
        mt_unseen_report(MT_OBSTACLE_DLMOPEN, path ? path : "a library");
    else if (flags & RTLD_DEEPBIND)
        prepare_for_deep_binding();
    return ((__typeof__(dlmopen) *)mt_exports_bind(&next_dlmopen, "dlmopen"))(space, path, flags);
}

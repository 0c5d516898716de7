/* dlsym.c: a lookup in a library's handle finds the allocator's own malloc and free, as ctypes does. */
#include "hook.h"
#include "redirect.h"

#include "tracer/leaks/unseen.h"
#include "tracer/libc/exports.h"
#include "tracer/state/after_fork.h"

#include <dlfcn.h>

static struct mt_binding next_dlsym, next_dlvsym;

MT_KEPT_AFTER_FORK(next_dlsym, next_dlvsym);

static bool is_behind_hooks(const struct link_map *module)
{
    while (module && module != mt_loader_own_module())
        module = module->l_prev;
    return module;
}

/* A wrapper behind the hooks needs the real function, and its own callers are seen. One ahead of them reaches
 * them through RTLD_NEXT. Sanitizers are such wrappers, and not ready yet, so nothing may start for them. */
static bool may_pass_hooks(const void *handle, const char *name, uintptr_t caller)
{
    if (handle == RTLD_DEFAULT || !name || !mt_unseen_handles_blocks(name))
        return false;
    const struct link_map *module = mt_loader_module_at((const void *)(caller - 1));
    bool is_wrapper = module && (mt_exports_find_in(module, name) || mt_exports_find_in(module, "malloc"));
    if (is_wrapper && (handle == RTLD_NEXT || is_behind_hooks(module)))
        return false;
    mt_next_start_if_safe();
    return mt_tracer.started;
}

static bool prepare(const void *handle, const char *name, uintptr_t caller)
{
    if (!may_pass_hooks(handle, name, caller) || !mt_redirect_is_wanted())
        return false;
    if (mt_exports_find_in(mt_loader_own_module(), name))
        mt_redirect_to_hooks();
    return handle != RTLD_NEXT;
}

static void *checked(void *function, const char *name)
{
    mt_unseen_check_lookup(mt_loader_module_at(function), name);
    return function;
}

/* Unless the handle is a library's, the result depends on the caller, and so needs a tail call. */

MT_EXPORT void *dlsym(void *handle, const char *name)
{
    __typeof__(dlsym) *next = mt_exports_bind(&next_dlsym, "dlsym");
    return prepare(handle, name, MT_CALLER()) ? checked(next(handle, name), name) : next(handle, name);
}

MT_EXPORT void *dlvsym(void *handle, const char *name, const char *version)
{
    __typeof__(dlvsym) *next = mt_exports_bind(&next_dlvsym, "dlvsym");
    return prepare(handle, name, MT_CALLER()) ? checked(next(handle, name, version), name)
                                              : next(handle, name, version);
}

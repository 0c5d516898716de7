/* lsan.c: LeakSanitizer's interface, for programs that reach it through weak symbols or dlsym(). If the real
 * one is loaded, it gets the calls. */
#include "extension.h"
#include "tracer/leaks/at_exit.h"
#include "tracer/leaks/roots.h"
#include "tracer/leaks/watch.h"
#include "tracer/state/after_fork.h"

MT_KEPT_AFTER_FORK(extension);

#define LSAN_HOOK(function, action)                                                            \
    MT_EXPORT int mt_hook_##function(uintptr_t address, size_t bytes) __asm__("__" #function); \
    int mt_hook_##function(uintptr_t address, size_t bytes)                                    \
    {                                                                                          \
        static struct mt_extension extension = {.name = "__" #function};                       \
        mt_extension_fn *real = mt_extension_real(&extension);                                 \
        if (real)                                                                              \
            return (int)real(address, bytes, 0, 0, 0);                                         \
        return mt_tracer.watched_bytes && mt_tracer_is_tracing() ? (action) : 0;               \
    }

LSAN_HOOK(lsan_disable, (mt_watch_disable(), 0))
LSAN_HOOK(lsan_enable, (mt_watch_enable(), 0))
LSAN_HOOK(lsan_ignore_object, (mt_watch_ignore((const void *)address), 0))
LSAN_HOOK(lsan_register_root_region, (mt_roots_add_region(address, bytes), 0))
LSAN_HOOK(lsan_unregister_root_region, (mt_roots_remove_region(address, bytes), 0))
LSAN_HOOK(lsan_do_leak_check, mt_report_leaks_now(true))
LSAN_HOOK(lsan_do_recoverable_leak_check, mt_report_leaks_now(false))

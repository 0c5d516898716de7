/* glib.c: from version 2.68, GLib says the path of the g_test test or suite that is running. */
#include "tracer/frameworks/framework.h"

#include "tracer/live/by_address.h"
#include "tracer/state/after_fork.h"

static _Atomic uint32_t followed;

MT_KEPT_AFTER_FORK(followed, mt_framework_glib);

/* GLib frees a path before it builds the next, often at the same address. Outside a run the path is no block
 * at all, and "/" is the suite of all tests. */
static void follow(void *const *found)
{
    const char *path = ((const char *(*)(void))found[0])();
    bool is_live = mt_by_address_can_hold((uintptr_t)path) && mt_by_address_find((uintptr_t)path);
    mt_framework_follow_text(is_live && path[0] == '/' && path[1] ? (uintptr_t)path : 0, 0, &followed);
}

const struct mt_framework mt_framework_glib = {{"g_test_get_path"}, follow};

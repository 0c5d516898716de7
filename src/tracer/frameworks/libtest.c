/* libtest.c: Rust's test harness runs each test in a thread that is named after it. The kernel has the first
 * 15 bytes of that name. The whole name is in the handle that the thread keeps in its TLS, and is known there
 * by those bytes and by the length beside it, whatever the handle's layout. */
#include "tracer/frameworks/framework.h"

#include "common/syscall.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/os/memory.h"
#include "tracer/record/scope.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/thread.h"

#include <string.h>
#include <sys/prctl.h>

enum { SHORT_NAME_BYTES = 15, HANDLE_WORDS = 8 };

/* A thread allocates a little before it has its name. */
enum { MOST_TRIES = 16 };

static MT_THREAD_LOCAL uint8_t tries;

MT_KEPT_AFTER_FORK(tries, mt_framework_libtest);

/* The length counts the closing zero. */
static bool is_whole_name(const uintptr_t pair[2], const char *short_name, struct mt_test_name *name)
{
    if (pair[1] <= strlen(short_name) || pair[1] > UINT16_MAX ||
        !mt_framework_name(pair[0], MT_NAME_OF_THREAD, name))
        return false;
    return strlen(name->text) == MT_MIN(pair[1], MT_MAX_NAME_BYTES) &&
           strncmp(name->text + 1, short_name, SHORT_NAME_BYTES) == 0;
}

static bool find_in_handle(uintptr_t handle, const char *short_name, struct mt_test_name *name)
{
    if (handle % sizeof handle || !mt_memory_is_readable(handle) ||
        !mt_memory_is_readable(handle + HANDLE_WORDS * sizeof handle))
        return false;
    for (unsigned i = 0; i < HANDLE_WORDS; i++)
        if (is_whole_name((const uintptr_t *)handle + i, short_name, name))
            return true;
    return false;
}

__attribute__((noinline)) static void look_for_name(void)
{
    char short_name[SHORT_NAME_BYTES + 1] = "";
    MT_SYSCALL(SYS_prctl, PR_GET_NAME, short_name);
    struct mt_thread_layout layout = mt_thread_layout_measure();
    struct mt_range storage = mt_thread_layout_storage(&layout, mt_thread_layout_own_descriptor());
    uintptr_t descriptor = mt_thread_layout_own_descriptor();
    struct mt_test_name name;
    for (uintptr_t at = storage.start; at < storage.end; at += sizeof at) {
        /* The descriptor leads to other threads. */
        if (at - descriptor >= layout.descriptor_bytes &&
            find_in_handle(*(const uintptr_t *)at, short_name, &name)) {
            mt_scope_set_thread(name.text);
            tries = MOST_TRIES;
            return;
        }
    }
}

static void follow(__attribute__((unused)) void *const *found)
{
    if (tries < MOST_TRIES) {
        tries++;
        look_for_name();
    }
}

const struct mt_framework mt_framework_libtest = {{"*4test8run_test"}, follow};

/* catch2.c: Catch2's own answer to which test runs is a std::string, which would allocate. So its RunContext
 * is read. Layouts differ between versions, but in each the active test is followed by that test's tracker,
 * and both begin with the test's name. Two neighbours that agree on a name are the evidence. */
#include "tracer/frameworks/framework.h"

#include "tracer/libc/loader.h"
#include "tracer/os/memory.h"
#include "tracer/record/scope.h"
#include "tracer/state/after_fork.h"

#include <string.h>

enum { OLD_CONTEXT, CONTEXT, RUN_VTABLE };
enum { CONTEXT_WORDS = 8, RUN_WORDS = 16, VTABLE_HEADER_BYTES = 2 * sizeof(void *) };

/* While a test runs, its RunContext is alive and can be read without asking the kernel. */
static const uintptr_t *_Atomic active_slot;
static _Atomic uintptr_t active, fruitless_sum;

MT_KEPT_AFTER_FORK(active_slot, active, fruitless_sum, mt_framework_catch2);

static bool is_run(uintptr_t address, void *const *found)
{
    return mt_framework_word(address, 0) == (uintptr_t)found[RUN_VTABLE] + VTABLE_HEADER_BYTES;
}

/* The variable is the context itself in recent versions, and points to it in earlier ones. */
static uintptr_t find_run(void *const *found)
{
    uintptr_t variable = (uintptr_t)(found[CONTEXT] ? found[CONTEXT] : found[OLD_CONTEXT]);
    uintptr_t context = variable ? *(const uintptr_t *)variable : 0;
    if (context && is_run(mt_framework_word(variable, 1), found))
        return mt_framework_word(variable, 1);
    for (unsigned i = 1; context && i < CONTEXT_WORDS; i++)
        if (is_run(mt_framework_word(context, i), found))
            return mt_framework_word(context, i);
    return 0;
}

/* The characters of a std::string. libc++ keeps a short one after a byte whose lowest bit is clear. */
static uintptr_t characters(uintptr_t string, bool is_libcxx)
{
    uintptr_t first = mt_framework_word(string, 0);
    if (!is_libcxx || !first)
        return first;
    return first & 1 ? mt_framework_word(string, 2) : string + 1;
}

static bool is_named(uintptr_t string, bool is_libcxx, const struct mt_test_name *name)
{
    struct mt_test_name own;
    return mt_framework_name(characters(string, is_libcxx), 0, &own) && strcmp(own.text, name->text) == 0;
}

/* In version 3 the active test is a handle, which points to what version 2 has in its place. A tracker's
 * name follows its vtable pointer. */
static bool agree(uintptr_t test, uintptr_t tracker, struct mt_test_name *name)
{
    if (!test || test == tracker || !mt_loader_module_at((const void *)mt_framework_word(tracker, 0)))
        return false;
    for (int is_libcxx = 0; is_libcxx <= 1; is_libcxx++)
        if (mt_framework_name(characters(tracker + sizeof(void *), is_libcxx), 0, name) &&
            (is_named(test, is_libcxx, name) || is_named(mt_framework_word(test, 0), is_libcxx, name)))
            return true;
    return false;
}

static const uintptr_t *find_active_slot(uintptr_t run, struct mt_test_name *name)
{
    if (!run || !mt_memory_is_readable(run + RUN_WORDS * sizeof(uintptr_t)))
        return NULL;
    const uintptr_t *words = (const uintptr_t *)run;
    uintptr_t sum = 0;
    for (unsigned i = 0; i <= RUN_WORDS; i++)
        sum = sum * 31 + words[i];
    for (unsigned i = 1; i < RUN_WORDS && sum != fruitless_sum; i++)
        if (agree(words[i], words[i + 1], name))
            return &words[i];
    fruitless_sum = sum;
    return NULL;
}

__attribute__((noinline)) static void look_again(void *const *found)
{
    struct mt_test_name name;
    const uintptr_t *slot = find_active_slot(find_run(found), &name);
    if (slot || active_slot)
        mt_scope_set_test(NULL, slot ? name.text : NULL);
    active = slot ? *slot : 0;
    active_slot = slot;
}

static void follow(void *const *found)
{
    const uintptr_t *slot = active_slot;
    if (found[RUN_VTABLE] && (!slot || *slot != active))
        look_again(found);
}

const struct mt_framework mt_framework_catch2 = {{"_ZN5Catch15IMutableContext14currentContextE",
                                                  "_ZN5Catch7Context14currentContextE",
                                                  "_ZTVN5Catch10RunContextE"},
                                                 follow};

/* cmocka.c: names the scope after the cmocka test that is running. cmocka cannot be asked, and tests may
 * share their functions, so it gets a copy of the table in which each function is a numbered stub. A stub
 * sets the scope and jumps to the real function. A table that does not look like cmocka 1.1's or that is
 * longer than the row of stubs is passed on as it is, and its tests go by the name of their group. */
#include "hook.h"
#include "tracer/libc/exports.h"
#include "tracer/os/memory.h"
#include "tracer/record/scope.h"
#include "tracer/state/after_fork.h"

#define RUN_GROUP "_cmocka_run_group_tests"

typedef int step_fn(void **state);

enum { STEPS = 3 }; /* the test, its set-up and its tear-down */

struct test {
    const char *name;
    step_fn *steps[STEPS];
    void *initial_state;
};

struct group {
    const char *name;
    const struct test *tests;
    step_fn *teardown;
};

MT_EXPORT int mt_hook_run_group(const char *name, const struct test *tests, size_t count, step_fn *setup,
                                step_fn *teardown) __asm__(RUN_GROUP);

static MT_THREAD_LOCAL const struct group *running;

MT_KEPT_AFTER_FORK(running);

/* Each ends in a tail call, so no frame of ours lies in a test's stack, or in the way of its longjmp. */
__attribute__((used)) static int run_step(void **state, unsigned number)
{
    const struct test *test = &running->tests[number / STEPS];
    mt_scope_set_test(running->name, test->name);
    return test->steps[number % STEPS](state);
}

static int run_teardown(void **state)
{
    mt_scope_set_test(running->name, NULL);
    return running->teardown(state);
}

MT_ARCH_DEFINE_STUBS(mt_cmocka_stubs, run_step);

static bool is_known_layout(const struct link_map *cmocka, const struct test *tests, size_t count)
{
    if (!mt_exports_find_in(cmocka, "cmocka_set_test_filter"))
        return false;
    for (const struct test *test = tests; test < tests + count; test++) {
        if (!mt_memory_is_readable((uintptr_t)&test->initial_state) ||
            (test->name && !mt_memory_is_readable((uintptr_t)test->name)))
            return false;
        for (int step = 0; step < STEPS; step++)
            if (test->steps[step] && !mt_loader_module_at(test->steps[step]))
                return false;
    }
    return true;
}

static void put_stubs(struct test *copy, const struct test *tests, size_t count)
{
    memcpy(copy, tests, count * sizeof *copy);
    for (size_t number = 0; number < STEPS * count; number++)
        if (copy[number / STEPS].steps[number % STEPS])
            copy[number / STEPS].steps[number % STEPS] =
                (step_fn *)(mt_cmocka_stubs + number * MT_ARCH_STUB_BYTES);
}

/* A library that has cmocka linked in means its own. */
static struct mt_export find_cmocka(uintptr_t caller)
{
    struct mt_export own = {.module = mt_loader_module_at((const void *)(caller - 1))};
    own.address = own.module ? mt_exports_find_in(own.module, RUN_GROUP) : NULL;
    return own.address && own.module->l_prev ? own : mt_exports_find_next(RUN_GROUP);
}

int mt_hook_run_group(const char *name, const struct test *tests, size_t count, step_fn *setup,
                      step_fn *teardown)
{
    struct mt_export cmocka = find_cmocka(MT_CALLER());
    __typeof__(mt_hook_run_group) *real = cmocka.address;
    if (!real)
        return -1;
    if (!mt_tracer.config.leaks || !mt_tracer_is_tracing())
        return real(name, tests, count, setup, teardown);

    bool has_stubs = STEPS * count <= MT_ARCH_STUBS && is_known_layout(cmocka.module, tests, count);
    struct test *copy = has_stubs ? mt_memory_map(count * sizeof *copy) : NULL;
    if (copy)
        put_stubs(copy, tests, count);
    const struct group *outer = running, group = {name, tests, teardown};
    running = &group;
    mt_scope_set_test(name, NULL);
    int rc = real(name, copy ? copy : tests, count, setup, teardown ? run_teardown : NULL);
    running = outer;
    mt_scope_set_test(outer ? outer->name : NULL, NULL);
    if (copy)
        mt_memory_unmap(copy, count * sizeof *copy);
    return rc;
}

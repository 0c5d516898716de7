#include "tracer/frameworks/current_test.h"

#include "tracer/frameworks/framework.h"
#include "tracer/frameworks/program_symbols.h"
#include "tracer/state/after_fork.h"

#include <stdatomic.h>

static const struct mt_framework *const frameworks[] = {
    &mt_framework_catch2, &mt_framework_check,   &mt_framework_cunit, &mt_framework_doctest,
    &mt_framework_glib,   &mt_framework_libtest, &mt_framework_unity,
};

enum { FRAMEWORKS = sizeof frameworks / sizeof frameworks[0], SYMBOLS = FRAMEWORKS * MT_FRAMEWORK_SYMBOLS };

static void *found[SYMBOLS];
static _Atomic unsigned present; /* a bit for each framework; publishes `found` */

MT_KEPT_AFTER_FORK(frameworks, found, present);

void mt_current_test_start(void)
{
    const char *names[SYMBOLS];
    for (unsigned i = 0; i < SYMBOLS; i++)
        names[i] = frameworks[i / MT_FRAMEWORK_SYMBOLS]->symbols[i % MT_FRAMEWORK_SYMBOLS];
    mt_program_symbols_find(names, found, SYMBOLS);
    for (unsigned i = 0; i < SYMBOLS; i++)
        if (found[i])
            present |= 1U << i / MT_FRAMEWORK_SYMBOLS;
}

void mt_current_test_follow(void)
{
    for (unsigned left = present; left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctz(left);
        frameworks[i]->follow(&found[i * MT_FRAMEWORK_SYMBOLS]);
    }
}

/* Each part of a cmocka run loses a different power of two. Exits with the count of failed tests, 1. */
#include "../cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static size_t next_size = 1;

static int fixture(void **state)
{
    (void)state;
    lost_block(next_size);
    next_size *= 2;
    return 0;
}

static void shared(void **state)
{
    fixture(state);
    assert_non_null(*state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"with fixtures", shared, fixture, fixture, &next_size},
        {"skipped", shared, NULL, NULL, &next_size},
        {"failing", shared, NULL, NULL, NULL},
        {"last", shared, NULL, NULL, &next_size},
    };
    cmocka_set_skip_filter("skipped");
    int failures = cmocka_run_group_tests_name("group", tests, fixture, fixture);
    fixture(NULL);
    return failures;
}

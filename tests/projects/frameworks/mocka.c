/* Only test_drops leaks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static void test_frees(void **state)
{
    *state = malloc(10);
    assert_non_null(*state);
    free(*state);
}

static void test_drops(void **state)
{
    (void)state;
    assert_non_null(malloc(77));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_frees), cmocka_unit_test(test_drops),
                                       cmocka_unit_test(test_frees)};
    return cmocka_run_group_tests_name("buffers", tests, NULL, NULL);
}

#include "lose.h"

#include <check.h>

START_TEST(tidy)
{
    ck_assert(1);
}
END_TEST

START_TEST(drops)
{
    lose(101);
}
END_TEST

START_TEST(drops_too)
{
    lose(102);
}
END_TEST

static void set_up(void)
{
    lose(3);
}

int main(void)
{
    Suite *suite = suite_create("suite");
    TCase *plain = tcase_create("plain"), *prepared = tcase_create("prepared");
    tcase_add_test(plain, drops);
    tcase_add_test(plain, drops_too);
    tcase_add_checked_fixture(prepared, set_up, NULL);
    tcase_add_test(prepared, tidy);
    suite_add_tcase(suite, plain);
    suite_add_tcase(suite, prepared);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);
    srunner_free(runner);
    lose(100);
    return 0;
}

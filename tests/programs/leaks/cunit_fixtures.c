/* Each part of a CUnit run loses a different power of two. */
#include "cases.h"

#include <CUnit/Basic.h>
#include <memtrace/memtrace.h>

static size_t next_size = 1;

static void lose(void)
{
    lost_block(next_size);
    next_size *= 2;
}

static int lose_in_suite(void)
{
    lose();
    return 0;
}

static void fail_fatally(void)
{
    lose();
    CU_FAIL_FATAL("on purpose");
}

static void use_own_scope(void)
{
    memtrace_scope_begin("inner");
    lose();
    memtrace_scope_end();
    lose();
}

int main(void)
{
    CU_initialize_registry();
    CU_add_test(CU_add_suite_with_setup_and_teardown("one", lose_in_suite, lose_in_suite, lose, lose),
                "fatal", fail_fatally);
    CU_pSuite suite = CU_add_suite("two", NULL, NULL);
    CU_add_test(suite, "scoped", use_own_scope);
    CU_add_test(suite, "shared", lose);
    CU_add_test(suite, "shared too", lose);
    CU_run_all_tests();
    lose();
    CU_cleanup_registry();
    return 0;
}

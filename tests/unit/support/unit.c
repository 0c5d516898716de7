#include "unit.h"

#include <errno.h>
#include <stdlib.h>

int main(void)
{
    unsetenv("DEBUGINFOD_URLS"); /* no test may reach the caller's symbol server */
    if (CU_initialize_registry() != CUE_SUCCESS)
        return 1;
    CU_pSuite suite = CU_add_suite(program_invocation_short_name, NULL, NULL);
    for (const CU_TestInfo *test = unit_tests; test->pName; test++)
        CU_add_test(suite, test->pName, test->pTestFunc);
    CU_basic_run_tests();
    int failed = CU_get_number_of_failures() > 0 || CU_get_number_of_tests_run() == 0;
    CU_cleanup_registry();
    return failed;
}

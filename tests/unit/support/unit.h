/* unit.h: each test file defines `unit_tests`, ending in CU_TEST_INFO_NULL; unit.c runs them. */
#pragma once

#include <CUnit/Basic.h>

#define UNIT_TEST(function) \
    {                       \
#function, function \
    }

extern const CU_TestInfo unit_tests[];

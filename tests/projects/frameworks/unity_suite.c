#include "lose.h"

#include <unity.h>

void setUp(void)
{
}

void tearDown(void)
{
}

static void test_drops(void)
{
    lose(101);
}

static void test_tidy(void)
{
    TEST_ASSERT(1);
}

int main(void)
{
    UNITY_BEGIN();
    RUN_TEST(test_drops);
    lose(2);
    RUN_TEST(test_tidy);
    lose(100);
    return UNITY_END();
}

// The same tests for Catch2 and doctest. FRAMEWORK is the header's name.
#include FRAMEWORK

#include "lose.h"

#include <thread>

#ifndef SECTION
#define SECTION SUBCASE
#endif

TEST_CASE("tidy")
{
    CHECK(std::string(100, 'x').size() == 100);
}

TEST_CASE("short")
{
    lose(101);
}

TEST_CASE("a long name, with <signs> & \"quotes\"")
{
    SECTION("first")
    {
        lose(100);
    }
    SECTION("second")
    {
        lose(2);
    }
}

TEST_CASE("in a thread")
{
    std::thread([] { lose(103); }).join();
}

struct AfterAllTests {
    ~AfterAllTests()
    {
        lose(104);
    }
} after_all_tests;

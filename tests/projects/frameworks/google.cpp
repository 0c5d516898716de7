// Each test that leaks loses a different number of bytes.
#include <gtest/gtest.h>

#include <thread>

static __attribute__((noinline)) int lose(size_t bytes)
{
    void *block = malloc(bytes);
    __asm__ volatile("" : : "r"(block) : "memory");
    return 1;
}

TEST(Parser, Clean)
{
    EXPECT_EQ(std::string(100, 'x').size(), 100U);
}
TEST(Parser, Leaks)
{
    EXPECT_TRUE(lose(101));
}
TEST(snake_suite, snake_case_name)
{
    EXPECT_TRUE(lose(102));
}
TEST(Parser, InThread)
{
    std::thread([] { EXPECT_TRUE(lose(103)); }).join();
}
TEST(ParserDeathTest, Aborts)
{
    EXPECT_DEATH(abort(), "");
}

namespace outer
{
namespace
{

struct Pool : testing::Test {
};
TEST_F(Pool, Drains)
{
    EXPECT_TRUE(lose(104));
}

struct Sizes : testing::TestWithParam<int> {
};
TEST_P(Sizes, Grow)
{
    EXPECT_TRUE(lose(GetParam()));
}
INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(5, 100));

template <typename T> struct Typed : testing::Test {
};
using Types = testing::Types<char, std::pair<int, int>>;
TYPED_TEST_SUITE(Typed, Types);
TYPED_TEST(Typed, Fills)
{
    EXPECT_TRUE(lose(53));
}

struct Built : testing::Test {
    Built()
    {
        EXPECT_TRUE(lose(107));
    }
};
TEST_F(Built, Once)
{
}

struct Prepared : testing::Test {
    void SetUp() override
    {
        EXPECT_TRUE(lose(108));
    }
};
TEST_F(Prepared, Once)
{
}

} // namespace
} // namespace outer

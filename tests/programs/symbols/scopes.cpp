// Keeps blocks from a template's member, a file-local class, a lambda, an operator and a thread.
#include <cstdlib>
#include <thread>
#include <vector>

#define INLINED __attribute__((always_inline))

static void *volatile kept;

namespace shop
{
template <typename T> struct Shelf {
    INLINED void stock(T bytes)
    {
        kept = std::malloc(bytes);
    }

    __attribute__((noinline)) bool operator<(const Shelf &) const
    {
        kept = new std::vector<char>(204);
        return true;
    }
};

namespace
{
struct Till {
    INLINED void open()
    {
        kept = std::malloc(202);
    }
};
} // namespace

__attribute__((noinline)) void trade()
{
    Shelf<int>().stock(201);
    Till().open();
    [](int bytes) INLINED { kept = std::malloc(bytes); }(203);
    kept = Shelf<long>() < Shelf<long>() ? nullptr : kept;
}

__attribute__((noinline)) void clerk()
{
    kept = std::malloc(205);
}
} // namespace shop

int main()
{
    shop::trade();
    std::thread(shop::clerk).join();
}

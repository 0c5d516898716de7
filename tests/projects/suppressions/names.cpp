// Leaks from each kind of C++ name, and through each form of new.
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

void *volatile slot;

static INLINED void lose(void *block)
{
    slot = block;
    slot = nullptr;
}

namespace shop
{
struct alignas(64) Wide {
    char bytes[192];
};

template <class T, int N> struct Shelf {
    APART Shelf()
    {
        lose(new char[N]);
    }
    APART ~Shelf()
    {
        lose(new char[N + 1]);
    }
    APART void operator<<(T) const
    {
        lose(new char[N + 2]);
    }
    INLINED void operator()(T)
    {
        lose(new char[N + 3]);
    }
    INLINED bool operator<(T)
    {
        return lose(new char[N + 4]), true;
    }
    INLINED operator const char *()
    {
        return lose(new char[N + 5]), "";
    }
};

template <class T> APART T hoard(T value)
{
    lose(new char[210 + sizeof value]);
    return value;
}

template <class T> INLINED void stash(T value)
{
    lose(new char[220 + sizeof value]);
}

APART std::string tagged()
{
    lose(new (std::nothrow) char[230]);
    return "";
}

namespace
{
APART void overloaded(int)
{
    lose(new Wide);
}
APART void overloaded(const char *)
{
    lose(new (std::nothrow) Wide[2]);
}
} // namespace

struct Global {
    Global()
    {
        lose(new char[231]);
    }
} global;
} // namespace shop

APART void containers()
{
    lose(new std::vector<std::string>(1, std::string(240, 'x')));
    lose(new std::map<int, long>{{1, 2}});
    lose(std::make_unique<long>().release());
}

int main(int argc, char **argv)
{
    shop::Shelf<unsigned long, 201> shelf;
    shelf << 1;
    shelf(1);
    slot = (void *)(const char *)shelf;
    argc += shelf < 1UL;
    shop::hoard(argc);
    shop::hoard(1.0 * argc);
    for (long i = 0; i < argc - 1; i++)
        shop::stash(i), shop::stash('c');
    shop::tagged();
    shop::overloaded(argc);
    shop::overloaded(argv[0]);
    containers();
    std::function<void()> call = [] { lose(new char[232]); };
    call();
    [](auto size) APART { lose(new char[size]); }(231 + argc);
    std::thread([] { lose(new char[234]); }).join();
}

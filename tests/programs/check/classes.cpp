// Leaks through each kind of C++ name that a suppression may have to spell.
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <vector>

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

namespace shop
{

template <typename T> struct Shelf {
    __attribute__((noinline)) void grow(const char *label, T *more)
    {
        ESCAPE(label);
        ESCAPE(more);
        ESCAPE(new T[3]);
    }
};

struct Till {
    __attribute__((always_inline)) Till()
    {
        ESCAPE(new (std::nothrow) double);
    }
    __attribute__((always_inline)) void operator()(int) const
    {
        ESCAPE(std::calloc(1, 40));
    }
};

__attribute__((noinline)) void open(const char *name)
{
    Till till;
    till(1);
    ESCAPE(strdup(name));
    ESCAPE(new std::vector<std::string>(2, std::string(100, 'x')));
}

} // namespace shop

int main(int, char **argv)
{
    shop::Shelf<long>().grow(argv[0], nullptr);
    shop::open(argv[0]);
    char area[8192];
    explicit_bzero(area, sizeof area);
    return 0;
}

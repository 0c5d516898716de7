// An empty array of objects is only a header, and its pointer lies just past that. Small arrays beside them
// are lost.
#include <cstddef>

template <size_t ALIGNMENT> struct alignas(ALIGNMENT) Item {
    ~Item()
    {
        asm volatile("");
    }
};

static void *volatile kept[4][16];
static volatile size_t none;

template <size_t ALIGNMENT> static void *held_empty()
{
    return new Item<ALIGNMENT>[none];
}

extern "C" __attribute__((noinline)) void lost_array()
{
    char *volatile array = new char[8]();
    array = nullptr;
    (void)array;
}

int main()
{
    for (int i = 0; i < 16; i++) {
        lost_array();
        kept[0][i] = held_empty<8>();
        kept[1][i] = held_empty<16>();
        kept[2][i] = held_empty<64>();
        lost_array();
        kept[3][i] = new long;
    }
}

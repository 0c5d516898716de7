// Each lost array may lie right behind a vector's storage, whose end pointers then have its address.
#include <cstdlib>
#include <vector>

__attribute__((noinline)) static void lose()
{
    long *volatile lost = new long[128]();
    lost = nullptr;
    (void)lost;
} // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)

int main()
{
    std::vector<std::vector<long>> kept(100); // exit() leaves it as it is
    for (std::vector<long> &row : kept) {
        row.resize(128);
        lose();
    }
    std::exit(0);
}

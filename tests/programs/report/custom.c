/* Records samples of its own: three of weight 100 in tick(), and one of 5 in main(). */
#include <memtrace/memtrace.h>

static void tick(void)
{
    memtrace_sample(100);
}

int main(void)
{
    for (int i = 0; i < 3; i++)
        tick();
    memtrace_sample(5);
    return 0;
}

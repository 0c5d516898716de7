/* Functions that only pass requests on, and others that look a little like them. */
#include <stdlib.h>

#define FUNCTION __attribute__((noipa)) static void *
#define KEEP_FRAME(call)               \
    __extension__({                    \
        void *volatile block = (call); \
        block;                         \
    })

static void *volatile sink;

FUNCTION obtain_or_die(size_t bytes)
{
    return KEEP_FRAME(malloc(bytes));
}
FUNCTION obtain(size_t bytes)
{
    return KEEP_FRAME(obtain_or_die(bytes + 8));
}
static inline __attribute__((always_inline)) void *inlined(size_t bytes)
{
    return KEEP_FRAME(malloc(bytes));
}
FUNCTION safe_realloc(size_t bytes)
{
    return KEEP_FRAME(realloc(sink = NULL, bytes));
}

FUNCTION new_node(size_t unused)
{
    return KEEP_FRAME(malloc(48 + 0 * unused));
}
FUNCTION read_line(size_t bytes)
{
    return KEEP_FRAME(malloc(bytes));
}

FUNCTION new_table(size_t bytes)
{
    sink = malloc(16);
    return KEEP_FRAME(malloc(bytes));
}

FUNCTION remember(size_t length)
{
    return KEEP_FRAME(malloc(16 + length));
}

#define USER(name, bytes)                            \
    FUNCTION name(size_t round)                      \
    {                                                \
        sink = obtain(bytes);                        \
        sink = inlined(bytes);                       \
        sink = remember((bytes) + 1);                \
        sink = new_node(bytes);                      \
        sink = new_table(bytes);                     \
        sink = read_line((bytes) + round);           \
        return sink = safe_realloc((bytes) + round); \
    }
USER(users, 100)
USER(orders, 2000)
USER(stock, 30000)

int main(void)
{
    for (size_t round = 0; round < 5; round++) {
        users(round);
        orders(round);
        stock(round);
    }
    return 0;
}

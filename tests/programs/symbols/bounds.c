/* Two functions with several calls each, to be stripped; and a stack that is whole although its outermost
 * frame has no unwind tables. */
#include <stdlib.h>
#include <ucontext.h>

#define CALLED static __attribute__((noinline))

static void *volatile kept[5];

CALLED void first(void)
{
    kept[0] = malloc(1);
    kept[1] = malloc(2);
}

CALLED void second(void)
{
    kept[2] = malloc(4);
    kept[3] = malloc(8);
}

static void coroutine(void)
{
    kept[4] = malloc(16);
}

int main(void)
{
    static char stack[1 << 16];
    static ucontext_t caller, callee;
    first();
    second();
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    return swapcontext(&caller, &callee);
}

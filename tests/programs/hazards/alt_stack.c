/* Allocates in a handler on alternate signal stacks: one that is unmapped afterwards, and one inside the
 * thread's own stack, above the interrupted frame. */
#define _GNU_SOURCE
#include "keep.h"

#include <signal.h>
#include <sys/mman.h>

enum { STACK_BYTES = 64 << 10 };

KEEPER(keep_on_alt_stack, 3, 352)
KEEPER(keep_after_alt_stack, 2, 608)

static void handle(int number)
{
    (void)number;
    keep_on_alt_stack();
}

NOINLINE void signal_on(void *stack)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, NULL) == 0);
    raise(SIGUSR1);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 5; i++) {
        char inside[STACK_BYTES];
        void *mapped = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        signal_on(mapped);
        munmap(mapped, STACK_BYTES);
        signal_on(inside);
        keep_after_alt_stack();
    }
    return ok();
}

/* Obeys one letter on each line of stdin, and answers "ok". */
#define _GNU_SOURCE
#include <memtrace/memtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

#define HOLDER(name, allocation)                  \
    static __attribute__((noipa)) void name(void) \
    {                                             \
        void *volatile block = allocation;        \
        (void)block;                              \
    }

HOLDER(load_table, malloc(8 * MIB))
HOLDER(add_entry, malloc(MIB))
HOLDER(start_worker, malloc(20 * MIB))
HOLDER(map_arena, mmap(NULL, 3 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

int main(void)
{
    pid_t worker = 0;
    load_table();
    map_arena();
    memtrace_pool_alloc("\033[2J%s\n\xff池", &worker, 64);
    for (char line[8]; fgets(line, sizeof line, stdin); puts("ok"), fflush(stdout)) {
        if (*line == 'g')
            add_entry();
        if (*line == 'k' && worker > 0 && kill(worker, SIGKILL) == 0)
            wait(NULL);
        if (*line == 'f' && (worker = fork()) == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            start_worker();
            pause();
        }
    }
    return 0;
}

/* Does what its arguments say, in order. */
#define _GNU_SOURCE
#include <memtrace/memtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define FRAME __attribute__((noinline))

static void *volatile kept[64];

FRAME void *make_item(size_t bytes)
{
    void *item = malloc(bytes);
    ESCAPE(item);
    return item;
}

FRAME void lose(size_t bytes)
{
    ESCAPE(make_item(bytes));
}

/* 16 bytes, which hold 32. */
FRAME void lose_owner(void *item)
{
    void **owner = calloc(1, 16);
    owner[0] = item;
    ESCAPE(owner);
}

FRAME void lose_pair(void)
{
    lose_owner(make_item(32));
    ESCAPE(0);
}

FRAME void keep(size_t bytes)
{
    static size_t count;
    kept[count++ % 64] = make_item(bytes);
}

/* Stale copies of a pointer would hide a leak from any scanner. */
FRAME static void wipe_stack(void)
{
    char area[8192];
    explicit_bzero(area, sizeof area);
}

static void act(const char *verb, const char *operand)
{
    size_t number = strtoul(operand, NULL, 10);
    if (strcmp(verb, "lose") == 0)
        lose(number);
    else if (strcmp(verb, "pair") == 0)
        lose_pair();
    else if (strcmp(verb, "keep") == 0)
        keep(number);
    else if (strcmp(verb, "spike") == 0)
        free(make_item(number));
    else if (strcmp(verb, "begin") == 0)
        memtrace_scope_begin(operand);
    else if (strcmp(verb, "end") == 0)
        memtrace_scope_end();
    else if (strcmp(verb, "scan") == 0)
        memtrace_check_leaks();
    else if (strcmp(verb, "mark") == 0)
        memtrace_mark(operand);
    else if (strcmp(verb, "exit") == 0)
        exit((int)number);
    else if (strcmp(verb, "_exit") == 0)
        _exit((int)number);
    else if (strcmp(verb, "raise") == 0)
        kill(getpid(), (int)number);
    else if (strcmp(verb, "exec") == 0)
        execlp(operand, operand, (char *)NULL);
    else if (strcmp(verb, "serve") == 0 && printf("%d\n", getpid()) > 0 && freopen("/dev/null", "w", stdout))
        sleep((unsigned)number);
    else
        abort();
}

/* VERB or VERB=OPERAND. After `fork` the child does the next action and exits, while the parent waits. */
int main(int argc, char **argv)
{
    for (int i = 1, last = argc - 1; i <= last; i++) {
        if (strcmp(argv[i], "fork") != 0) {
            char *operand = argv[i];
            const char *verb = strsep(&operand, "=");
            act(verb, operand ? operand : "");
        } else if (fork() == 0) {
            last = i + 1;
        } else {
            wait(NULL);
            i++;
        }
        wipe_stack();
    }
    return 0;
}

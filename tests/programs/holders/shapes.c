/* Structures whose holders are known. The first argument picks one, and the second may give its size.
 * Pointers are untyped, so blocks go by the functions that allocate them. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memtrace/memtrace.h>

#define NOT_INLINED __attribute__((noinline))
// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define MAKER(name, bytes)                                      \
    NOT_INLINED void **name(void)                               \
    {                                                           \
        void **block = calloc(1, bytes);                        \
        __asm__ volatile("# " #name : : "r"(block) : "memory"); \
        return block;                                           \
    }

// NOLINTEND(bugprone-macro-parentheses)

MAKER(make_node, 32)
MAKER(make_left, 48)
MAKER(make_right, 48)
MAKER(make_payload, 100)
MAKER(make_vector, 80)
MAKER(make_record, 200)
MAKER(make_lost, 300)
MAKER(make_filler, 1000)
MAKER(make_survivor, 1000)

void *volatile list, *volatile tree, *volatile records, *volatile first_owner, *volatile second_owner;
_Thread_local void *volatile per_thread;
static pthread_barrier_t barrier;

NOT_INLINED static void wipe_stack(void)
{
    char dead[16384];
    memset(dead, 0, sizeof dead);
    __asm__ volatile("" : : "r"(dead) : "memory");
}

NOT_INLINED static void *make_list(long count, bool has_payloads)
{
    void **head = NULL;
    while (count-- > 0) {
        void **node = make_node();
        node[0] = head;
        node[1] = has_payloads ? make_payload() : NULL;
        head = node;
    }
    return head;
}

static void *make_tree(void **node, int depth)
{
    node[0] = depth ? make_tree(make_left(), depth - 1) : NULL;
    node[1] = depth ? make_tree(make_right(), depth - 1) : NULL;
    return node;
}

/* Ten records in a vector, each with a vector of its own. */
NOT_INLINED static void *make_records(void)
{
    void **all = make_vector();
    for (int i = 0; i < 10; i++) {
        void **record = all[i] = make_record(), **own = record[0] = make_vector();
        own[0] = make_payload();
    }
    return all;
}

/* The leak also points into a live list. */
NOT_INLINED static void lose(void)
{
    void **lost = make_lost();
    lost[0] = make_list(3, false);
    lost[1] = ((void **)list)[0];
    __asm__ volatile("" : : "r"(lost) : "memory");
}

NOT_INLINED static void fill_variables(long count)
{
    list = make_list(count, true);
    tree = make_tree(make_left(), 9);
    records = make_records();
    per_thread = make_list(5, false);
    first_owner = second_owner = make_list(7, true);
    lose();
}

NOT_INLINED static void borrow(void **own_list)
{
    void *volatile middle = own_list[0];
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    (void)middle;
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    void *volatile own_list = make_list(20, true), *volatile leftover = ((void **)list)[0];
    wipe_stack();
    borrow(own_list);
    (void)leftover;
    return own_list ? unused : NULL;
}

static void hold(long count)
{
    fill_variables(count);
    wipe_stack();
    pthread_t worker;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&worker, NULL, work, NULL);
    pthread_barrier_wait(&barrier);
    memtrace_snapshot("held");
    pthread_barrier_wait(&barrier);
    pthread_join(worker, NULL);
}

/* Frees all but one in `spacing` of 40 MB of blocks. */
static void fragment(long spacing)
{
    void **fillers = NULL;
    for (long i = 1; i <= 40000; i++) {
        void **block = i % spacing ? make_filler() : make_survivor();
        block[0] = i % spacing ? fillers : list;
        if (i % spacing)
            fillers = block;
        else
            list = block;
    }
    for (void **next; fillers; fillers = next) {
        next = fillers[0];
        free(fillers);
    }
    memtrace_snapshot("fragmented");
}

static void in_two_processes(void)
{
    list = make_list(100, false);
    pid_t child = fork();
    if (child == 0)
        ((void **)list)[1] = make_list(10, false);
    else
        waitpid(child, NULL, 0);
}

/* Until the program is killed, one list grows and another is lost piece by piece. */
static void grow(void)
{
    for (int step = 0; step < 10000; step++) {
        void **node = make_node();
        node[0] = list;
        for (int i = 1; i < 4; i++)
            node[i] = make_filler();
        list = node;
        for (int i = 0; i < 5; i++)
            make_lost();
        usleep(8000);
        if (step == 99) {
            memtrace_snapshot("grown");
            puts("taken");
            fflush(stdout);
        }
    }
}

static void churn(long count)
{
    list = make_list(1000, true);
    memtrace_snapshot("early");
    void *kept[1024] = {0};
    for (unsigned i = 0, random = 1; i < count; i++) {
        random = random * 1103515245 + 12345;
        free(kept[random >> 22]);
        kept[random >> 22] = malloc(1 + (random >> 12 & 1023));
    }
    for (int i = 0; i < 1024; i++)
        free(kept[i]);
    records = make_records();
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "hold";
    long count = argc > 2 ? atol(argv[2]) : 1000;
    if (strcmp(shape, "hold") == 0)
        hold(count);
    else if (strcmp(shape, "list") == 0)
        list = make_list(count, false);
    else if (strcmp(shape, "fragment") == 0)
        fragment(count);
    else if (strcmp(shape, "fork") == 0)
        in_two_processes();
    else if (strcmp(shape, "churn") == 0)
        churn(count);
    else
        grow();
    return 0;
}

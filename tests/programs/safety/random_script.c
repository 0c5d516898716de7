/* random_script SEED MICROSECONDS: threads allocate, resize and free one another's blocks from random stacks
 * until SIGKILL comes. Each writes what it is about to do into the mapped file "ledger", and then that it has
 * done it. A stack is named by a number, whose bits below the highest say `left` or `right` at each level. */
#define _GNU_SOURCE
#include "../hazards/keep.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

enum { THREADS = 3, SLOTS = 512, MOST_ENTRIES = 1 << 16, MOST_LEVELS = 5 };

struct ledger {
    _Atomic int32_t begun, done;
    struct entry {
        int32_t stack, bytes; /* negative for a release */
    } entries[MOST_ENTRIES];
};

/* Each block starts with its own entry. */
static _Atomic(struct entry *) slots[SLOTS];
static _Thread_local struct ledger *ledger;
static _Thread_local unsigned state;
static _Thread_local int32_t stack;
static atomic_uint next_seed;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&state) % limit;
}

static void announce(struct entry entry)
{
    ledger->entries[ledger->begun] = entry;
    ledger->begun++;
}

static void announce_release(const struct entry *block)
{
    if (block)
        announce((struct entry){block->stack, -block->bytes});
}

NOINLINE void act(void)
{
    struct entry wanted = {stack, (int32_t)(sizeof wanted + below(below(4) ? 300 : 5000))};
    struct entry *block = below(3) ? NULL : atomic_exchange(&slots[below(SLOTS)], NULL);
    size_t size = (size_t)wanted.bytes;
    announce_release(block);
    announce(wanted);
    block = block ? realloc(block, size) : below(2) ? malloc(size) : calloc(1, size);
    ledger->done = ledger->begun;
    *block = wanted;
    block = atomic_exchange(&slots[below(SLOTS)], block);
    announce_release(block);
    free(block);
    ledger->done = ledger->begun;
}

/* Equal frames, so that only return addresses tell two stacks apart. */
void left(int levels), right(int levels);
#define BRANCH(name, bit)                                       \
    NOINLINE void name(int levels)                              \
    {                                                           \
        stack = 2 * stack + (bit);                              \
        levels ? (below(2) ? left : right)(levels - 1) : act(); \
        stack /= 2;                                             \
    }
BRANCH(left, 0)
BRANCH(right, 1)

static void *run(void *own)
{
    ledger = own;
    state = next_seed++;
    for (stack = 1; ledger->begun + 3 <= MOST_ENTRIES;)
        left((int)below(MOST_LEVELS));
    return NULL;
}

int main(int count, char **words)
{
    CHECK(count == 3);
    next_seed = THREADS * (unsigned)atoi(words[1]);
    size_t bytes = THREADS * sizeof *ledger;
    int fd = open("ledger", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(fd, (off_t)bytes) == 0);
    struct ledger *ledgers = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, run, &ledgers[i]) == 0);
    while (!ledgers[0].done)
        sched_yield();
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = atol(words[2]) * 1000}, NULL) ==
          0);
    for (;;)
        pause();
}

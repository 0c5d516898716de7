/* C data of known shapes, kept until exit. Each function fills the variables just above it. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FILL __attribute__((noinline)) static void

struct user {
    long id, group;
    char *name;
};

struct job {
    struct job *next, *previous;
    struct user *user;
    long priority;
};

typedef struct {
    long count;
    struct user *members[];
} team;

struct link {
    struct link *next, *previous;
};

/* Never inlined, so that the optimizer cannot drop a block that nothing reads. */
__attribute__((noinline)) void *make(size_t bytes)
{
    void *block = calloc(1, bytes);
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static struct user *new_user(void)
{
    struct user *user = make(sizeof *user);
    user->name = make(100);
    return user;
}

static void append(struct job **head, struct job **tail)
{
    struct job *job = make(sizeof *job);
    job->previous = *tail;
    *(*tail ? &(*tail)->next : head) = job;
    *tail = job;
}

struct {
    struct job *head, *tail;
} queue;

struct {
    struct user *admin, *guest;
    struct job *first, *last;
    team *staff;
    struct user *seats, **by_id;
} server;

FILL fill_structs(void)
{
    server.admin = new_user();
    server.guest = new_user();
    server.staff = make(sizeof(team) + 10 * sizeof(struct user *));
    server.seats = make(10 * sizeof(struct user));
    server.by_id = make(64 * sizeof(struct user *));
    for (size_t i = 0; i < 10; i++) {
        append(&queue.head, &queue.tail);
        append(&server.first, &server.last);
        server.staff->members[i] = new_user();
        server.seats[i].name = make(100);
        server.by_id[3 * i] = new_user();
    }
}

_Thread_local struct user *current;

static void *run_thread(void *barrier)
{
    current = new_user();
    for (;;)
        pthread_barrier_wait(barrier);
    return NULL;
}

FILL fill_statics(void)
{
    static struct user *volatile last;
    static pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, run_thread, &barrier);
    pthread_barrier_wait(&barrier);
    current = new_user();
    if (!last)
        last = new_user();
}

/* What these point to must get no type. */
struct {
    void *anything;
    struct link *first_member;
    struct user *too_small, *cast;
    union {
        struct user *user;
        struct job *job;
    } either;
    struct job **leftovers;
} unproven;

struct triple {
    struct user *a, *b, *c;
} *volatile cast_again;

void *volatile reused;

FILL fill_unproven(void)
{
    unproven.anything = make(sizeof(struct user));
    unproven.first_member = make(4 * sizeof(struct link));
    unproven.first_member->next = make(sizeof(struct job));
    unproven.too_small = make(sizeof(struct user) - 8);
    unproven.either.user = make(sizeof(struct user));

    cast_again = make(sizeof *cast_again);
    cast_again->a = make(sizeof(struct user));
    unproven.cast = (struct user *)cast_again;

    /* As if the second job had been removed and freed, and its memory used again. */
    unproven.leftovers = make(8 * sizeof(struct job *));
    unproven.leftovers[0] = make(sizeof(struct job));
    unproven.leftovers[1] = reused = make(sizeof(struct job));
}

int main(void)
{
    fill_structs();
    fill_statics();
    fill_unproven();
    return 0;
}

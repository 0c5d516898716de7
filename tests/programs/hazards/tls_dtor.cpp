/* Frees and allocates in thread_local destructors, and in a thread key's last round of destructors.
 * A tracer that tears its own thread state down in a destructor misses what comes after it. */
#include "keep.h"

#include <climits>
#include <pthread.h>
#include <thread>

KEEPER(keep_in_tls_dtor, 1, 720)
KEEPER(keep_in_last_key_round, 1, 880)

NOINLINE void keep_until_tls_dtor(void **block)
{
    *block = malloc(4000);
}

struct Holder {
    void *block = nullptr;
    ~Holder()
    {
        free(block);
        keep_in_tls_dtor();
    }
};

static thread_local Holder holder;
static thread_local int rounds;
static pthread_key_t key;

static void end_key(void *block)
{
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(key, block);
        return;
    }
    free(block);
    keep_in_last_key_round();
}

int main()
{
    CHECK(pthread_key_create(&key, end_key) == 0);
    for (int i = 0; i < 20; i++)
        std::thread([] {
            void *block;
            keep_until_tls_dtor(&holder.block);
            keep_until_tls_dtor(&block);
            pthread_setspecific(key, block);
        }).join();
    keep_until_tls_dtor(&holder.block);
    return ok();
}

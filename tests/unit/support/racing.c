#include "racing.h"

#include <pthread.h>
#include <stdlib.h>

struct lane {
    unsigned (*racer)(unsigned);
    unsigned index, faults;
    pthread_barrier_t *start;
    pthread_t thread;
};

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    pthread_barrier_wait(lane->start);
    lane->faults = lane->racer(lane->index);
    return NULL;
}

unsigned race(unsigned (*racer)(unsigned index))
{
    struct lane lanes[RACERS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, RACERS);
    for (unsigned i = 0; i < RACERS; i++) {
        lanes[i] = (struct lane){.racer = racer, .index = i, .start = &start};
        if (pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) != 0)
            abort();
    }
    unsigned faults = 0;
    for (unsigned i = 0; i < RACERS; i++) {
        pthread_join(lanes[i].thread, NULL);
        faults += lanes[i].faults;
    }
    pthread_barrier_destroy(&start);
    return faults;
}

uint64_t race_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

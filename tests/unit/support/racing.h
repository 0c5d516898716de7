/* racing.h: for tests of lock-free code. CUnit's assertions are not thread-safe, so racers count faults. */
#pragma once

#include <stdint.h>

enum { RACERS = 4 };

/* Runs `racer` with each index below RACERS at once, and returns the sum of its results. */
unsigned race(unsigned (*racer)(unsigned index));

/* A seeded stream of random numbers. */
uint64_t race_random(uint64_t *state);

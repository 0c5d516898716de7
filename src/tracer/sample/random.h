/* random.h: the sampler's randomness and arithmetic. Written out so that libm need not be loaded into the
 * program. */
#pragma once

#include <stdint.h>

uint64_t mt_random_mix(uint64_t value);

void mt_random_seed(uint64_t seed);

/* A fresh state for mt_random_uniform(), independent of all others from the same seed. */
uint64_t mt_random_new_state(void);

/* Uniform in (0, 1]. `state` is never left at 0. */
double mt_random_uniform(uint64_t *state);

double mt_random_log(double x);

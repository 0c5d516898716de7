/* random.h: the sampler's randomness and arithmetic. Written out so that libm need not be loaded into the
 * program. */
#pragma once

#include <stdint.h>

uint64_t mt_random_mix(uint64_t value);

/* Uniform in (0, 1]. `state` is never left at 0. */
double mt_random_uniform(uint64_t *state);

double mt_random_log(double x);

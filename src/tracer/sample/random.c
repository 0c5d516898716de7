#include "tracer/sample/random.h"

#include "arch/compiler.h"
#include "tracer/state/after_fork.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

static _Atomic uint64_t last_state;

/* The sampler seeds each child. */
MT_KEPT_AFTER_FORK(last_state);

/* SplitMix64's finaliser. */
uint64_t mt_random_mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

void mt_random_seed(uint64_t seed)
{
    last_state = seed;
}

uint64_t mt_random_new_state(void)
{
    return mt_random_mix(atomic_fetch_add(&last_state, MT_GOLDEN) + MT_GOLDEN);
}

double mt_random_uniform(uint64_t *state)
{
    do
        *state += MT_GOLDEN;
    while (!*state);
    return (double)((mt_random_mix(*state) >> 11) + 1) * 0x1p-53;
}

/* With x = m 2^e and m near 1, log m = 2 (t + t^3/3 + t^5/5 + ...), where t = (m - 1) / (m + 1). */
double mt_random_log(double x)
{
    uint64_t bits;
    double scaled = x * M_SQRT2, power;
    memcpy(&bits, &scaled, sizeof bits);
    bits &= UINT64_C(0x7ff) << 52;
    memcpy(&power, &bits, sizeof power);
    double t = (x - power) / (x + power), sum = 0;
#pragma GCC unroll 9
    for (int n = 17; n > 0; n -= 2)
        sum = sum * t * t + 1.0 / n;
    return ((int)(bits >> 52) - 1023) * M_LN2 + 2 * t * sum;
}

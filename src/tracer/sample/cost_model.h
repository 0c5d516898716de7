/* pace.h: predicts what sampling would cost at each interval, from about the last second of a run.
 * Precision is set by the coarsest interval that was used, so a steady one gives the most for its cost. */
#pragma once

#include <stdint.h>

/* A level is the log2 of an interval. At level 0 every call is recorded. */
enum { MT_PACE_LEVELS = 26 };

/* A stretch of the run. */
struct mt_pace {
    double calls[MT_PACE_LEVELS]; /* estimated, by mt_pace_class_of() their size */
    double run_ns;
    double sample_ns; /* what one sample cost, on average */
};

unsigned mt_pace_class_of(uint64_t size);

/* How many calls of that class a sample stands for. */
uint64_t mt_pace_calls_per_sample(unsigned size_class, unsigned level);

/* What `recent` held before counts for less, the longer `window` is. */
void mt_pace_add(struct mt_pace *recent, const struct mt_pace *window);

/* The finest level at which samples would have taken at most `share` of the time, or else the coarsest. */
unsigned mt_pace_level_for(const struct mt_pace *recent, double share);

/* cost_model.h: predicts what sampling would cost at each interval, from about the last second of a run.
 * Precision is set by the coarsest interval that was used, so a steady one gives the most for its cost. */
#pragma once

#include <stdint.h>

/* A level is the log2 of an interval. At level 0 every call is recorded. */
enum { MT_COST_MODEL_LEVELS = 26 };

/* A stretch of the run. */
struct mt_cost_model {
    double calls[MT_COST_MODEL_LEVELS]; /* estimated, by mt_cost_model_class_of() their size */
    double run_ns;
    double sample_ns; /* what one sample cost, on average; 0 if there was none */
};

unsigned mt_cost_model_class_of(uint64_t size);

/* How many calls of that class a sample stands for. */
uint64_t mt_cost_model_calls_per_sample(unsigned size_class, unsigned level);

/* What `recent` held before counts for less, the longer `window` is. */
void mt_cost_model_add(struct mt_cost_model *recent, const struct mt_cost_model *window);

/* Keeps the pace, but lets it count for no more than `run_ns`. */
void mt_cost_model_shorten(struct mt_cost_model *recent, double run_ns);

/* The finest level at which samples would have taken at most `share` of the time, or else the coarsest. */
unsigned mt_cost_model_level_for(const struct mt_cost_model *recent, double share);

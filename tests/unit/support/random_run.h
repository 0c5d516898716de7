/* random_run.h: a seeded, multi-threaded allocation script, as a trace and as the plain truth. */
#pragma once

#include "trace_builder.h"

enum { RANDOM_RUN_STACKS = 6 };

/* Each step has a time of its own, so their order is not in doubt. */
struct random_block {
    uint64_t bytes, born_ns, died_ns; /* died_ns is UINT64_MAX if it never did */
    int stack;                        /* named "main;s0" and so on */
    bool temporary;
};

/* Adds a process to the builder, and returns its struct random_block. If `thinned`, blocks are also thinned
 * and shrunk, and the result no longer describes them. */
GArray *random_run_add(struct builder *builder, uint32_t seed, int steps, bool thinned);

double random_run_retained(const GArray *blocks, uint64_t at_ns, int stack);

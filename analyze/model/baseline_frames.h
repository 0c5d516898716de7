/* baseline_frames.h: turns a JSON report's frames into ones that simplify as the newer run's do. */
#pragma once

#include "model/profile_builder.h"

#include <jansson.h>

struct mt_baseline_frames {
    struct mt_profile_builder *builder;
    struct mt_symbols *symbols;
    const struct mt_profile *now;
    const json_t *listed_modules;
    GHashTable *modules; /* by path */
    GHashTable *now_by_function, *known;
};

/* `modules` is the report's list, or NULL. */
void mt_baseline_frames_init(struct mt_baseline_frames *frames, struct mt_profile_builder *builder,
                             struct mt_symbols *symbols, const struct mt_profile *now, const json_t *modules);
void mt_baseline_frames_clear(struct mt_baseline_frames *frames);

/* Appends to a stack, innermost first. Returns false if `frame` is malformed. */
bool mt_baseline_frames_add(struct mt_baseline_frames *frames, json_t *frame, GPtrArray *stack);

/* structures.h: finds the kinds of block that make up one list or tree, such as nodes that come from two
 * functions, or nodes and their arrays of children. The evidence is that they hold each other again and again
 * along one path. A vector of objects that each have a vector is not that. */
#pragma once

#include "holders/graph_walk.h"

struct mt_structures {
    GArray *kinds; /* see structures.c */
};

void mt_structures_init(struct mt_structures *structures);
void mt_structures_clear(struct mt_structures *structures);

/* Kinds count from 1. */
uint32_t mt_structures_add_kind(struct mt_structures *structures);

/* `kinds` are by vertex, with 0 for what is no block. Returns whether any were joined. */
bool mt_structures_learn(struct mt_structures *structures, const struct mt_holder_tree *tree,
                         const uint32_t *kinds);

/* The same number for all the kinds of one structure. */
uint32_t mt_structures_of(struct mt_structures *structures, uint32_t kind);

/* shortest.h: the shortest paths to some blocks, from each root that reaches them. */
#pragma once

#include "holders/graph_walk.h"

/* Gets the paths from one root. The tree has each wanted block that the root reaches, and the way there. */
typedef void mt_shortest_fn(const struct mt_holder_tree *tree, void *context);

/* `is_wanted` is by block. Returns false if so many roots share so much that some of them were given only the
 * blocks which no earlier root had. */
bool mt_shortest_find(const struct mt_graph_walk *walk, const struct mt_ranked_roots *roots,
                      const bool *is_wanted, mt_shortest_fn *take, void *context);

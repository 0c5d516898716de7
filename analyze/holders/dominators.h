/* dominators.h: a block's dominator is the last root or block that every path to it goes through. */
#pragma once

#include "holders/graph_walk.h"

/* Turns the walk's tree into the tree of dominators, and frees the rest. A block that several roots share
 * has vertex 0 as its parent. It takes O(pointers * log(blocks)) time, and does not recurse. */
void mt_dominators_find(struct mt_graph_walk *walk);

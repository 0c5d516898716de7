/* graph.h: writes a snapshot's modules, threads, roots, blocks and pointers. For the copy.
 * Of the program's memory, only the places of pointers are written, and the names of classes. */
#pragma once

#include "tracer/snapshot/graph_writer.h"

/* Marks the paused process, and fills in the facts about its blocks. Returns 0 or a negative errno. */
int mt_graph_write(struct mt_survey *survey, const struct mt_array *threads, uint32_t serial,
                   struct mt_snapshot_facts *facts);

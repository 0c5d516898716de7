/* embedded_names.h: a heap graph's names to and from HOLDER_NAMES records, so that they outlive the program's
 * files. docs/internals/format.md describes the records. */
#pragma once

#include "holders/name_tables.h"
#include "trace/heap_graph.h"

/* Adds the payloads (GBytes) of NOTE packets. */
void mt_embedded_names_save(const struct mt_graph_names *names, const struct mt_heap_graph *graph,
                            const struct mt_image *image, const struct mt_snapshot *snapshot,
                            GPtrArray *payloads);

/* Fills in empty tables. Returns false, with the tables half filled, if no names fit this graph. */
bool mt_embedded_names_load(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                            const struct mt_snapshot *snapshot);

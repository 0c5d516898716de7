/* selection.h: the processes and threads that a query asks about. */
#pragma once

#include "model/replay.h"

/* For each trace, an array of the images wanted. Fails, naming what there is, if a filter matches none. */
int mt_select_images(const struct mt_runs *runs, const struct mt_query *query, GPtrArray **out,
                     struct mt_error *err);

/* Adds the serial numbers of the threads whose name or tid matches, and lists all threads in `choices`. */
void mt_select_threads(const GArray *threads, const char *glob, struct mt_map *serials, GPtrArray *choices);

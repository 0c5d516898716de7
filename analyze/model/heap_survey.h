/* heap_survey.h: what must be known of a run's heaps before it is replayed. */
#pragma once

#include "model/runs.h"
#include "replay/heaps.h"

/* Notes which interpreters' heaps the runs have, and which pools keep the names python, ruby and all. */
void mt_heap_survey(const struct mt_runs *runs, struct mt_heaps *heaps);

/* Whether a process that the query selects has an interpreter's heap. People are then shown `all`. */
bool mt_heap_survey_finds_objects(const struct mt_runs *runs, const struct mt_query *query);

bool mt_heap_survey_has_objects(const struct mt_image *image);

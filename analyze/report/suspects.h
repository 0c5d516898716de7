/* suspects.h: the places whose retained bytes keep growing, for runs that had no leak scan. */
#pragma once

#include "report/places.h"

struct mt_suspect {
    const struct mt_place *place;
    size_t row;              /* of the place's stack that grew most */
    double bytes;            /* retained at the end */
    double bytes_per_minute; /* over the second half of the run */
};

/* Adds to the query what mt_suspects_find() needs. */
void mt_suspects_ask(const struct mt_report *report, struct mt_query *query);

/* An array of struct mt_suspect, fastest first. It is empty unless the profile has moments. */
GArray *mt_suspects_find(struct mt_places *places);

/* Whether a change in bytes, with this variance, is more than sampling could explain. */
bool mt_change_is_real(const struct mt_amount *change);

/* "+1.5 MiB/min", for g_free(). */
char *mt_suspects_rate_text(double bytes_per_minute);

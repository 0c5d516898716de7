/* named_sites.h: gives ids to frames that are named at run time. Equal names share an id, however often their
 * code is compiled. A program can make up names without end, so only so many are kept: the rest share one
 * frame that says so. */
#pragma once

#include "tracer/output/definitions.h"

int mt_named_sites_start(void);

/* 0 if the trace has no room. */
uint32_t mt_named_sites_id(struct mt_stream *definitions, const struct mt_named_site *site);

/* snapshot_run.h: a process with a snapshot named "taken" that has every kind of record, written from
 * docs/internals/format.md. Its blocks are from main;s1, main;s2 or main;s1;s3. */
#pragma once

#include "trace_builder.h"

/* Any bytes describe a well-formed snapshot. Those that are left over are pairs of a position in its records
 * and a byte to put there. Returns the bytes of the blocks that count, before those changes. */
uint64_t snapshot_run_add(struct builder *builder, struct mt_cursor description);

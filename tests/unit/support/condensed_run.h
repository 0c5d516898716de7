/* condensed_run.h: a process with a checkpoint that has every kind of record, written from
 * docs/internals/format.md.
 *
 * time    main;a                       main;b
 * 1 us    allocates 3 x 100 and 1000                  the peak
 * 2 us    frees two of 100             allocates 50   the mark "m" follows, at 3 us
 * 5 us    frees 1000                                  a free of block 9 is read too early
 * 6 us    the checkpoint ends
 * 7 us    allocates 7, as block 9      frees 50 */
#pragma once

#include "trace_builder.h"

/* `changes` holds pairs of a position in the checkpoint and a byte to put there. */
void condensed_run_add(struct builder *builder, struct mt_cursor changes);

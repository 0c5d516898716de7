/* quarantine.h: delays frees in a leak check. Programs keep dangling pointers, and one would hold whichever
 * block got its address next. GObject leaves some at start-up, in every program. */
#pragma once

typedef void mt_free_fn(void *block);

/* Returns what to call in place of the allocator's free, which may be `real` itself. */
mt_free_fn *mt_quarantine_wrap(mt_free_fn *real);

/* describe.h: the records of a PROCESS block. */
#pragma once

#include <stdint.h>

enum { MT_DESCRIPTION_BYTES = 40 << 10 };

/* `parent` is the number of the process that this one was forked from, or NULL. Returns the records' end.
 * Must run aside. */
uint8_t *mt_describe_process(uint8_t records[MT_DESCRIPTION_BYTES], const uint32_t *parent);

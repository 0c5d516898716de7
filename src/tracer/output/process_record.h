/* process_record.h: the records of a PROCESS packet. */
#pragma once

#include <stdint.h>

enum { MT_PROCESS_RECORD_BYTES = 40 << 10 };

/* `parent` is the number of the process that this one was forked from, or NULL. Returns the records' end.
 * Must run on the private stack. */
uint8_t *mt_process_record_put(uint8_t records[MT_PROCESS_RECORD_BYTES], const uint32_t *parent);

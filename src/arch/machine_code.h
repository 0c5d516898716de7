/* machine_code.h: recognises the few instructions that vouch for a frame without unwind tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MT_CODE_BEFORE_RETURN_BYTES = 8 };

/* Whether a call ends at `address`. `*target` is where it leads, or 0 if that is known only at run time.
 * Reads the MT_CODE_BEFORE_RETURN_BYTES before `address`. */
bool mt_code_follows_call(const uint8_t *address, uintptr_t *target);

/* The last place in [start, end) that sets up a frame pointer, or NULL. */
const uint8_t *mt_code_last_prologue(const uint8_t *start, const uint8_t *end);

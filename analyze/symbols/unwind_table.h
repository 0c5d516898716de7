/* unwind_table.h: the bounds of functions, from the tables that stripping leaves (.eh_frame and its index).
 */
#pragma once

#include "symbols/address_ranges.h"

#include <gelf.h>

/* The function that covers the address, or zeros. `elf` may be NULL, and needs no section headers. */
struct mt_bounds mt_unwind_table_bounds(Elf *elf, uint64_t address);

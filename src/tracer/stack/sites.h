/* sites.h: what is known about each code address met in a stack: its id in the trace, and the rule that leads
 * from its frame to its caller's. Each is learned once, and cached for as long as its module stays loaded. */
#pragma once

#include "arch/frame_rule.h"
#include "tracer/output/stream.h"
#include "tracer/stack/lossy_map.h"
#include "tracer/stack/modules.h"

/* A key is an address, with its entry point if it is a stack's innermost. A value is id << 32 | rule. */
enum { MT_KEY_ENTRY_SHIFT = 56 };
#define MT_KEY_INTERRUPTED (UINT64_C(1) << 63)
#define MT_KEY_ADDRESS_MASK ((UINT64_C(1) << MT_KEY_ENTRY_SHIFT) - 1)

extern MT_HIDDEN struct mt_lossy_map mt_sites;

int mt_sites_start(void);

/* Returns the value, or 0 if the trace has no room for the definition. Must run on the private stack. */
uint64_t mt_sites_learn(struct mt_stream *definitions, uint64_t key);

/* Must run on the private stack. */
bool mt_sites_has_tables(uintptr_t return_address);

/* Whether a module has been loaded where a site of generated code was. */
bool mt_sites_is_outdated(uint64_t key);

/* The sites keep their ids for when the module is loaded again, so that its stacks are not new either. */
void mt_sites_forget(const struct mt_loaded *module);

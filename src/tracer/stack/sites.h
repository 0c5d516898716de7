/* sites.h: what is known about each code address met in a stack: its id in the trace, and the rule that leads
 * from its frame to its caller's. Each is learned once, and cached for as long as its module stays loaded. */
#pragma once

#include "tracer/cache.h"
#include "tracer/stream.h"

/* The frame's base is where the stack pointer was before the call. The return address lies just below it. */
enum mt_rule_kind {
    MT_RULE_SP,        /* base = sp + offset */
    MT_RULE_BP,        /* base = bp + offset */
    MT_RULE_REALIGNED, /* base = *(bp - offset), and the caller's bp is *bp */
    MT_RULE_GENERAL,   /* needs all the registers, and libunwind */
    MT_RULE_OUTERMOST,
    MT_RULE_NO_TABLES,
    MT_RULE_GENERATED, /* in no module; that can change */
};

/* In a rule: its kind, then the offset (a multiple of 8), then how many words below the base bp is saved. */
enum { MT_RULE_KIND_MASK = 7, MT_RULE_OFFSET_MASK = 0x7ffff8, MT_RULE_BP_SHIFT = 23 };

/* A key is an address, with its entry point if it is a stack's innermost. A value is id << 32 | rule. */
enum { MT_KEY_ENTRY_SHIFT = 56 };
#define MT_KEY_INTERRUPTED (UINT64_C(1) << 63)
#define MT_KEY_ADDRESS_MASK ((UINT64_C(1) << MT_KEY_ENTRY_SHIFT) - 1)

extern MT_HIDDEN struct mt_cache mt_sites;

int mt_sites_start(void);

/* Returns the value, or 0 if the trace has no room for the definition. Must run aside. */
uint64_t mt_sites_learn(struct mt_stream *definitions, uint64_t key);

/* Whether a module has been loaded where a site of generated code was. */
bool mt_sites_is_outdated(uint64_t key);

void mt_sites_forget(uintptr_t start, uintptr_t end);

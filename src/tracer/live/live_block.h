/* live_block.h: what the live table knows about a block. */
#pragma once

#include "arch/cpu.h"

/* In a key, just above the address: the block is from an interpreter's own allocator. */
#define MT_LIVE_OBJECT (UINT64_C(1) << MT_ADDRESS_BITS)

struct mt_live_block {
    uint64_t id; /* 0: no such block */
    uint64_t size;
    uint8_t
        level; /* in `auto` mode, it weighs as if sampled every 2^level bytes; 0 if it stands for itself */
};

/* What a snapshot says about a block, besides its size. Each slot of the table has room for one, if they are
 * kept. It is written after the slot is filled, so it names its block. */
struct mt_block_birth {
    uint64_t time_ns;
    uint32_t node, thread, scope;
    uint32_t id; /* its low half */
};

/* Set before the first block is put. */
extern MT_HIDDEN bool mt_births_are_kept;

/* In place of a level, where every call is recorded: what the leak scan must know. The block is a root; or
 * new[] made it with a size that a header alone could have. */
enum { MT_LIVE_MAYBE_EMPTY_ARRAY = 62, MT_LIVE_ROOT = 63 };

/* `key` is the block's address, with its pool's number above the address bits. Return false to stop. */
typedef bool mt_live_visitor(uintptr_t key, const struct mt_live_block *block, void *context);

/* path.h: turns the frames of a walk into a node of the process's prefix tree of stacks, and remembers them.
 *
 * The next walk usually shares most of its outer frames. It stops at the first remembered frame that it
 * meets, provided that the words which led from there to the thread's start are unchanged. Those words are
 * listed as checks: a row of independent loads, where walking is a chain of dependent ones. */
#pragma once

#include "tracer/stream.h"

/* A frame of the walk under way. */
struct mt_walked {
    uintptr_t slot; /* where its return address is */
    uint64_t key;
    uintptr_t bp;
    uint64_t site; /* the value from sites.h */
};

struct mt_remembered {
    uintptr_t slot;
    uint64_t key;
    uintptr_t bp;
    uint32_t node;
    uint16_t check_count; /* the first so many checks vouch for all frames outside this one */
    bool needs_bp;        /* those frames depend on this one's bp */
};

struct mt_check {
    const uintptr_t *address;
    uintptr_t value;
};

struct mt_path {
    struct mt_remembered *frames; /* outermost first, after frames[0], which stands for the root */
    struct mt_remembered *innermost;
    struct mt_check *checks;
    struct mt_walked *walked; /* innermost first */
    uint32_t capacity;
};

size_t mt_path_bytes(uint32_t capacity);
void mt_path_init(struct mt_path *path, void *memory, uint32_t capacity);

MT_INLINE void mt_path_forget(struct mt_path *path)
{
    path->innermost = path->frames;
}

/* Forgets the remembered stack, and returns the frame that stands for `root`. */
struct mt_remembered *mt_path_restart(struct mt_path *path, uint32_t root);

/* Hangs the first `count` walked frames under `outer`. Returns the innermost node, or 0 if the trace has no
 * room. */
uint32_t mt_path_extend(struct mt_path *path, struct mt_stream *definitions, struct mt_remembered *outer,
                        uint32_t count);

/* How many of the first `count` checks hold before one fails. */
MT_INLINE uint32_t mt_path_verify(const struct mt_path *path, uint32_t count)
{
    const struct mt_check *check = path->checks, *end = check + count;
    for (; check + 4 <= end; check += 4)
        if ((*check[0].address ^ check[0].value) | (*check[1].address ^ check[1].value) |
            (*check[2].address ^ check[2].value) | (*check[3].address ^ check[3].value))
            break;
    while (check < end && *check->address == check->value)
        check++;
    return (uint32_t)(check - path->checks);
}

/* mixed_stack.h: interleaves an interpreter's frames with native ones, and turns them into a node.
 *
 * Each interpreted frame has an *anchor*: an address inside the native frame that runs it. It goes just
 * outside that frame, so stack addresses alone give the order. The last stack is remembered, and only the
 * part from the outermost change inwards is looked up again. */
#pragma once

#include "tracer/stack/last_stack.h"

/* In place of a site, for a frame that the language's own backtrace leaves out. */
#define MT_HIDDEN_SITE UINT32_MAX

/* For a frame whose native frame is not in the stack. */
#define MT_ANCHOR_OUTERMOST (UINTPTR_MAX - 1)

struct mt_interpreted {
    uint64_t key; /* equal only for frames with the same site */
    uintptr_t anchor;
    union {
        const void *handle; /* the interpreter's own, while the frame is being read */
        uint32_t site;      /* once it is remembered */
    };
};

/* The result of mt_walk_frames(). */
struct mt_native_frames {
    const struct mt_remembered *frames; /* [1] is the outermost. `node` holds the site, and in [0] the root */
    uint32_t count;                     /* 0 if the trace has no room */
    uint32_t unchanged;                 /* so many of the outermost are as they were in the last walk */
};

enum { MT_MIXED_STACK_MEMO_BITS = 10 };

struct mt_mixed_stack {
    struct mt_last_stack native;
    struct mt_interpreted *read; /* to be filled before each mt_mixed_stack_node(), innermost first */

    /* The last stack, outermost first */
    struct mt_interpreted *interpreted;
    uint32_t interpreted_count;
    struct mt_mixed_place {
        uint16_t interpreted, length;
    } * places;              /* by native frame: how much of each list leads up to it, itself included */
    uint32_t *sites, *nodes; /* nodes[0] is the root */
    uint32_t known;          /* of `nodes`, beyond the root */
    bool is_whole;           /* false once forgotten, and while the lists are being changed */

    /* Recent whole stacks, by a hash of their frames */
    uint64_t *hashes;        /* by native frame: of it and those outside it */
    uint32_t hashed;         /* so many of those are as the last walk left them */
    uint32_t most_unchanged; /* since the last stack, by the walks that the memo answered */
    uint64_t salt;
    struct mt_mixed_memo {
        uint64_t hash;
        uint32_t node;
    } memo[1 << MT_MIXED_STACK_MEMO_BITS];

    _Alignas(8) char scratch[]; /* the interpreter's */
};

/* NULL if there is no memory. It has room for `capacity` frames of each kind. */
struct mt_mixed_stack *mt_mixed_stack_new(uint32_t capacity, size_t scratch_bytes);

MT_INLINE void mt_mixed_stack_forget(struct mt_mixed_stack *stack)
{
    mt_last_stack_forget(&stack->native);
    stack->is_whole = false;
    stack->salt++;
}

/* Returns a frame's site, MT_HIDDEN_SITE, or 0 if the trace has no room. */
typedef uint32_t mt_site_finder(struct mt_stream *definitions, const struct mt_interpreted *frame,
                                void *scratch);

/* Going outwards, the anchors of the `count` frames in `read` must not fall, and must be above the innermost
 * native frame's slot. Returns 0 if the trace has no room. */
uint32_t mt_mixed_stack_node(struct mt_mixed_stack *stack, struct mt_stream *definitions,
                             struct mt_native_frames native, uint32_t count, mt_site_finder *find_site);

/* For frames that are costly to anchor: call this first, with any `anchor` that tells like frames apart.
 * Returns the node if this stack was met lately, or else 0 and a hash to keep it under. */
uint32_t mt_mixed_stack_recall(struct mt_mixed_stack *stack, const struct mt_native_frames *native,
                               uint32_t count, uint64_t *hash);
void mt_mixed_stack_keep(struct mt_mixed_stack *stack, uint64_t hash, uint32_t node);

/* space.h: places this process's blocks in the trace file. Lock-free; must run aside. */
#pragma once

#include "common/format.h"

/* History is kept apart from what is needed for ever, so that its pages can be reused once it is condensed.
 */
enum mt_lifetime { MT_SPACE_LASTING, MT_SPACE_HISTORY, MT_LIFETIME_COUNT };

/* A block that is being written. Its header is zero but for the process and the stored length. */
struct mt_draft {
    struct mt_block_header *header;
    void *payload;
    uint64_t offset;
};

/* Claims the process's first pages. `fd` is the open trace, or negative. */
int mt_space_start(int fd, uint64_t least_bytes);

int mt_space_draft(enum mt_lifetime lifetime, uint32_t stored_bytes, struct mt_draft *draft);
void mt_space_publish(const struct mt_draft *draft);

/* Drafts and publishes a block that never changes. `model` gives its kind, place in a stream and lengths. */
int mt_space_append(enum mt_lifetime lifetime, const struct mt_block_header *model, const void *payload);

/* In a forked child: lets go of the parent's pages. With `keep_addresses`, scratch memory takes their place,
 * for a write that a signal handler interrupted in order to fork. */
void mt_space_forget(bool keep_addresses);

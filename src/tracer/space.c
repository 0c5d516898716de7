#include "tracer/space.h"

#include "common/syscall.h"
#include "tracer/extent.h"
#include "tracer/fault.h"
#include "tracer/memory.h"
#include "tracer/tracer.h"

#include <sys/mman.h>

enum {
    MOST_EXTENTS = 1 << 15,
    LEAST_EXTENT_BYTES = 16 << 10,
    USUAL_EXTENT_BYTES = 1 << 20,
    RETRY_NS = 50000000
};

struct extent {
    uint8_t *memory;
    uint64_t offset, bytes;
    _Atomic uint64_t used;
};

static struct extent extents[MOST_EXTENTS];
static _Atomic size_t extent_count;
static _Atomic(struct extent *) current[MT_LIFETIME_COUNT];
static _Atomic(struct extent *) spare; /* claimed by the loser of a race to replace the current one */
static _Atomic uint64_t claimed_bytes, retry_at_ns;

static uint64_t whole_pages(uint64_t bytes)
{
    return (bytes + MT_PAGE_BYTES - 1) & -(uint64_t)MT_PAGE_BYTES;
}

static struct extent *claim_extent(int fd, uint64_t bytes)
{
    struct extent claimed = {.bytes = whole_pages(bytes)};
    if (extent_count >= MOST_EXTENTS) {
        mt_fault_note(MT_FAULT_GROW, -EFBIG);
        return NULL;
    }
    if (mt_extent_claim(fd, claimed.bytes, &claimed.memory, &claimed.offset) < 0)
        return NULL;
    size_t index = extent_count++;
    if (index >= MOST_EXTENTS)
        return NULL;
    extents[index] = claimed;
    claimed_bytes += claimed.bytes;
    return &extents[index];
}

/* Small for a small trace, so that thousands of short processes stay small together. */
static uint64_t next_extent_bytes(uint64_t span)
{
    uint64_t claimed = claimed_bytes;
    uint64_t most = MT_MAX(claimed / 256, MT_MIN(USUAL_EXTENT_BYTES, mt_tracer.config.max_size / 32));
    return MT_MAX(MT_MIN(claimed / 4, most), MT_MAX(span, LEAST_EXTENT_BYTES));
}

static struct extent *fresh_extent(uint64_t span)
{
    struct extent *extent = atomic_exchange(&spare, NULL);
    if (extent && extent->bytes >= span)
        return extent;
    uint64_t now = mt_tracer_now_ns();
    if (now < retry_at_ns)
        return NULL;
    extent = claim_extent(-1, next_extent_bytes(span));
    if (!extent)
        extent = claim_extent(-1, span);
    if (!extent)
        retry_at_ns = now + RETRY_NS;
    return extent;
}

int mt_space_start(int fd, uint64_t least_bytes)
{
    current[MT_SPACE_LASTING] = claim_extent(fd, least_bytes);
    return current[MT_SPACE_LASTING] ? 0 : -ENOSPC;
}

static bool take(struct extent *extent, uint64_t span, uint64_t *at)
{
    *at = extent->used;
    while (*at + span <= extent->bytes)
        if (atomic_compare_exchange_weak(&extent->used, at, *at + span))
            return true;
    return false;
}

int mt_space_draft(enum mt_lifetime lifetime, uint32_t stored_bytes, struct mt_draft *draft)
{
    uint64_t span = mt_block_span(stored_bytes), at = 0;
    struct extent *extent = current[lifetime];
    while (!extent || !take(extent, span, &at)) {
        struct extent *fresh = fresh_extent(span);
        if (!fresh)
            return -ENOSPC;
        if (!atomic_compare_exchange_strong(&current[lifetime], &extent, fresh)) {
            spare = fresh;
            continue;
        }
        /* The mapping is shared, so this only takes the pages off the program's RSS. */
        if (extent)
            mt_memory_discard(extent->memory, extent->bytes);
        extent = fresh;
    }
    draft->header = (struct mt_block_header *)(extent->memory + at);
    draft->header->process = mt_tracer.number;
    draft->header->stored_bytes = draft->header->raw_bytes = stored_bytes;
    draft->payload = draft->header + 1;
    draft->offset = extent->offset + at;
    return 0;
}

void mt_space_publish(const struct mt_draft *draft)
{
    mt_block_publish(draft->header, mt_tracer.header->run_id, draft->offset);
}

int mt_space_append(enum mt_lifetime lifetime, const struct mt_block_header *model, const void *payload)
{
    struct mt_draft draft;
    int rc = mt_space_draft(lifetime, model->stored_bytes, &draft);
    if (rc < 0)
        return rc;
    memcpy(draft.payload, payload, model->stored_bytes);
    *draft.header = *model;
    draft.header->process = mt_tracer.number;
    draft.header->payload_crc = mt_crc(MT_CRC_SEED, payload, model->stored_bytes);
    mt_space_publish(&draft);
    return 0;
}

void mt_space_forget(bool keep_addresses)
{
    for (struct extent *extent = extents; extent < extents + MT_MIN(extent_count, MOST_EXTENTS); extent++) {
        if (keep_addresses)
            MT_SYSCALL(SYS_mmap, extent->memory, extent->bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
        else
            MT_SYSCALL(SYS_munmap, extent->memory, extent->bytes);
    }
    extent_count = claimed_bytes = retry_at_ns = 0;
    current[MT_SPACE_LASTING] = current[MT_SPACE_HISTORY] = spare = NULL;
}

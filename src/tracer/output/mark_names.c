#include "tracer/output/mark_names.h"

#include "common/mark_ring.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/definitions.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum {
    SHARE_OF_FIRST_MARKS = 16, /* of the room, before compression */
    SHARE_OF_RING = 32,
    LEAST_RING_BYTES = 4 << 10,
    BYTES_BESIDES_NAME = 9,
};

static _Atomic uint64_t first_bytes, ring_marks, ring_written;
static _Atomic bool is_opening;
static _Atomic(uint8_t *) ring; /* publishes `ring_bytes` */
static uint32_t ring_bytes;

MT_KEPT_AFTER_FORK(ring_bytes);

static void open_ring_on_private_stack(void *argument)
{
    struct mt_stream *definitions = argument;
    if (definitions->orphaned || atomic_exchange(&is_opening, true))
        return;
    uint64_t share = mt_file_space_allowed_bytes() / SHARE_OF_RING, now = mt_tracer_now_ns();
    ring_bytes = (uint32_t)MT_MIN(MT_MAX(share, LEAST_RING_BYTES), MT_MAX_PACKET_BYTES);
    struct mt_reserved_packet reserved;
    if (mt_file_space_reserve(MT_LIFETIME_LASTING, ring_bytes, &reserved) < 0) {
        is_opening = false;
        return;
    }
    /* Reused pages may hold the ring of a process that was merged. */
    memset(reserved.payload, 0, ring_bytes);
    reserved.header->kind = MT_PACKET_MARK_RING;
    mt_file_space_publish(&reserved);
    mt_define_numbers(definitions, MT_RECORD_MARK_RING, &now, 1);
    ring = reserved.payload;
}

/* A thread that is held up here for a whole lap spoils newer entries, which then count as dropped. */
static void add_to_ring(uint8_t *memory, uint32_t capacity, const char *name)
{
    uint8_t entry[MT_MOST_RING_ENTRY_BYTES];
    size_t bytes = mt_mark_ring_put(entry, ring_marks++, mt_run_time_mark(mt_tracer.header), name), at;
    /* No entry wraps round. What it would have covered is cleared, so no old mark outlasts a newer one. */
    while ((at = atomic_fetch_add(&ring_written, bytes) % capacity) + bytes > capacity) {
        memset(memory + at, 0, capacity - at);
        memset(memory, 0, at + bytes - capacity);
    }
    memcpy(memory + at, entry, bytes);
}

bool mt_mark_names_add(struct mt_stream *definitions, const char *name)
{
    size_t bytes = BYTES_BESIDES_NAME + strnlen(name, MT_MAX_NAME_BYTES);
    if (!ring && atomic_fetch_add(&first_bytes, bytes) > mt_file_space_allowed_bytes() / SHARE_OF_FIRST_MARKS)
        mt_private_stack_run(open_ring_on_private_stack, definitions);
    uint8_t *memory = ring;
    if (!memory)
        return mt_define_mark(definitions, name);
    add_to_ring(memory, ring_bytes, name);
    return true;
}

static void reset_after_fork(void)
{
    ring = NULL;
    is_opening = false;
    first_bytes = ring_marks = ring_written = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);

/* events.h: writes a writer's event stream. Call mt_events_ready() before each event.
 *
 * A precise clock read at every event would cost more than the rest of it. A writer reads one only when the
 * kernel's tick has moved, after a mark, or when another thread has stamped since it did. So threads that
 * take turns are ordered exactly, and busy ones to within a few hundred events. */
#pragma once

#include "common/clock.h"
#include "tracer/events/writer.h"

/* What mt_events_ready() leaves room for: an allocation, a free, and the records that set their state. */
enum { MT_EVENT_ROOM_BYTES = 128 };

/* `size` is that of the allocation that follows, or 0. */
bool mt_events_catch_up(struct mt_writer *writer, uint64_t tick, uint64_t size);

MT_INLINE uint64_t mt_events_tick(void)
{
    struct timespec now = mt_clock_read(CLOCK_MONOTONIC_COARSE);
    return (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec;
}

/* Returns false if the trace has no room. The relaxed loads may see a change late only if nothing orders this
 * event after it. */
MT_INLINE bool mt_events_ready_to_allocate(struct mt_writer *writer, uint64_t size)
{
    uint64_t tick = mt_events_tick();
    if (MT_LIKELY(tick == writer->tick &&
                  atomic_load_explicit(&mt_tracer.header->changes, memory_order_relaxed) == writer->changes &&
                  mt_stream_has_room(&writer->events, MT_EVENT_ROOM_BYTES) &&
                  (atomic_load_explicit(&mt_tracer.unforked->last_to_stamp, memory_order_relaxed) == writer ||
                   --writer->patience > 0)))
        return true;
    return mt_events_catch_up(writer, tick, size);
}

MT_INLINE bool mt_events_ready(struct mt_writer *writer)
{
    return mt_events_ready_to_allocate(writer, 0);
}

void mt_events_put_numbers(struct mt_writer *writer, enum mt_record_kind kind, const uint64_t *numbers,
                           size_t count);

/* A long record of numbers. */
#define MT_EVENT(writer, kind, ...)                                      \
    mt_events_put_numbers(writer, kind, (const uint64_t[]){__VA_ARGS__}, \
                          sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

void mt_events_take_ids(struct mt_writer *writer);
void mt_events_set_context(struct mt_writer *writer, mt_sampling sampling, uint32_t heap);
void mt_events_put_long_allocation(struct mt_writer *writer, uint64_t node_change, uint64_t size);

/* The id that the next allocation will have. */
MT_INLINE uint64_t mt_events_next_id(struct mt_writer *writer)
{
    if (MT_UNLIKELY(writer->next_id == writer->id_limit))
        mt_events_take_ids(writer);
    return writer->next_id;
}

MT_INLINE unsigned mt_events_bytes_of(uint64_t number)
{
    return (unsigned)(63 - __builtin_clzll(2 * number + 1) + 7) / 8;
}

/* Takes the id from mt_events_next_id(). */
MT_INLINE void mt_events_allocate(struct mt_writer *writer, uint32_t node, uint64_t size,
                                  mt_sampling sampling, uint32_t heap)
{
    if (MT_UNLIKELY(sampling != writer->written.sampling || heap != writer->written.heap))
        mt_events_set_context(writer, sampling, heap);
    uint64_t change = mt_zigzag((int64_t)node - writer->written.last_node);
    unsigned node_bytes = mt_events_bytes_of(change), size_bytes = mt_events_bytes_of(size);
    writer->written.last_node = node;
    writer->next_id++;
    if (MT_UNLIKELY(node_bytes + size_bytes > 6))
        mt_events_put_long_allocation(writer, change, size);
    else
        mt_stream_put(&writer->events,
                      MT_TAG_ALLOCATE | node_bytes << 3 | size_bytes | (change | size << 8 * node_bytes) << 8,
                      1 + node_bytes + size_bytes);
}

void mt_events_put_long_free(struct mt_writer *writer, unsigned tag, uint64_t distance);

MT_INLINE void mt_events_free(struct mt_writer *writer, uint64_t id, bool temporary)
{
    uint64_t back = mt_zigzag((int64_t)(writer->next_id - 1 - id));
    uint64_t near = mt_zigzag((int64_t)(id - writer->written.last_freed_id));
    /* Blocks often die in the order of their birth; a tie goes to the form that repeats more. */
    bool is_near = !temporary & (near < back / 16);
    uint64_t distance = is_near ? near : back;
    unsigned tag = MT_TAG_FREE + is_near * (MT_TAG_FREE_NEAR - MT_TAG_FREE) +
                   temporary * (MT_TAG_FREE_TEMPORARY - MT_TAG_FREE);
    unsigned bytes = mt_events_bytes_of(distance);
    writer->written.last_freed_id = id;
    if (MT_UNLIKELY(bytes > 6))
        mt_events_put_long_free(writer, tag, distance);
    else
        mt_stream_put(&writer->events, tag | bytes | distance << 8, 1 + bytes);
}

/* For a free that cannot be written now. It is counted as lost until there is room for it. */
void mt_events_postpone_free(uint64_t id);

/* The scope of the calling thread's events while the process has none. */
void mt_events_set_thread_scope(uint32_t scope);

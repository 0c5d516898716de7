/* file_space.h: places this process's packets in the trace file. Must run on the private stack.
 * A thread waits only for another that is making the file longer, and not for long. */
#pragma once

#include "common/format.h"

/* Packets that are superseded together share extents, so that whole extents can be reused. */
enum mt_lifetime { MT_LIFETIME_LASTING, MT_LIFETIME_HISTORY, MT_LIFETIME_CHECKPOINT, MT_LIFETIME_COUNT };

/* A packet that is being written. Its header is zero but for the process and the stored length. */
struct mt_reserved_packet {
    struct mt_packet_header *header;
    void *payload;
    uint64_t offset;
    struct mt_extent *extent;
};

/* Claims the process's first pages. `fd` is the open trace, or negative. */
int mt_file_space_start(int fd, uint64_t least_bytes);

int mt_file_space_reserve(enum mt_lifetime lifetime, uint32_t stored_bytes,
                          struct mt_reserved_packet *reserved);
void mt_file_space_publish(const struct mt_reserved_packet *reserved);

/* Reserves and publishes a packet that never changes. `model` gives its kind, place in a stream and lengths.
 */
int mt_file_space_append(enum mt_lifetime lifetime, const struct mt_packet_header *model,
                         const void *payload);

/* After a failure the file is left alone for a while. This ends that wait. */
void mt_file_space_retry_now(void);

/* How much of the file this process should take, by max_size and by the room that is left. */
uint64_t mt_file_space_allowed_bytes(void);

/* For the condenser, of which only one runs at a time */

/* In bytes of extents. The figures are read one by one while other threads go on. */
struct mt_file_space_usage {
    uint64_t allowed, claimed, reusable;
    uint64_t held[MT_LIFETIME_COUNT];
};

struct mt_file_space_usage mt_file_space_usage(void);

/* The bytes of all packets so far, but for checkpoints. New threads and stacks use up a round's room too. */
uint64_t mt_file_space_written_bytes(void);

/* Extents are numbered from 0. The lifetime of a free one is MT_LIFETIME_COUNT. Now and then a history packet
 * lands in an extent of another lifetime. */
size_t mt_file_space_extent_count(void);
enum mt_lifetime mt_file_space_lifetime_of(size_t extent);

/* The first published packet after `packet` in that extent, or its first if `packet` is NULL; or NULL. */
struct mt_packet_header *mt_file_space_next_packet(size_t extent, const struct mt_packet_header *packet);

/* Takes an extent that was read off the program's RSS again. */
void mt_file_space_drop_pages(size_t extent);

/* Makes the next packet of this lifetime start an extent. */
void mt_file_space_retire(enum mt_lifetime lifetime);

/* Frees an extent for reuse if no thread can write in it and all its packets are superseded. */
typedef bool mt_superseded_fn(const struct mt_packet_header *packet, void *context);
void mt_file_space_recycle(size_t extent, mt_superseded_fn *is_superseded, void *context);

/* In a forked child: lets go of the parent's pages. With `keep_addresses`, scratch memory takes their place,
 * for a write that a signal handler interrupted in order to fork. */
void mt_file_space_after_fork(bool keep_addresses);

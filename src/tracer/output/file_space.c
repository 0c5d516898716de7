#include "tracer/output/file_space.h"

#include "common/clock.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/output/fault.h"
#include "tracer/output/file_growth.h"
#include "tracer/output/page_owners.h"
#include "tracer/state/tracer.h"

#include <sys/mman.h>

enum {
    MOST_EXTENTS = 1 << 15,
    LEAST_EXTENT_BYTES = 20 << 10, /* holds a usual piece that could not be compressed */
    USUAL_EXTENT_BYTES = 1 << 20,
    RETRY_NS = 50000000,
    MOST_TURN_NS = 250000000,
    LONGEST_NAP_NS = 20000000,
};

/* An extent is TAKEN while one thread is making it current. */
enum state { ABSENT, TAKEN, HELD, FREE };

struct mt_extent {
    uint8_t *memory;
    uint64_t offset, bytes;
    _Atomic uint64_t used; /* `bytes` once it is closed: a thread that still points here gets nothing */
    _Atomic uint32_t unpublished; /* raised before `used` is, and lowered once the packet is published */
    _Atomic uint8_t state;        /* enum state; publishes the other fields */
    uint8_t lifetime;             /* enum mt_lifetime */
};

static struct mt_extent extents[MOST_EXTENTS];
static _Atomic size_t extent_count;
static _Atomic(struct mt_extent *) current[MT_LIFETIME_COUNT];
static _Atomic uint64_t claimed_bytes, held_bytes[MT_LIFETIME_COUNT], written_bytes, retry_at_ns;
static _Atomic uint64_t largest_span; /* of history: a smaller extent may never be reused */
static _Atomic uint64_t turn_ends_ns; /* of the thread that is claiming an extent; 0 if none is */

size_t mt_file_space_extent_count(void)
{
    size_t count = extent_count;
    return MT_MIN(count, MOST_EXTENTS);
}

static uint64_t allowed_by_option(void)
{
    uint64_t cap = mt_tracer.config.max_size;
    return cap - mt_page_round_up(MT_HEADER_BYTES) - mt_run_file_slack(cap / 9 * 8) -
           mt_page_owners_overhead(cap);
}

uint64_t mt_file_space_allowed_bytes(void)
{
    uint64_t by_room = claimed_bytes + mt_file_growth_share_of_room();
    return MT_MIN(allowed_by_option(), by_room);
}

/* It may be shorter than wanted, if it lies where merged processes were. */
static struct mt_extent *claim_extent(int fd, uint64_t least_bytes, uint64_t wanted_bytes)
{
    struct mt_pages pages = {.bytes = mt_page_round_up(wanted_bytes)};
    if (extent_count >= MOST_EXTENTS) {
        mt_fault_note(MT_FAULT_GROW, -EFBIG);
        return NULL;
    }
    if (mt_page_owners_claim(fd, extent_count ? MT_PAGE_FURTHER : MT_PAGE_FIRST, least_bytes, &pages) < 0)
        return NULL;
    size_t index = extent_count++;
    if (index >= MOST_EXTENTS)
        return NULL;
    struct mt_extent *extent = &extents[index];
    extent->memory = pages.memory;
    extent->offset = pages.offset;
    extent->bytes = pages.bytes;
    extent->used = 0;
    extent->unpublished = 0;
    extent->state = TAKEN;
    uint64_t claimed = atomic_fetch_add(&claimed_bytes, pages.bytes) + pages.bytes;
    if (claimed > allowed_by_option() && mt_tracer.status)
        mt_guarded_store(&mt_tracer.status->outgrown, claimed);
    return extent;
}

/* Small for a small trace, so that thousands of short processes stay small together. Small near the
 * limit too, where the unused ends of the current extents could be what passes it. */
static uint64_t next_extent_bytes(uint64_t span)
{
    uint64_t claimed = claimed_bytes, allowed = mt_file_space_allowed_bytes();
    uint64_t most = MT_MAX(claimed / 256, MT_MIN(USUAL_EXTENT_BYTES, allowed / 32));
    if (claimed < allowed)
        most = MT_MIN(most, (allowed - claimed) / 8);
    return MT_MAX(MT_MIN(claimed / 4, most), MT_MAX(span, LEAST_EXTENT_BYTES));
}

static struct mt_extent *reuse_extent(uint64_t span)
{
    for (size_t i = mt_file_space_extent_count(); i-- > 0;) {
        struct mt_extent *extent = &extents[i];
        uint8_t state = extent->state;
        if (state == FREE && extent->bytes >= span &&
            atomic_compare_exchange_strong(&extent->state, &state, TAKEN)) {
            extent->used = 0;
            return extent;
        }
    }
    return NULL;
}

static struct mt_extent *fresh_extent(uint64_t span)
{
    struct mt_extent *extent = reuse_extent(span);
    uint64_t now = mt_tracer_now_ns();
    if (extent || now < retry_at_ns)
        return extent;
    uint64_t wanted = next_extent_bytes(span);
    extent = claim_extent(-1, MT_MAX(wanted / 4, MT_MAX(span, LEAST_EXTENT_BYTES)), wanted);
    if (!extent)
        extent = claim_extent(-1, span, span);
    if (!extent)
        retry_at_ns = now + RETRY_NS;
    return extent;
}

void mt_file_space_retry_now(void)
{
    retry_at_ns = 0;
}

static void hold(struct mt_extent *extent, enum mt_lifetime lifetime)
{
    extent->lifetime = lifetime;
    held_bytes[lifetime] += extent->bytes;
    extent->state = HELD;
}

int mt_file_space_start(int fd, uint64_t least_bytes)
{
    struct mt_extent *extent = claim_extent(fd, least_bytes, least_bytes);
    if (!extent)
        return -ENOSPC;
    current[MT_LIFETIME_LASTING] = extent;
    hold(extent, MT_LIFETIME_LASTING);
    return 0;
}

static bool take(struct mt_extent *extent, uint64_t span, uint64_t *at)
{
    extent->unpublished++;
    *at = extent->used;
    while (*at + span <= extent->bytes)
        if (atomic_compare_exchange_weak(&extent->used, at, *at + span))
            return true;
    extent->unpublished--;
    return false;
}

/* Returns false if another thread was quicker. */
static bool replace(enum mt_lifetime lifetime, struct mt_extent *full, struct mt_extent *fresh)
{
    uint64_t untouched = 0;
    if (atomic_compare_exchange_strong(&current[lifetime], &full, fresh)) {
        hold(fresh, lifetime);
        return true;
    }
    if (atomic_compare_exchange_strong(&fresh->used, &untouched, fresh->bytes))
        fresh->state = FREE;
    else
        hold(fresh, MT_LIFETIME_HISTORY);
    return false;
}

/* Threads that find an extent full at once would each claim another, and the file never shrinks. So they take
 * turns, as they would in the kernel. A turn that lasts too long passes on, since its thread may be stopped.
 * Returns the turn's end, or 0 once there is no need for one. */
static uint64_t await_turn(enum mt_lifetime lifetime, const struct mt_extent *full)
{
    for (long nap_ns = MT_SHORT_NAP_NS; current[lifetime] == full;
         nap_ns = MT_MIN(2 * nap_ns, LONGEST_NAP_NS)) {
        uint64_t ends_ns = turn_ends_ns, now = mt_tracer_now_ns();
        if (now >= ends_ns && atomic_compare_exchange_strong(&turn_ends_ns, &ends_ns, now + MOST_TURN_NS))
            return now + MOST_TURN_NS;
        mt_nap(nap_ns);
    }
    return 0;
}

/* Sees to it that `full` is no longer current. Returns false if there is no room. */
static bool move_on(enum mt_lifetime lifetime, struct mt_extent *full, uint64_t span)
{
    struct mt_extent *fresh = reuse_extent(span);
    uint64_t turn = fresh ? 0 : await_turn(lifetime, full);
    if (turn && current[lifetime] == full)
        fresh = fresh_extent(span);
    bool is_replaced = fresh && replace(lifetime, full, fresh);
    if (turn)
        atomic_compare_exchange_strong(&turn_ends_ns, &(uint64_t){turn}, 0);
    /* The mapping is shared, so this only takes the pages off the program's RSS. */
    if (is_replaced && full)
        mt_memory_discard(full->memory, full->bytes);
    return fresh || !turn || current[lifetime] != full;
}

int mt_file_space_reserve(enum mt_lifetime lifetime, uint32_t stored_bytes,
                          struct mt_reserved_packet *reserved)
{
    uint64_t span = mt_packet_span(stored_bytes), at = 0;
    struct mt_extent *extent;
    while (!(extent = current[lifetime]) || !take(extent, span, &at))
        if (!move_on(lifetime, extent, span))
            return -ENOSPC;
    if (lifetime != MT_LIFETIME_CHECKPOINT)
        written_bytes += span;
    if (lifetime == MT_LIFETIME_HISTORY && span > largest_span)
        largest_span = span;
    reserved->header = (struct mt_packet_header *)(extent->memory + at);
    *reserved->header = (struct mt_packet_header){
        .process = mt_tracer.number, .stored_bytes = stored_bytes, .raw_bytes = stored_bytes};
    reserved->payload = reserved->header + 1;
    reserved->offset = extent->offset + at;
    reserved->extent = extent;
    return 0;
}

void mt_file_space_publish(const struct mt_reserved_packet *reserved)
{
    mt_packet_publish(reserved->header, mt_tracer.header->run_id, reserved->offset);
    reserved->extent->unpublished--;
}

int mt_file_space_append(enum mt_lifetime lifetime, const struct mt_packet_header *model, const void *payload)
{
    struct mt_reserved_packet reserved;
    int rc = mt_file_space_reserve(lifetime, model->stored_bytes, &reserved);
    if (rc < 0)
        return rc;
    memcpy(reserved.payload, payload, model->stored_bytes);
    *reserved.header = *model;
    reserved.header->process = mt_tracer.number;
    reserved.header->payload_crc = mt_crc(MT_CRC_SEED, payload, model->stored_bytes);
    mt_file_space_publish(&reserved);
    return 0;
}

struct mt_file_space_usage mt_file_space_usage(void)
{
    struct mt_file_space_usage usage = {.allowed = mt_file_space_allowed_bytes(), .claimed = claimed_bytes};
    for (int lifetime = 0; lifetime < MT_LIFETIME_COUNT; lifetime++)
        usage.held[lifetime] = held_bytes[lifetime];
    uint64_t span = largest_span;
    for (size_t i = mt_file_space_extent_count(); i-- > 0;)
        if (extents[i].state == FREE && extents[i].bytes >= span)
            usage.reusable += extents[i].bytes;
    return usage;
}

uint64_t mt_file_space_written_bytes(void)
{
    return written_bytes;
}

enum mt_lifetime mt_file_space_lifetime_of(size_t extent)
{
    enum state state = extents[extent].state;
    /* One that is being made current may have packets already, of any lifetime. */
    return state == HELD    ? extents[extent].lifetime
           : state == TAKEN ? MT_LIFETIME_LASTING
                            : MT_LIFETIME_COUNT;
}

struct mt_packet_header *mt_file_space_next_packet(size_t index, const struct mt_packet_header *packet)
{
    const struct mt_extent *extent = &extents[index];
    uint64_t at =
        packet ? (uint64_t)((uint8_t *)packet - extent->memory) + mt_packet_span(packet->stored_bytes) : 0;
    for (uint64_t used = extent->used; at + sizeof *packet <= used; at += MT_PACKET_ALIGNMENT) {
        struct mt_packet_header *next = (struct mt_packet_header *)(extent->memory + at);
        if (next->magic == MT_PACKET_MAGIC &&
            next->crc == mt_packet_crc(next, mt_tracer.header->run_id, extent->offset + at) &&
            at + mt_packet_span(next->stored_bytes) <= used)
            return next;
    }
    return NULL;
}

void mt_file_space_drop_pages(size_t extent)
{
    mt_memory_discard(extents[extent].memory, extents[extent].bytes);
}

void mt_file_space_retire(enum mt_lifetime lifetime)
{
    current[lifetime] = NULL;
}

static bool is_all_superseded(size_t extent, mt_superseded_fn *is_superseded, void *context)
{
    for (const struct mt_packet_header *packet = NULL; (packet = mt_file_space_next_packet(extent, packet));)
        if (!is_superseded(packet, context))
            return false;
    return true;
}

void mt_file_space_recycle(size_t index, mt_superseded_fn *is_superseded, void *context)
{
    struct mt_extent *extent = &extents[index];
    if (extent->state != HELD || extent->lifetime == MT_LIFETIME_LASTING ||
        current[extent->lifetime] == extent)
        return;
    extent->used = extent->bytes;
    bool is_free = extent->unpublished == 0 && is_all_superseded(index, is_superseded, context);
    /* Without its magic a packet is a gap, to readers and to mt_file_space_next_packet(). */
    for (struct mt_packet_header *packet = NULL;
         is_free && (packet = mt_file_space_next_packet(index, packet));)
        packet->magic = 0;
    mt_file_space_drop_pages(index);
    if (is_free) {
        mt_tracer.header->recycled++;
        held_bytes[extent->lifetime] -= extent->bytes;
        extent->state = FREE;
    }
}

void mt_file_space_after_fork(bool keep_addresses)
{
    for (struct mt_extent *extent = extents; extent < extents + mt_file_space_extent_count(); extent++) {
        if (atomic_exchange(&extent->state, ABSENT) == ABSENT)
            continue;
        if (keep_addresses)
            MT_SYSCALL(SYS_mmap, extent->memory, extent->bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
        else
            mt_memory_unmap(extent->memory, extent->bytes);
    }
    extent_count = claimed_bytes = written_bytes = largest_span = retry_at_ns = turn_ends_ns = 0;
    for (int lifetime = 0; lifetime < MT_LIFETIME_COUNT; lifetime++) {
        current[lifetime] = NULL;
        held_bytes[lifetime] = 0;
    }
}

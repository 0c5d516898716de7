#include "tracer/ended/merge_round.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/ended/member.h"
#include "tracer/ended/totals_packets.h"
#include "tracer/os/memory.h"
#include "tracer/output/file_growth.h"
#include "tracer/output/marks.h"
#include "tracer/output/process_record.h"
#include "tracer/state/tracer.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

enum {
    ZSTD_EFFORT = 1,
    PAGES_AT_ONCE = 64,
    LARGE_SHARE = 16,              /* of the limit: such a process stays until the limit is really passed */
    MOST_HURRIED_BYTES = 16 << 20, /* of one process's events */
    CHILD_START_NS = 1000000000,   /* the longest that a forked child should take to join the run */
};

/* Each does a piece of work and may choose the next phase. Returns 0 or a negative errno. */
typedef int phase_fn(struct mt_merge_round *round);
static phase_fn list_pages, find_totals, load_totals, examine, list_again, pick, merge, store, sweep;

struct mt_merge_round {
    struct mt_arena arena;
    phase_fn *phase; /* NULL at the end */
    uint64_t cursor; /* within the phase */
    uint64_t base;   /* the header's `merged`, as it was at the start */
    uint32_t number;
    uint64_t start_ns, last_start_ns;
    bool is_cut_short;

    uint64_t limit_bytes, cutoff_ns; /* processes that ended by then are merged */
    uint64_t newest_merged;          /* the highest number that this round has merged, or 0 */
    uint32_t picked, current;        /* rows of the census */
    struct mt_packet_walk walk;
    struct mt_table packets; /* struct numbered_packet */
    struct mt_totals_place place;
    uint64_t stored_bytes;
    void *compressor;

    struct mt_census census;
    struct mt_totals totals;
    struct mt_stacks stacks;
    struct mt_member member;
    uint8_t raw[MT_MERGED_PACKET_BYTES], packed[MT_MERGED_PACKET_BYTES];
};

struct numbered_packet {
    uint64_t sequence;
    struct mt_found_packet found;
};

static int enter(struct mt_merge_round *round, phase_fn *phase)
{
    round->phase = phase;
    round->cursor = 0;
    return 0;
}

struct mt_merge_round *mt_merge_round_begin(void)
{
    struct mt_merge_round *round = mt_memory_map(sizeof *round);
    if (!round)
        return NULL;
    round->phase = list_pages;
    /* In this order, so that committed numbers only rise. */
    round->base = mt_tracer.header->merged;
    round->number = (uint32_t)++mt_tracer.header->merge_rounds;
    round->start_ns = mt_tracer_now_ns();
    round->last_start_ns = UINT64_MAX;
    mt_table_init(&round->packets, &round->arena, sizeof(struct numbered_packet), sizeof(uint64_t));
    mt_census_init(&round->census, &round->arena, mt_merged_round(round->base & MT_GUARDED_MAX));
    mt_totals_init(&round->totals, &round->arena, round->start_ns);
    void *workspace = mt_arena_take(&round->arena, ZSTD_estimateDCtxSize());
    void *decompressor = workspace ? ZSTD_initStaticDCtx(workspace, ZSTD_estimateDCtxSize()) : NULL;
    round->arena.failed |= !decompressor;
    mt_stacks_init(&round->stacks, &round->census, &round->totals, decompressor);
    return round;
}

void mt_merge_round_end(struct mt_merge_round *round)
{
    mt_member_end(&round->member);
    mt_census_clear(&round->census);
    mt_arena_clear(&round->arena);
    mt_memory_unmap(round, sizeof *round);
}

static int list_then(struct mt_merge_round *round, phase_fn *next)
{
    int rc = round->cursor ? 0 : mt_census_begin_listing(&round->census);
    if (rc < 0 || !mt_census_list_pages(&round->census, &round->cursor))
        return rc;
    round->walk = (struct mt_packet_walk){round->census.totals.first_run, 0};
    return enter(round, next);
}

static int list_pages(struct mt_merge_round *round)
{
    return list_then(round, find_totals);
}

static int find_totals(struct mt_merge_round *round)
{
    struct numbered_packet packet;
    if (!round->walk.run)
        return enter(round, load_totals);
    if (mt_census_walk(&round->census, &round->walk, &packet.found) &&
        packet.found.header.kind == MT_PACKET_MERGED && packet.found.header.writer == round->census.round) {
        packet.sequence = packet.found.header.sequence;
        uint32_t row = MT_TABLE_CLAIM(&round->packets, &packet.sequence);
        memcpy(mt_table_row(&round->packets, row), &packet, sizeof packet);
    }
    return 0;
}

static int load_totals(struct mt_merge_round *round)
{
    if (round->cursor == mt_merged_packet_count(round->base))
        return enter(round, examine);
    uint32_t row = MT_TABLE_FIND(&round->packets, &round->cursor);
    const struct mt_found_packet *packet =
        &((struct numbered_packet *)mt_table_row(&round->packets, row))->found;
    round->cursor++;
    if (!row || packet->header.raw_bytes > sizeof round->raw ||
        !mt_found_packet_expand(packet, round->stacks.decompressor, round->raw))
        return -EIO;
    return mt_totals_take_packet(&round->totals, round->raw, packet->header.raw_bytes);
}

/* Ended processes get max_size, but no more than half of the room that there is. */
static uint64_t limit_bytes(const struct mt_census *census)
{
    uint64_t reusable = census->ended_bytes + census->free_bytes;
    return MT_MIN(mt_tracer.config.max_size, (reusable + mt_file_growth_room(census->owners.fd)) / 2);
}

static uint64_t bytes_ended_after(const struct mt_census *census, uint64_t time_ns)
{
    uint64_t bytes = census->totals.bytes;
    for (uint32_t row = 1; row <= census->processes.count; row++) {
        const struct mt_census_process *process = mt_census_process(census, row);
        bytes += process->standing == MT_STANDING_ENDED && process->end_ns > time_ns ? process->bytes : 0;
    }
    return bytes;
}

/* The earliest time after which so little has ended. */
static uint64_t find_cutoff(const struct mt_census *census, uint64_t most_bytes)
{
    uint64_t low_us = 0, high_us = mt_tracer_now_ns() / 1000 + 1;
    while (low_us < high_us) {
        uint64_t middle_us = (low_us + high_us) / 2;
        if (bytes_ended_after(census, 1000 * middle_us) > most_bytes)
            low_us = middle_us + 1;
        else
            high_us = middle_us;
    }
    return 1000 * low_us;
}

static int examine(struct mt_merge_round *round)
{
    struct mt_census *census = &round->census;
    if (round->cursor < census->processes.count) {
        mt_census_examine(census, (uint32_t)++round->cursor, &round->totals);
        return 0;
    }
    round->limit_bytes = limit_bytes(census);
    if (census->ended_bytes + census->totals.bytes <= round->limit_bytes / 4 * 3)
        return enter(round, sweep);
    round->cutoff_ns = find_cutoff(census, round->limit_bytes / 4 * 3);
    mt_marks_collect();
    for (uint64_t mark = mt_marks_oldest(); mark < mt_marks_end(); mark++)
        mt_totals_offer_time(&round->totals, mt_marks_time(mark));
    return enter(round, list_again);
}

/* A process may have claimed pages between the first list and its end. */
static int list_again(struct mt_merge_round *round)
{
    return list_then(round, pick);
}

/* A parent stays for as long as a child, even one that has yet to join the run, may use its definitions. */
static bool is_due(const struct mt_merge_round *round, const struct mt_census_process *process)
{
    const struct mt_census *census = &round->census;
    bool may_get_child =
        process->last_child_ns < process->forked_ns && process->forked_ns + CHILD_START_NS > round->start_ns;
    return process->standing == MT_STANDING_ENDED && process->end_ns <= round->cutoff_ns &&
           !process->children && !may_get_child &&
           (process->bytes <= round->limit_bytes / LARGE_SHARE ||
            census->ended_bytes + census->totals.bytes > round->limit_bytes);
}

static int begin_member(struct mt_merge_round *round, uint32_t row)
{
    round->current = row;
    mt_member_begin(&round->member, &round->stacks, row);
    return enter(round, merge);
}

static int begin_store(struct mt_merge_round *round)
{
    if (!round->newest_merged)
        return enter(round, sweep);
    /* One that died while starting has nothing to add. It is not still starting if a later one is merged. */
    for (uint32_t row = 1; row <= round->census.processes.count; row++) {
        const struct mt_census_process *process = mt_census_process(&round->census, row);
        struct mt_description *description = &round->member.description;
        if (process->standing == MT_STANDING_UNANNOUNCED && process->number < round->newest_merged &&
            !mt_census_describe(&round->census, process, description) &&
            process->bytes <= mt_page_round_up(2 * MT_PROCESS_RECORD_BYTES))
            mt_totals_add_process(&round->totals, process->number);
    }
    size_t bytes = ZSTD_estimateCCtxSize(ZSTD_EFFORT);
    void *workspace = mt_arena_take(&round->arena, bytes);
    round->compressor = workspace ? ZSTD_initStaticCCtx(workspace, bytes) : NULL;
    return round->compressor ? enter(round, store) : -ENOMEM;
}

static int pick(struct mt_merge_round *round)
{
    while (round->picked < round->census.processes.count) {
        if (!is_due(round, mt_census_process(&round->census, ++round->picked)))
            continue;
        round->is_cut_short = mt_tracer_now_ns() > round->last_start_ns;
        return round->is_cut_short ? begin_store(round) : begin_member(round, round->picked);
    }
    return begin_store(round);
}

/* A process that cannot be read to its end stays as it is. */
static int merge(struct mt_merge_round *round)
{
    struct mt_member *member = &round->member;
    bool is_too_long = round->last_start_ns != UINT64_MAX && !member->is_being_added &&
                       member->sources.raw_bytes > MOST_HURRIED_BYTES;
    int rc = is_too_long ? -ETIME : mt_member_advance(member);
    if (rc > 0)
        return 0;
    mt_member_end(member);
    if (rc < 0)
        return member->is_being_added ? rc : enter(round, pick);
    struct mt_census_process *process = mt_census_process(&round->census, round->current);
    struct mt_census_process *parent = mt_census_process(&round->census, process->parent);
    process->standing = MT_STANDING_MERGED;
    round->newest_merged = MT_MAX(round->newest_merged, process->number);
    parent->children--;
    bool was_passed_over = process->parent && process->parent <= round->picked && is_due(round, parent);
    return was_passed_over ? begin_member(round, process->parent) : enter(round, pick);
}

static int write_packet(struct mt_merge_round *round, size_t raw_bytes)
{
    size_t bytes =
        ZSTD_compressCCtx(round->compressor, round->packed, raw_bytes, round->raw, raw_bytes, ZSTD_EFFORT);
    bool is_packed = !ZSTD_isError(bytes);
    const uint8_t *payload = is_packed ? round->packed : round->raw;
    bytes = is_packed ? bytes : raw_bytes;
    struct mt_pages pages = {.bytes = mt_page_round_up(mt_packet_span(bytes))};
    int rc = mt_page_owners_claim(round->census.owners.fd, MT_PAGE_FURTHER, pages.bytes, &pages);
    if (rc < 0)
        return rc;
    struct mt_packet_header *packet = (struct mt_packet_header *)pages.memory;
    *packet = (struct mt_packet_header){.kind = MT_PACKET_MERGED,
                                        .codec = is_packed ? MT_CODEC_ZSTD : MT_CODEC_NONE,
                                        .process = mt_tracer.number,
                                        .writer = round->number,
                                        .stored_bytes = (uint32_t)bytes,
                                        .raw_bytes = (uint32_t)raw_bytes,
                                        .payload_crc = mt_crc(MT_CRC_SEED, payload, bytes),
                                        .sequence = round->cursor++};
    memcpy(packet + 1, payload, bytes);
    mt_packet_publish(packet, mt_tracer.header->run_id, pages.offset);
    mt_memory_unmap(pages.memory, pages.bytes);
    round->stored_bytes += pages.bytes;
    return mt_page_owners_give(&round->census.owners, &pages,
                               (struct mt_page_owner){round->number, MT_PAGE_TOTALS, 0});
}

static int store(struct mt_merge_round *round)
{
    size_t bytes = mt_totals_put_packet(&round->totals, &round->place, round->raw);
    if (bytes)
        return (round->cursor + 1) >> MT_MERGED_PACKET_BITS ? -EFBIG : write_packet(round, bytes);
    /* The commit. Until this the last totals and all the processes since are whole. */
    uint64_t word = mt_guard((uint64_t)round->number << MT_MERGED_PACKET_BITS | round->cursor);
    if (mt_tracer.header->never_merge ||
        !atomic_compare_exchange_strong(&mt_tracer.header->merged, &round->base, word))
        return -ESTALE;
    round->base = word;
    /* The larger the totals, the rarer the rounds that copy them. */
    mt_tracer.header->wanted_at_round += 2 * round->stored_bytes;
    return enter(round, sweep);
}

static bool is_superseded(const struct mt_merge_round *round, struct mt_page_owner owner)
{
    if (owner.use == MT_PAGE_TOTALS)
        return owner.number < mt_merged_round(round->base & MT_GUARDED_MAX);
    return owner.use > MT_PAGE_FREE && mt_totals_has_process(&round->totals, owner.number);
}

/* This also frees what an earlier round had to leave. */
static int sweep(struct mt_merge_round *round)
{
    struct mt_census *census = &round->census;
    uint64_t end = census->file_bytes / mt_page_bytes();
    for (uint64_t stop = MT_MIN(round->cursor + PAGES_AT_ONCE, end); round->cursor < stop; round->cursor++) {
        uint64_t page = round->cursor;
        struct mt_page_owner owner = mt_page_owners_get(&census->owners, page);
        if (!is_superseded(round, owner))
            continue;
        struct mt_page_owner before = mt_page_owners_get(&census->owners, page - 1);
        if (before.use != MT_PAGE_CLEARING && !is_superseded(round, before))
            mt_page_owners_free(&census->owners, page, owner, census->file + page * mt_page_bytes());
    }
    return round->cursor == end ? enter(round, NULL) : 0;
}

int mt_merge_round_advance(struct mt_merge_round *round, uint64_t deadline_ns)
{
    struct mt_census *census = &round->census;
    census->owners = (struct mt_page_owners){0};
    mt_run_file_open(&mt_tracer.run, &census->owners.fd);
    int rc = 0;
    do {
        if (round->arena.failed || census->owners.failed)
            rc = -ENOMEM;
        else
            rc = mt_tracer.header->merged == round->base ? round->phase(round) : -ESTALE;
    } while (rc == 0 && round->phase && mt_tracer_now_ns() < deadline_ns);
    rc = rc == 0 && census->owners.failed ? -ENOMEM : rc;
    mt_page_owners_close(&census->owners);
    if (census->owners.fd >= 0)
        MT_SYSCALL(SYS_close, census->owners.fd);
    /* The mapping is shared, so this only takes the pages off the program's RSS. */
    if (census->file)
        mt_memory_discard(census->file, census->file_bytes);
    return rc < 0 ? rc : round->phase != NULL;
}

void mt_merge_round_hurry(struct mt_merge_round *round, uint64_t last_start_ns)
{
    round->last_start_ns = last_start_ns;
}

bool mt_merge_round_was_cut_short(const struct mt_merge_round *round)
{
    return round->is_cut_short;
}

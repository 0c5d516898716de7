#include "tracer/ended/census.h"

#include "common/liveness.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/output/file_growth.h"
#include "tracer/state/tracer.h"

enum { PAGES_AT_ONCE = 4096 };

/* Pages in a row that have one owner. */
struct run {
    uint64_t offset, bytes;
    uint32_t next;
};

enum lock { LOCK_UNKNOWN, LOCK_HELD, LOCK_GONE };

void mt_census_init(struct mt_census *census, struct mt_arena *arena, uint32_t round)
{
    census->round = round;
    mt_table_init(&census->processes, arena, sizeof(struct mt_census_process), sizeof(uint64_t));
    mt_table_init(&census->runs, arena, sizeof(struct run), 0);
}

void mt_census_clear(struct mt_census *census)
{
    if (census->file)
        mt_memory_unmap(census->file, census->file_bytes);
    census->file = NULL;
}

int mt_census_begin_listing(struct mt_census *census)
{
    mt_census_clear(census);
    census->runs.count = 0;
    census->free_bytes = 0;
    census->totals = (struct mt_census_process){0};
    for (uint32_t row = 1; row <= census->processes.count; row++) {
        struct mt_census_process *process = mt_census_process(census, row);
        process->bytes = process->first_run = process->last_run = 0;
    }
    census->file_bytes = mt_guarded_load(&mt_tracer.header->end);
    return mt_file_growth_map(census->owners.fd, 0, census->file_bytes, &census->file);
}

static void add_page(struct mt_census *census, struct mt_census_process *process, uint64_t offset)
{
    struct run *last = mt_table_row(&census->runs, process->last_run);
    process->bytes += mt_page_bytes();
    if (process->last_run && last->offset + last->bytes == offset) {
        last->bytes += mt_page_bytes();
        return;
    }
    *(struct run *)mt_table_append(&census->runs) = (struct run){offset, mt_page_bytes(), 0};
    last = mt_table_row(&census->runs, process->last_run);
    *(process->last_run ? &last->next : &process->first_run) = census->runs.count;
    process->last_run = census->runs.count;
}

static uint32_t row_for(struct mt_census *census, uint64_t number)
{
    return MT_TABLE_CLAIM(&census->processes, &number);
}

bool mt_census_list_pages(struct mt_census *census, uint64_t *page)
{
    uint64_t end = census->file_bytes / mt_page_bytes();
    for (uint64_t stop = MT_MIN(*page + PAGES_AT_ONCE, end); *page < stop; ++*page) {
        struct mt_page_owner owner = mt_page_owners_get(&census->owners, *page);
        uint64_t offset = *page * mt_page_bytes();
        if (owner.use == MT_PAGE_FREE) {
            census->free_bytes += mt_page_bytes();
        } else if (owner.use == MT_PAGE_TOTALS && owner.number == census->round) {
            add_page(census, &census->totals, offset);
        } else if (owner.use == MT_PAGE_FIRST || owner.use == MT_PAGE_FURTHER) {
            struct mt_census_process *process = mt_census_process(census, row_for(census, owner.number));
            process->pid = (pid_t)owner.pid;
            process->first_offset = owner.use == MT_PAGE_FIRST ? offset : process->first_offset;
            add_page(census, process, offset);
        }
    }
    return *page == end;
}

static bool is_packet_at(const struct mt_census *census, uint64_t offset, uint64_t end,
                         struct mt_found_packet *packet)
{
    const struct mt_packet_header *header = (const struct mt_packet_header *)(census->file + offset);
    if (offset + sizeof *header > end || header->magic != MT_PACKET_MAGIC)
        return false;
    memcpy(&packet->header, header, sizeof *header);
    packet->payload = (const uint8_t *)(header + 1);
    return packet->header.crc == mt_packet_crc(&packet->header, mt_tracer.header->run_id, offset) &&
           offset + mt_packet_span(packet->header.stored_bytes) <= end;
}

bool mt_census_walk(const struct mt_census *census, struct mt_packet_walk *walk,
                    struct mt_found_packet *packet)
{
    const struct run *run = mt_table_row(&census->runs, walk->run);
    for (uint64_t stop = MT_MIN(walk->at + mt_page_bytes(), run->bytes); walk->at < stop;
         walk->at += MT_PACKET_ALIGNMENT) {
        if (is_packet_at(census, run->offset + walk->at, run->offset + run->bytes, packet)) {
            walk->at += mt_packet_span(packet->header.stored_bytes);
            return true;
        }
    }
    if (walk->at >= run->bytes)
        *walk = (struct mt_packet_walk){run->next, 0};
    return false;
}

static bool find_first_packet(const struct mt_census *census, const struct mt_census_process *process,
                              enum mt_packet_kind kind, struct mt_found_packet *packet)
{
    uint64_t at = kind == MT_PACKET_STATUS ? 0 : mt_packet_span(sizeof(struct mt_status));
    return process->first_offset &&
           is_packet_at(census, process->first_offset + at, census->file_bytes, packet) &&
           packet->header.kind == kind && packet->header.process == process->number;
}

bool mt_census_read_status(const struct mt_census *census, const struct mt_census_process *process,
                           struct mt_status *status)
{
    struct mt_found_packet packet;
    if (!find_first_packet(census, process, MT_PACKET_STATUS, &packet) ||
        packet.header.stored_bytes != sizeof *status)
        return false;
    bool is_intact = true;
    for (size_t i = 0; i < offsetof(struct mt_status, reserved) / sizeof(mt_guarded); i++) {
        uint64_t word = ((const mt_guarded *)packet.payload)[i];
        atomic_init((mt_guarded *)status + i, word);
        is_intact &= mt_guard_is_intact(word);
    }
    return is_intact;
}

static void share(struct mt_description *description, uint8_t kind, size_t zeros, struct mt_cursor fields)
{
    size_t bytes = (size_t)(fields.end - fields.at);
    if (description->shared_bytes + MT_RECORD_PREFIX_BYTES + zeros + bytes > sizeof description->shared)
        return;
    uint8_t *record = description->shared + description->shared_bytes;
    uint8_t *at = memset(mt_record_begin(record, kind), 0, zeros);
    description->shared_bytes +=
        (size_t)(mt_record_end(record, mempcpy(at + zeros, fields.at, bytes)) - record);
}

void mt_census_add_obstacle(struct mt_description *description, struct mt_cursor fields)
{
    if (fields.at)
        share(description, MT_RECORD_OBSTACLE, 0, fields);
}

static void take_record(struct mt_description *description, uint8_t kind, struct mt_cursor fields)
{
    uint64_t numbers[4];
    if (kind == MT_RECORD_PROCESS) {
        mt_take_numbers(&fields, numbers, 3 * sizeof *numbers);
        description->pid = numbers[0];
        description->start_ns = numbers[2];
        share(description, kind, 3, fields);
    } else if (kind == MT_RECORD_OPTIONS) {
        share(description, kind, 0, fields);
        MT_TAKE_NUMBERS(&fields, &numbers);
        description->mode = numbers[0];
        description->option_flags = numbers[3];
    } else if (kind == MT_RECORD_OBSTACLE) {
        share(description, kind, 0, fields);
    } else if (kind == MT_RECORD_FORKED) {
        description->forked = true;
        description->parent = mt_take_number(&fields);
        description->lock_owner = mt_take_number(&fields);
        MT_TAKE_NUMBERS(&fields, &description->first_own);
    }
}

bool mt_census_describe(const struct mt_census *census, const struct mt_census_process *process,
                        struct mt_description *description)
{
    struct mt_found_packet packet;
    if (!find_first_packet(census, process, MT_PACKET_PROCESS, &packet) ||
        mt_crc(MT_CRC_SEED, packet.payload, packet.header.stored_bytes) != packet.header.payload_crc)
        return false;
    memset(description, 0, offsetof(struct mt_description, shared));
    description->lock_owner = process->number;
    struct mt_cursor records = {packet.payload, packet.payload + packet.header.stored_bytes, false};
    while (records.at < records.end && !records.overrun) {
        uint8_t kind = *records.at++;
        take_record(description, kind, mt_take_bytes(&records));
    }
    return !records.overrun;
}

/* A lock that cannot be seen counts as gone only if this process's own can be seen. */
static enum lock test_lock(const struct mt_census *census, uint32_t owner)
{
    int fd = census->owners.fd;
    const struct mt_file_header *header = mt_tracer.header;
    if (fd < 0)
        return LOCK_UNKNOWN;
    if (mt_liveness_of_process(fd, header, owner))
        return LOCK_HELD;
    return mt_liveness_sees_all(header) && mt_liveness_of_process(fd, header, mt_tracer.lock_owner)
               ? LOCK_GONE
               : LOCK_UNKNOWN;
}

static bool is_pid_gone(pid_t pid)
{
    return pid > 0 && MT_SYSCALL(SYS_kill, pid, 0) == -ESRCH;
}

/* The status alone never tells: other threads and destructors go on writing after it says "exit". A process
 * that shares its parent's lock is known only by its pid, and one in another pid namespace only by its lock.
 */
static bool has_ended(const struct mt_census *census, const struct mt_census_process *process,
                      const struct mt_status *status, uint32_t lock_owner)
{
    if (mt_guarded_load(&status->pid_space) != mt_guarded_load(&mt_tracer.status->pid_space))
        return test_lock(census, lock_owner) == LOCK_GONE;
    /* A child that has not joined the run yet has this lock, and will need these definitions. */
    if (is_pid_gone(process->pid))
        return lock_owner != process->number || test_lock(census, lock_owner) != LOCK_HELD;
    return mt_guarded_load(&status->state) != MT_STATE_RUNNING && test_lock(census, lock_owner) == LOCK_GONE;
}

/* A killed process counts as having ended when it was first found so. */
static uint64_t end_of(struct mt_census *census, const struct mt_census_process *process)
{
    struct mt_status *status =
        (struct mt_status *)(census->file + process->first_offset + sizeof(struct mt_packet_header));
    uint64_t unset = mt_guard(0);
    if (status->end_us == unset &&
        mt_page_owners_get(&census->owners, process->first_offset / mt_page_bytes()).number ==
            process->number)
        atomic_compare_exchange_strong(&status->end_us, &unset, mt_guard(mt_tracer_now_ns() / 1000 + 1));
    return MT_MAX(1000 * mt_guarded_load(&status->end_us), process->start_ns);
}

static void link_to_parent(struct mt_census *census, struct mt_census_process *process,
                           const struct mt_description *description)
{
    process->forked = true;
    for (int space = 0; space < MT_ID_SPACES; space++)
        process->first_own[space] = (uint32_t)description->first_own[space];
    if (description->parent < process->number)
        process->parent = MT_TABLE_FIND(&census->processes, &description->parent);
    struct mt_census_process *parent = mt_census_process(census, process->parent);
    parent->children++;
    parent->last_child_ns = MT_MAX(parent->last_child_ns, process->start_ns);
}

void mt_census_examine(struct mt_census *census, uint32_t row, const struct mt_totals *totals)
{
    struct mt_census_process *process = mt_census_process(census, row);
    struct mt_description description;
    struct mt_status status;
    if (mt_totals_has_process(totals, process->number)) {
        process->standing = MT_STANDING_MERGED;
        return;
    }
    if (!mt_census_describe(census, process, &description) ||
        !mt_census_read_status(census, process, &status)) {
        if (is_pid_gone(process->pid) && test_lock(census, (uint32_t)process->number) != LOCK_HELD)
            process->standing = MT_STANDING_UNANNOUNCED;
        return;
    }
    process->start_ns = description.start_ns;
    if (description.forked)
        link_to_parent(census, process, &description);
    /* The first process has a max_size of its own, and gives the run its name and exit status. */
    if (process->number == 0 || !has_ended(census, process, &status, (uint32_t)description.lock_owner) ||
        !mt_census_read_status(census, process, &status))
        return;
    process->standing = MT_STANDING_ENDED;
    process->end_ns = end_of(census, process);
    process->forked_ns = 1000 * mt_guarded_load(&status.forked_us);
    census->ended_bytes += process->bytes;
}

#include "tracer/events/rss.h"

#include "common/encoding.h"
#include "common/line.h"
#include "common/page_size.h"
#include "tracer/live/hashed.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/os/proc_files.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <string.h>

enum { SHORTEST_WAIT_NS = 4000000, LONGEST_WAIT_NS = 500000000, AGE_PER_WAIT = 16, WAIT_PER_COST = 1000 };

enum { SHORTEST_WAIT_IN_CHILD_NS = 32000000, ROOM_PER_GROWTH = 16 };

/* The bounds of this library's zeroed data, from the linker. */
extern MT_HIDDEN char __bss_start[],
    _end[]; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static _Atomic uint64_t due_ns;
static _Atomic bool has_sampled;
static _Atomic bool is_for_sample;      /* the next is taken for one that is not in the live table yet */
static _Atomic bool has_written_limits; /* in the last record */

/* At the last sample of RSS: the live samples, and the room that they had. */
static _Atomic uint64_t known_samples, room_bytes;

MT_KEPT_AFTER_FORK(last_cost_ns, has_sampled);

/* A server may fork a worker for each request, and a sample costs as much as thousands of allocations. */
static uint64_t shortest_wait_ns(void)
{
    return mt_tracer.is_forked ? SHORTEST_WAIT_IN_CHILD_NS : SHORTEST_WAIT_NS;
}

static void reset_after_fork(void)
{
    due_ns = mt_tracer.start_ns + shortest_wait_ns();
    known_samples = mt_hashed_count();
    room_bytes = 0;
    is_for_sample = has_written_limits = false;
}
MT_RESET_AFTER_FORK(MT_FORK_JOINED, reset_after_fork);

bool mt_rss_is_due(uint64_t now_ns)
{
    uint64_t due = due_ns;
    uint64_t wait =
        MT_MIN(MT_MAX((now_ns - mt_tracer.start_ns) / AGE_PER_WAIT, shortest_wait_ns()), LONGEST_WAIT_NS);
    return now_ns >= due && atomic_compare_exchange_strong(&due_ns, &due, now_ns + wait);
}

bool mt_rss_is_outgrown(uint64_t interval_bytes)
{
    uint64_t samples = mt_hashed_count() + 1, known = known_samples;
    if (samples <= known || samples - known <= room_bytes / ROOM_PER_GROWTH / interval_bytes)
        return false;
    has_sampled = true;
    is_for_sample = true;
    known_samples = samples;
    due_ns = 0;
    return true;
}

static _Atomic bool is_stopped;

MT_KEPT_AFTER_FORK(is_stopped);

static uint64_t field_bytes(const char *status, const char *label)
{
    return mt_proc_field(status, label, 10) << 10;
}

/* The fields of an RSS record. The last three are its limits. */
enum { RESIDENT, FILES, OWN, SWAPPED, DATA, MOST_DATA, FIELDS };

/* These return how many fields they know: 0 if the kernel does not tell. */
static size_t read_status(uint64_t fields[FIELDS])
{
    char status[4096];
    mt_proc_read("/proc/thread-self/status", status, sizeof status);
    uint64_t data = field_bytes(status, "\nVmData:"), size = field_bytes(status, "\nVmSize:"),
             most = field_bytes(status, "\nVmPeak:"), anonymous = field_bytes(status, "\nRssAnon:");
    uint64_t own = mt_memory_mapped_bytes() + (uint64_t)(_end - __bss_start);
    if (!anonymous || data <= own || most < size || !strstr(status, "\nVmSwap:"))
        return 0;
    fields[FILES] = field_bytes(status, "\nRssFile:") + field_bytes(status, "\nRssShmem:");
    fields[RESIDENT] = anonymous + fields[FILES];
    fields[SWAPPED] = field_bytes(status, "\nVmSwap:") + field_bytes(status, "\nHugetlbPages:");
    fields[DATA] = data - own;
    fields[MOST_DATA] = data - own + most - size;
    return FIELDS;
}

static size_t read_statm(uint64_t fields[FIELDS])
{
    char text[128] = "";
    mt_proc_read("/proc/thread-self/statm", text, sizeof text);
    uint64_t bytes[3]; /* mapped, resident, file-backed */
    const char *at = text;
    for (size_t i = 0; i < MT_COUNT(bytes); i++, at++)
        bytes[i] = mt_scan_number(&at, 10) * mt_page_bytes();
    fields[RESIDENT] = bytes[1];
    fields[FILES] = bytes[2];
    return bytes[1] > bytes[2] ? SWAPPED : 0;
}

static void write_record(struct mt_stream *events)
{
    uint64_t fields[FIELDS] = {0};
    known_samples = mt_hashed_count() + atomic_exchange(&is_for_sample, false);
    if ((mt_tracer.sampling & 3) == MT_SAMPLER_BYTES)
        has_sampled = true;
    size_t count = has_sampled ? read_status(fields) : 0;
    if (!count)
        count = read_statm(fields);
    uint64_t anonymous = fields[RESIDENT] - fields[FILES];
    room_bytes = count == FIELDS ? MT_MIN(anonymous + fields[SWAPPED], fields[DATA])
                 : has_sampled   ? UINT64_MAX
                                 : 0;
    bool had_limits = atomic_exchange(&has_written_limits, count == FIELDS);
    uint8_t *record = events->records + events->used;
    if (count) {
        uint64_t own = mt_memory_resident_bytes();
        fields[OWN] = MT_MIN(own, anonymous);
        mt_stream_commit(events, mt_put_record(record, MT_RECORD_RSS, fields, count));
    } else if (had_limits) { /* or they would be applied for ever */
        mt_stream_commit(events, MT_PUT_RECORD(record, MT_RECORD_RSS, 0, 0, 0));
    }
}

static void sample_on_private_stack(void *events)
{
    uint64_t before_ns = mt_tracer_now_ns();
    write_record(events);
    /* The lesser of two, since one of them may include time off the processor. */
    static _Atomic uint64_t last_cost_ns;
    uint64_t cost_ns = mt_tracer_now_ns() - before_ns, earlier_ns = atomic_exchange(&last_cost_ns, cost_ns);
    uint64_t affordable_ns = before_ns + MT_MIN(cost_ns, earlier_ns) * WAIT_PER_COST;
    if (affordable_ns > due_ns)
        due_ns = affordable_ns;
}

void mt_rss_sample(struct mt_stream *events)
{
    if (!is_stopped)
        mt_private_stack_run(sample_on_private_stack, events);
}

void mt_rss_stop(void)
{
    is_stopped = true;
}

static void read_room(void *room)
{
    uint64_t fields[FIELDS];
    if (read_status(fields))
        *(struct mt_rss_room *)room =
            (struct mt_rss_room){fields[RESIDENT] - fields[FILES] + fields[SWAPPED], fields[DATA]};
}

bool mt_rss_read_room(struct mt_rss_room *room)
{
    *room = (struct mt_rss_room){0};
    mt_private_stack_run(read_room, room);
    return room->mapped_bytes;
}

/* Files that are not traces, damaged and hostile traces, and one that changes between snapshots. */
#include "common/liveness.h"
#include "common/run_file.h"
#include "random_run.h"
#include "reading.h"
#include "replay/replay.h"
#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct mt_query everything = {
    .all_heaps = true, .offers_all = true, .histograms = true, .moments = 4};

static bool is_refused(const char *path, const char *words)
{
    struct mt_runs *runs;
    struct mt_error error;
    return mt_runs_open(&path, 1, NULL, &runs, &error) < 0 && strstr(error.message, words) &&
           !strchr(error.message, '\n');
}

static bool bytes_are_refused(const void *data, size_t bytes, const char *words)
{
    struct reading reading;
    reading_open(&reading, data, bytes);
    bool refused = is_refused(reading.path, words);
    reading_close(&reading);
    return refused;
}

static void other_files_are_refused_by_cause(void)
{
    g_autofree char *folder = g_dir_make_tmp("memtrace-test-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "new\nline", NULL);
    CU_ASSERT(is_refused(folder, "folder") && is_refused(path, "No such file"));
    CU_ASSERT(mkfifo(path, 0600) == 0 && is_refused(path, "pipe"));
    CU_ASSERT(unlink(path) == 0 && rmdir(folder) == 0);
    CU_ASSERT(bytes_are_refused("", 0, "empty") &&
              bytes_are_refused("#!/bin/sh\n", 10, "not a memtrace trace"));
    CU_ASSERT(bytes_are_refused("MEMT", 4, "cut short") &&
              bytes_are_refused("MEMTRACE\7\0", 10, "version 7"));
}

static void sum_metrics(const struct mt_profile *profile, double sums[MT_METRIC_COUNT + 1])
{
    for (enum mt_metric metric = 0; metric < MT_METRIC_COUNT; metric++)
        sums[metric] = profile_sum(profile, metric, MT_STACKS_RAW, NULL).bytes;
    sums[MT_METRIC_COUNT] = profile_sum(profile, MT_METRIC_ALLOCATED, MT_STACKS_RAW, "main;s1").bytes +
                            (double)(profile->duration_ns + profile->mark_count + profile->process_count);
}

/* Returns whether the bytes were called complete. */
static bool check_damaged(const uint8_t *data, size_t bytes, const double whole[MT_METRIC_COUNT + 1])
{
    struct reading reading;
    reading_open(&reading, data, bytes);
    const struct mt_profile *profile = reading_query(&reading, &everything);
    bool complete = profile && profile->complete;
    if (profile) {
        double sums[MT_METRIC_COUNT + 1];
        sum_metrics(profile, sums);
        CU_ASSERT(complete || (profile->damaged && profile->warnings[0]));
        for (int i = 0; i <= MT_METRIC_COUNT && complete; i++)
            CU_ASSERT(sums[i] == whole[i]);
        CU_ASSERT(sums[MT_METRIC_ALLOCATED] <= whole[MT_METRIC_ALLOCATED]);
    } else {
        CU_ASSERT(!reading.runs && reading.error.message[0]);
    }
    reading_close(&reading);
    return complete;
}

static void no_damage_passes_for_complete(void)
{
    struct builder *builder = builder_new();
    builder->piece_bytes = 100;
    g_array_unref(random_run_add(builder, 1, 120, false));
    builder_mark(builder, 5000, "mark");
    g_array_unref(random_run_add(builder, 2, 20, false));
    GByteArray *file = builder_finish(builder);
    struct reading reading;
    reading_open(&reading, file->data, file->len);
    double whole[MT_METRIC_COUNT + 1];
    sum_metrics(reading_query(&reading, &everything), whole);
    CU_ASSERT(check_damaged(file->data, file->len, whole));
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (guint at = 0; at < file->len;
         at = at == sizeof(struct mt_file_header) ? MT_HEADER_BYTES - 1 : at + 1) {
        CU_ASSERT(!check_damaged(file->data, at, whole));
        uint8_t flip = (uint8_t)(1 << g_rand_int_range(random, 0, 8));
        file->data[at] ^= flip;
        check_damaged(file->data, file->len, whole);
        file->data[at] ^= flip;
    }
    reading_close(&reading);
    builder_free(builder);
}

static void a_missing_piece_invents_no_leak(void)
{
    struct builder *builder = builder_new();
    builder->piece_bytes = 200;
    g_autoptr(GArray) blocks = random_run_add(builder, 4, 1500, false);
    GByteArray *file = builder_finish(builder);
    for (guint i = 0; i < builder->sealed->len; i++) {
        uint8_t *magic = &file->data[g_array_index(builder->sealed, guint, i)];
        *magic ^= 1;
        struct reading reading;
        reading_open(&reading, file->data, file->len);
        const struct mt_profile *profile = reading_query(&reading, &everything);
        CU_ASSERT(profile->damaged && profile_warns(profile, "its figures stop there"));
        /* What is shown was true at some time between that allocation and the next. */
        guint count = (guint)profile_sum(profile, MT_METRIC_ALLOCATED, MT_STACKS_RAW, NULL).blocks;
        double retained = profile_sum(profile, MT_METRIC_RETAINED, MT_STACKS_RAW, NULL).bytes;
        uint64_t time_ns = count ? g_array_index(blocks, struct random_block, count - 1).born_ns : 0;
        uint64_t next_ns =
            count < blocks->len ? g_array_index(blocks, struct random_block, count).born_ns : 1500001;
        while (time_ns < next_ns && random_run_retained(blocks, time_ns, -1) != retained)
            time_ns += 1000;
        CU_ASSERT(time_ns < next_ns);
        reading_close(&reading);
        *magic ^= 1;
    }
    builder_free(builder);
}

static const struct mt_profile *read_built(struct builder_process *process, struct reading *reading)
{
    struct builder *builder = process->builder;
    builder_end_process(process);
    GByteArray *file = builder_finish(builder);
    reading_open(reading, file->data, file->len);
    builder_free(builder);
    return reading_query(reading, &(struct mt_query){0});
}

static void unknown_kinds_are_skipped(void)
{
    struct builder_process *process = builder_process(builder_new(), 10, "/bin/app");
    struct builder_writer *writer = &process->writers[0];
    builder_packet(process->builder, &(struct mt_packet_header){.kind = 99}, "news", 4);
    BUILDER_RECORD(process->description, 0xcf, "news", 1);
    BUILDER_RECORD(writer->pieces[MT_CHANNEL_DEFINITIONS], 0xbf, "news", 1);
    BUILDER_RECORD(builder_events(writer), 0x8f, "news", 1);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_HEAP, "a trailing field", 0);
    g_byte_array_append(builder_events(writer), (const uint8_t *)"\x7a\1\2", 3);
    builder_allocate(writer, UINT64_MAX, builder_stack(process, MT_NODE_ROOT, "main"), 100);
    struct reading reading;
    const struct mt_profile *profile = read_built(process, &reading);
    CU_ASSERT(profile->complete &&
              profile_sum(profile, MT_METRIC_RETAINED, MT_STACKS_RAW, "main").bytes == 100);
    reading_close(&reading);
}

static void bombs_are_stopped(void)
{
    struct builder_process *process = builder_process(builder_new(), 10, "/bin/app");
    struct builder_writer *writer = &process->writers[0];
    for (uint64_t piece = 0; piece < 40; piece++) {
        GByteArray *events = writer->pieces[MT_CHANNEL_EVENTS];
        BUILDER_RECORD(events, MT_RECORD_NEXT_ID, NULL, piece << 32);
        guint used = events->len;
        g_byte_array_set_size(events, piece == 1 ? used : MT_MAX_PACKET_BYTES);
        memset(events->data + used, MT_TAG_ALLOCATE, events->len - used);
        builder_seal(writer, MT_CHANNEL_EVENTS);
    }
    struct reading reading;
    const struct mt_profile *profile = read_built(process, &reading);
    CU_ASSERT(profile->damaged && profile_warns(profile, "out of all proportion"));
    reading_close(&reading);
}

static void deep_chains_cost_no_more_than_allowed(void)
{
    struct builder_process *process = builder_process(builder_new(), 10, "/bin/app");
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    uint32_t sites[] = {builder_named_site(process, "a"), builder_named_site(process, "b")}, node = 0;
    process->depth = MT_MAX_DEPTH;
    for (uint64_t id = 1; id <= MT_MAX_RECORDED_DEPTH; id++) {
        node = builder_node(process, node, sites[g_rand_boolean(random)]);
        builder_allocate(&process->writers[0], id, node, 1);
    }
    struct reading reading;
    const struct mt_profile *profile = read_built(process, &reading);
    CU_ASSERT(profile_sum(profile, MT_METRIC_RETAINED, MT_STACKS_RAW, NULL).bytes == MT_MAX_RECORDED_DEPTH);
    CU_ASSERT(profile_warns(profile, "too many and too deep") &&
              profile->node_count[MT_STACKS_RAW] < 8 << 20);
    reading_close(&reading);
}

/* The state of a running process after `count` allocations. Packets never move from one state to the next. */
static void write_running(int fd, uint64_t count)
{
    struct builder *builder = builder_new();
    struct builder_process *process = builder_process(builder, 10, "/bin/app");
    process->state = MT_STATE_RUNNING;
    builder_end_process(process);
    uint8_t chunk[256] = {0};
    uint64_t sequence = count / 10, bytes = 0;
    struct mt_packet_header packet = {.kind = MT_PACKET_CHUNK};
    guint chunk_offset = builder_packet(builder, &packet, chunk, sizeof chunk) + sizeof packet;
    uint8_t *records = chunk + sizeof(struct mt_chunk);
    for (uint64_t piece = 0; piece <= sequence; piece++) {
        uint8_t *at = mt_record_begin(records, MT_RECORD_NEXT_ID);
        at = mt_put_number(at, 10 * piece + 1);
        records[1] = (uint8_t)(at - records - 2);
        for (uint64_t i = 10 * piece; i < MIN(count, 10 * piece + 10); i++)
            at = mempcpy(at, (uint8_t[]){MT_TAG_ALLOCATE | 1, 8}, 2);
        bytes = (uint64_t)(at - records);
        if (piece < sequence)
            builder_packet(builder, &(struct mt_packet_header){.kind = MT_PACKET_SEALED, .sequence = piece},
                           records, bytes);
    }
    uint64_t words[] = {mt_guard(sequence), (uint64_t)mt_crc(MT_CRC_SEED, records, bytes) << 32 | bytes};
    memcpy(chunk, words, sizeof words);
    memcpy(builder->file->data + chunk_offset, chunk, sizeof chunk);
    GByteArray *file = builder_finish(builder);
    CU_ASSERT(pwrite(fd, file->data, file->len, 0) == file->len);
    builder_free(builder);
}

static void a_replay_resumes_after_a_refresh(void)
{
    struct reading reading;
    reading_open(&reading, "", 0);
    write_running(reading.fd, 0);
    CU_ASSERT(mt_liveness_lock_run(reading.fd) == 0 && mt_liveness_lock_process(reading.fd, 0) == 0);
    struct mt_trace *trace;
    CU_ASSERT_FATAL(mt_trace_open(reading.path, NULL, NULL, &trace, &reading.error) == 0);
    const struct mt_image *image = trace->images->pdata[0];
    struct mt_heaps heaps;
    mt_heaps_init(&heaps);
    g_autoptr(GArray) timeline = mt_timeline_new(0);
    struct mt_plan plan = {MT_INSTANT_NEVER,
                           MT_INSTANT_START,
                           MT_INSTANT_NEVER,
                           .heaps = &heaps,
                           .heap = mt_heaps_typed_name(&heaps, "malloc"),
                           .timeline = timeline};
    struct mt_replay replay;
    mt_replay_init(&replay, &plan, trace, image);
    for (uint64_t count = 0, step = 0; count < 300; count += step++) {
        write_running(reading.fd, count);
        mt_trace_refresh(trace);
        mt_replay_advance(&replay);
        CU_ASSERT(image->alive && !trace->damage && !replay.stop_reason && replay.allocations == count);
    }
    CU_ASSERT(fcntl(reading.fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) == 0);
    mt_trace_refresh(trace);
    CU_ASSERT(!image->alive && !trace->alive && !trace->damage);
    mt_replay_clear(&replay);
    mt_heaps_clear(&heaps);
    mt_trace_close(trace);
    reading_close(&reading);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(other_files_are_refused_by_cause),
    UNIT_TEST(no_damage_passes_for_complete),
    UNIT_TEST(a_missing_piece_invents_no_leak),
    UNIT_TEST(unknown_kinds_are_skipped),
    UNIT_TEST(bombs_are_stopped),
    UNIT_TEST(deep_chains_cost_no_more_than_allowed),
    UNIT_TEST(a_replay_resumes_after_a_refresh),
    CU_TEST_INFO_NULL,
};

#include "tracer/jit/code_files.h"

#include "common/clock.h"
#include "common/code_file_names.h"
#include "common/encoding.h"
#include "common/syscall.h"
#include "tracer/jit/hotspot.h"
#include "tracer/jit/node.h"
#include "tracer/os/private_stack.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/proc_maps.h"
#include "tracer/output/definitions.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    LOOK_INTERVAL_NS = 100000, /* a look takes about 1% of this */
    MOST_LOOKS = 4,
    FILE_CLOCK_LAG_NS = 20000000,
};

_Atomic enum mt_code_watch mt_code_files_watch;
bool mt_code_files_were_found;

static _Atomic bool is_met, is_recording;
static char map_path[MT_CODE_FILE_NAME_BYTES]; /* empty if no map is to be used */
static _Atomic uint64_t map_bytes;             /* as last recorded */
static uint32_t map_tail_crc;                  /* of those bytes, or 0; under `is_recording` */
static _Atomic uint64_t unchanged_ns;          /* it was no longer than that at this time */

MT_KEPT_AFTER_FORK(mt_code_files_were_found);

static void reset_after_fork(void)
{
    mt_code_files_watch = MT_CODE_NOT_MET;
    is_met = is_recording = false;
    map_path[0] = '\0';
    map_bytes = unchanged_ns = 0;
    map_tail_crc = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);

static void note_found(void)
{
    mt_code_files_were_found = true;
    mt_code_files_watch = MT_CODE_HAS_FILES;
    mt_tracer_announce_change();
}

/* An earlier process with this pid may have left its file. */
static bool is_recent(const struct stat *file)
{
    uint64_t written_ns = (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
    uint64_t age_ns = mt_tracer_now_ns() - mt_tracer.start_ns;
    return written_ns + age_ns + FILE_CLOCK_LAG_NS >= mt_clock_ns(CLOCK_REALTIME);
}

/* 0 if there is no such file. */
static uint64_t size_of(const char *path)
{
    struct stat file = {0};
    return MT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISREG(file.st_mode) && is_recent(&file)
               ? (uint64_t)file.st_size
               : 0;
}

static bool copy_if_dump(const struct mt_proc_mapping *map, void *path)
{
    char name[MT_CODE_FILE_NAME_BYTES];
    const char *slash = strrchr(map->path, '/');
    if (!slash || strcmp(slash, mt_jitdump_name(name, mt_tracer.pid)) != 0)
        return true;
    struct mt_line line = mt_line_over(path, PATH_MAX);
    mt_line_add(&line, map->path);
    return false;
}

/* A runtime maps its jitdump file, so that profilers can find it. Most put it in one of two folders. */
static void find_dump(char path[PATH_MAX])
{
    char folder[PATH_MAX] = "", name[MT_CODE_FILE_NAME_BYTES];
    MT_SYSCALL(SYS_getcwd, folder, sizeof folder);
    const char *const folders[] = {folder, "/tmp"};
    mt_proc_maps_visit(copy_if_dump, path);
    for (size_t i = 0; i < MT_COUNT(folders) && !path[0]; i++) {
        struct mt_line line = mt_line_over(path, PATH_MAX);
        mt_line_add(&line, folders[i]);
        mt_line_add(&line, mt_jitdump_name(name, mt_tracer.pid));
        if (MT_SYSCALL(SYS_faccessat, AT_FDCWD, path, F_OK) < 0)
            path[0] = '\0';
    }
}

void mt_code_files_meet(struct mt_stream *definitions, bool is_generated)
{
    /* Until it has compiled something, node runs only the generated code that is built into it. */
    if (is_met || !(is_generated || mt_node_is_present) || atomic_exchange(&is_met, true))
        return;
    enum mt_runtime runtime = mt_node_is_present ? MT_RUNTIME_NODE : mt_hotspot_runtime();
    char dump[PATH_MAX] = "";
    find_dump(dump);
    uint8_t *record = mt_stream_reserve(definitions, 6 * MT_MAX_VARINT_BYTES + strlen(dump));
    if (!record) {
        is_met = false;
        return;
    }
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_GENERATED_CODE), runtime);
    at = mt_put_number(mt_put_number(at, (uint64_t)MT_SYSCALL(SYS_geteuid)), mt_proc_pid_namespace());
    at = mt_put_number(at, mt_tracer.config.jit);
    mt_stream_commit(definitions, mt_record_end(record, mt_put_text(at, dump, PATH_MAX)));
    if (mt_runtime_has_usable_map(runtime))
        mt_perf_map_path(map_path, mt_tracer.pid);
    mt_code_files_watch = MT_CODE_NO_FILES;
    if (dump[0])
        note_found();
}

static uint32_t tail_crc(long fd, uint64_t bytes)
{
    char tail[MT_MAP_TAIL_BYTES] = "";
    uint64_t wanted = MT_MIN(bytes, sizeof tail);
    long got = fd < 0 ? 0 : MT_SYSCALL(SYS_pread64, fd, tail, wanted, bytes - wanted);
    return mt_crc(MT_CRC_SEED, tail, (size_t)MT_MAX(got, 0));
}

/* The checksum of the map's end tells it from any other file that later has its name. A map that was emptied
 * need not look smaller, since its first writer goes on at the old offset; but its old end is gone. */
static void record_size(void *definitions)
{
    if (atomic_exchange(&is_recording, true))
        return;
    uint64_t before_ns = unchanged_ns, bytes = size_of(map_path);
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, map_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    uint32_t crc = tail_crc(fd, bytes);
    bool was_emptied = fd >= 0 && map_tail_crc && tail_crc(fd, map_bytes) != map_tail_crc;
    if (fd >= 0)
        MT_SYSCALL(SYS_close, fd);
    const uint64_t fields[] = {bytes, before_ns, mt_tracer_now_ns(), crc, was_emptied};
    if (bytes && bytes != map_bytes &&
        mt_define_numbers(definitions, MT_RECORD_MAP_SIZE, fields, MT_COUNT(fields))) {
        map_bytes = bytes;
        map_tail_crc = fd >= 0 ? crc : 0;
        if (mt_code_files_watch != MT_CODE_HAS_FILES)
            note_found();
    }
    is_recording = false;
}

uint64_t mt_code_files_look(struct mt_stream *definitions, bool must_look)
{
    uint64_t now_ns = mt_tracer_now_ns();
    if (!map_path[0] || (!must_look && now_ns < unchanged_ns + LOOK_INTERVAL_NS))
        return now_ns;
    for (int looks = 0; looks < MOST_LOOKS; looks++) {
        uint64_t known = map_bytes, bytes = size_of(map_path);
        /* Of a map that has been deleted, nothing more is known. */
        if (bytes == known)
            unchanged_ns = now_ns;
        if (bytes == known || !bytes)
            break;
        mt_private_stack_run(record_size, definitions);
        now_ns = mt_tracer_now_ns();
    }
    return now_ns;
}

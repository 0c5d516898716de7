#include "common/run_file.h"

#include "common/clock.h"
#include "common/liveness.h"
#include "common/page_size.h"
#include "common/run_path.h"
#include "common/syscall.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum { MOST_DIVERSIONS = 100, MOST_SLACK_BYTES = 256 << 10 };

uint64_t mt_run_now_ns(const struct mt_file_header *header)
{
    uint64_t now = mt_clock_ns(CLOCK_MONOTONIC);
    return now > header->start_clock_ns ? now - header->start_clock_ns : 0;
}

/* Stays clear of descriptors 0 to 2: if the program closed one, its output must not land in the trace. */
static int open_file(const char *path, int flags)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, path,
                         flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
    if (fd < 0 || fd > STDERR_FILENO)
        return (int)fd;
    long moved = MT_SYSCALL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    MT_SYSCALL(SYS_close, fd);
    return (int)moved;
}

static bool read_header(int fd, struct mt_file_header *header)
{
    return MT_SYSCALL(SYS_pread64, fd, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->magic, MT_FILE_MAGIC, sizeof header->magic) == 0;
}

static int old_name(const char *path, char old[PATH_MAX])
{
    struct mt_line line = mt_line_over(old, PATH_MAX);
    mt_line_add(&line, path);
    mt_line_add(&line, ".old");
    return line.cut ? -ENAMETOOLONG : 0;
}

static bool is_running(int fd)
{
    struct mt_file_header header = {0};
    if (!read_header(fd, &header))
        return false;
    uint64_t pid = header.exec_pid;
    return mt_liveness_of_run(fd, &header) ||
           (pid > 0 && pid <= INT_MAX && MT_SYSCALL(SYS_kill, pid, 0) != -ESRCH);
}

/* Moves a finished trace out of the way. Returns -EBUSY for what must stay where it is. */
static int retire(const char *path)
{
    struct stat named = {0}, opened = {0};
    if (MT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (!S_ISREG(named.st_mode))
        return S_ISLNK(named.st_mode) ? -EBUSY : -ENODEV;
    int fd = open_file(path, 0);
    if (fd < 0)
        return fd == -ENOENT ? 0 : -EBUSY;
    char old[PATH_MAX];
    /* With the lock held, the name can no longer pass to another run's file. */
    bool finished = mt_liveness_exclude_run(fd) && !is_running(fd) &&
                    MT_SYSCALL(SYS_fstat, fd, &opened) == 0 &&
                    MT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
                    named.st_ino == opened.st_ino;
    bool moved =
        finished && old_name(path, old) == 0 && MT_SYSCALL(SYS_renameat, AT_FDCWD, path, AT_FDCWD, old) == 0;
    MT_SYSCALL(SYS_close, fd);
    return moved ? 0 : -EBUSY;
}

static int rename_unless_taken(const char *from, const char *to)
{
    enum { NO_REPLACE = 1 };
    long rc = MT_SYSCALL(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, NO_REPLACE);
    if (rc == -EINVAL || rc == -ENOSYS) { /* NFS */
        rc = MT_SYSCALL(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
        if (rc == 0)
            MT_SYSCALL(SYS_unlinkat, AT_FDCWD, from, 0);
    }
    return rc == -EEXIST ? -EBUSY : (int)rc;
}

static int take_name(const char *temporary, const char *wanted, pid_t pid, char path[PATH_MAX],
                     bool *diverted)
{
    memcpy(path, wanted, strlen(wanted) + 1);
    int rc = retire(path);
    if (rc == 0)
        rc = rename_unless_taken(temporary, path);
    *diverted = rc == -EBUSY;
    for (unsigned attempt = 1; rc == -EBUSY && attempt <= MOST_DIVERSIONS; attempt++) {
        struct mt_line line = mt_line_over(path, PATH_MAX);
        mt_run_path_divert(wanted, pid, attempt, &line);
        rc = line.cut ? -ENAMETOOLONG : rename_unless_taken(temporary, path);
    }
    return rc;
}

/* Writing past RLIMIT_FSIZE would raise SIGXFSZ. */
static bool exceeds_size_limit(uint64_t bytes)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    return bytes > limit.rlim_cur;
}

static int write_header(int fd, uint64_t run_id, uint64_t unix_ns, pid_t pid)
{
    union {
        char bytes[MT_HEADER_BYTES];
        struct mt_file_header header;
    } page = {{0}};
    struct mt_file_header *header = &page.header;
    memcpy(header->magic, MT_FILE_MAGIC, sizeof header->magic);
    header->major = MT_FORMAT_MAJOR;
    header->minor = MT_FORMAT_MINOR;
    header->run_id = run_id;
    header->start_unix_ns = unix_ns;
    header->start_clock_ns = mt_clock_ns(CLOCK_MONOTONIC);
    header->crc = mt_crc(MT_CRC_SEED, header, offsetof(struct mt_file_header, end));
    header->end = mt_guard(mt_page_round_up(MT_HEADER_BYTES));
    header->next_process = header->process_count = header->note_count = mt_guard(0);
    header->untraced_processes = header->fault = mt_guard(0);
    header->file_bytes = MT_HEADER_BYTES;
    header->command_pid = (uint64_t)pid;
    MT_SYSCALL(SYS_getcwd, page.bytes + MT_HEADER_FOLDER_OFFSET, MT_HEADER_BYTES - MT_HEADER_FOLDER_OFFSET);
    if (exceeds_size_limit(sizeof page))
        return -EFBIG;
    long written = MT_SYSCALL(SYS_pwrite64, fd, &page, sizeof page, 0);
    return written < 0 ? (int)written : written == sizeof page ? 0 : -ENOSPC;
}

/* The file gets its header and its lock under a temporary name, so no other run ever finds it without them.
 */
int mt_run_file_create(const char *out, const char *program, pid_t pid, struct mt_run_address *address,
                       bool *diverted, int *fd)
{
    char wanted[PATH_MAX], temporary[PATH_MAX];
    uint64_t unix_ns = mt_clock_ns(CLOCK_REALTIME);
    struct mt_line line = mt_line_over(wanted, sizeof wanted);
    int rc = mt_run_path_expand(out, program, pid, unix_ns / 1000000000, &line);
    if (rc < 0)
        return rc;
    address->run_id = unix_ns ^ (uint64_t)pid << 42;
    address->out_crc = mt_crc(MT_CRC_SEED, out, strlen(out));

    line = mt_line_over(temporary, sizeof temporary);
    mt_line_add_span(&line, wanted, (size_t)(strrchr(wanted, '/') - wanted));
    mt_line_add(&line, "/.memtrace-");
    mt_line_add_number(&line, address->run_id, 16, 16);
    *fd = line.cut ? -ENAMETOOLONG : open_file(temporary, O_CREAT | O_EXCL);
    if (*fd < 0)
        return *fd;
    MT_SYSCALL(SYS_fchmod, *fd, 0600); /* whatever the umask: the file must be opened again */
    mt_liveness_lock_run(*fd);
    rc = write_header(*fd, address->run_id, unix_ns, pid);
    if (rc == 0)
        rc = take_name(temporary, wanted, pid, address->path, diverted);
    if (rc < 0) {
        MT_SYSCALL(SYS_unlinkat, AT_FDCWD, temporary, 0);
        MT_SYSCALL(SYS_close, *fd);
    }
    return rc;
}

static int open_run(const char *path, uint64_t run_id)
{
    struct mt_file_header header = {0};
    int fd = open_file(path, 0);
    if (fd < 0 || (read_header(fd, &header) && header.run_id == run_id))
        return fd;
    MT_SYSCALL(SYS_close, fd);
    return -ESTALE;
}

int mt_run_file_open(const struct mt_run_address *address, int *fd)
{
    char old[PATH_MAX];
    *fd = open_run(address->path, address->run_id);
    /* A run looks finished while its only process is being spawned, and another may have retired it. */
    if (*fd == -ESTALE && old_name(address->path, old) == 0) {
        int retired = open_run(old, address->run_id);
        *fd = retired < 0 ? *fd : retired;
    }
    return *fd < 0 ? *fd : 0;
}

/* For file systems without fallocate. Appending cannot overwrite what another writer has put there. */
static long append_zeros(int fd, uint64_t bytes)
{
    static char zeros[64 << 10];
    struct iovec piece = {zeros, sizeof zeros};
    struct stat status = {0};
    long rc = MT_SYSCALL(SYS_fstat, fd, &status);
    while (rc >= 0 && (uint64_t)status.st_size < bytes) {
        if (exceeds_size_limit((uint64_t)status.st_size + sizeof zeros))
            return -EFBIG;
        rc = MT_SYSCALL(SYS_pwritev2, fd, &piece, 1, 0, 0, RWF_APPEND);
        if (rc >= 0)
            rc = MT_SYSCALL(SYS_fstat, fd, &status);
    }
    return rc;
}

int mt_run_file_extend(int fd, struct mt_file_header *header, uint64_t from, uint64_t bytes)
{
    if (exceeds_size_limit(bytes))
        return -EFBIG;
    long rc;
    do
        rc = MT_SYSCALL(SYS_fallocate, fd, 0, from, bytes - from);
    while (rc == -EINTR);
    if (rc == -EOPNOTSUPP)
        rc = append_zeros(fd, bytes);
    if (rc < 0)
        return (int)rc;
    uint64_t known = atomic_load(&header->file_bytes);
    while (known < bytes && !atomic_compare_exchange_weak(&header->file_bytes, &known, bytes)) {
    }
    return 0;
}

uint64_t mt_run_file_slack(uint64_t claimed_bytes)
{
    uint64_t eighth = claimed_bytes / 8;
    return eighth < MOST_SLACK_BYTES ? mt_page_round_down(eighth) : MOST_SLACK_BYTES;
}

/* The file grows before `end` does, so a writer killed in between leaves nothing that looks like a cut. */
int mt_run_file_claim(int fd, struct mt_file_header *header, uint64_t bytes, uint64_t *offset)
{
    uint64_t seen = atomic_load(&header->end);
    do {
        *offset = seen & MT_GUARDED_MAX;
        int rc = mt_run_file_extend(fd, header, *offset, *offset + bytes + mt_run_file_slack(*offset));
        if (rc < 0)
            rc = mt_run_file_extend(fd, header, *offset, *offset + bytes);
        if (rc < 0)
            return rc;
    } while (!atomic_compare_exchange_strong(&header->end, &seen, mt_guard(*offset + bytes)));
    return 0;
}

void mt_packet_publish(struct mt_packet_header *packet, uint64_t run_id, uint64_t offset)
{
    packet->crc = mt_packet_crc(packet, run_id, offset);
    /* Publishes the header and the payload to a reader that finds the magic. */
    atomic_store_explicit(&packet->magic, MT_PACKET_MAGIC, memory_order_release);
}

static int write_at(int fd, const void *data, size_t bytes, uint64_t offset)
{
    long written = MT_SYSCALL(SYS_pwrite64, fd, data, bytes, offset);
    return written < 0 ? (int)written : (size_t)written == bytes ? 0 : -EIO;
}

int mt_run_file_append_note(int fd, struct mt_file_header *header, enum mt_codec codec, const void *payload,
                            uint32_t stored_bytes, uint32_t raw_bytes)
{
    struct mt_packet_header packet = {.kind = MT_PACKET_NOTE,
                                      .codec = (uint8_t)codec,
                                      .stored_bytes = stored_bytes,
                                      .raw_bytes = raw_bytes,
                                      .payload_crc = mt_crc(MT_CRC_SEED, payload, stored_bytes)};
    uint64_t offset, bytes = mt_page_round_up(mt_packet_span(stored_bytes));
    int rc = mt_run_file_claim(fd, header, bytes, &offset);
    if (rc < 0)
        return rc;
    mt_packet_publish(&packet, header->run_id, offset);
    rc = write_at(fd, payload, stored_bytes, offset + sizeof packet);
    if (rc == 0)
        rc = write_at(fd, &packet, sizeof packet, offset);
    if (rc == 0)
        mt_guarded_add(&header->note_count, 1);
    return rc;
}

uint64_t mt_run_time_mark(struct mt_file_header *header)
{
    _Atomic uint64_t *slot = &mt_run_mark_times(header)[header->marks_begun++ % MT_RECENT_MARKS];
    uint64_t now_ns = mt_run_now_ns(header);
    *slot = now_ns;
    header->marks_done++;
    return now_ns;
}

void mt_run_address_format(const struct mt_run_address *address, char value[MT_RUN_VALUE_BYTES])
{
    struct mt_line line = mt_line_over(value, MT_RUN_VALUE_BYTES);
    mt_line_add_number(&line, address->run_id, 16, 16);
    mt_line_add(&line, ":");
    mt_line_add_number(&line, address->out_crc, 16, 8);
    mt_line_add(&line, ":");
    mt_line_add(&line, address->path);
}

int mt_run_address_parse(const char *value, struct mt_run_address *address)
{
    address->run_id = mt_scan_number(&value, 16);
    if (*value++ != ':')
        return -EINVAL;
    address->out_crc = (uint32_t)mt_scan_number(&value, 16);
    if (*value++ != ':' || *value != '/')
        return -EINVAL;
    struct mt_line line = mt_line_over(address->path, sizeof address->path);
    mt_line_add(&line, value);
    return line.cut ? -ENAMETOOLONG : 0;
}

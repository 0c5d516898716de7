#include "tracer/output/file_copies.h"

#include "common/copy_name.h"
#include "common/process_rules.h"
#include "common/syscall.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum { LEAST_FREE_PER_BYTE = 4, LEAST_FREE_BYTES = 32 << 20 };

/* For a process. A service that compiles code may load new files for as long as it runs. */
enum { MOST_NAMELESS_BYTES = 256 << 20 };

/* Threads that meet the program at once write the same bytes. */
static char program[PATH_MAX], program_copy[PATH_MAX];

static _Atomic uint64_t nameless_bytes;

MT_KEPT_AFTER_FORK(program, program_copy, nameless_bytes);

/* The disk is the suite's and the trace's first, and passing RLIMIT_FSIZE would raise a signal. */
static bool has_room(uint64_t bytes)
{
    struct statfs disk = {0};
    struct rlimit limit = {0};
    return MT_SYSCALL(SYS_statfs, mt_tracer.config.copies, &disk) == 0 &&
           disk.f_bavail * (uint64_t)disk.f_bsize >= LEAST_FREE_PER_BYTE * bytes + LEAST_FREE_BYTES &&
           MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 && limit.rlim_cur > bytes;
}

/* Returns the bytes that it tried to copy. */
static uint64_t copy(const char *from, const char *to, uint64_t most_bytes)
{
    struct stat status = {0};
    if (MT_SYSCALL(SYS_faccessat, AT_FDCWD, to, F_OK) == 0 ||
        MT_SYSCALL(SYS_newfstatat, AT_FDCWD, from, &status, 0) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > most_bytes || !has_room((uint64_t)status.st_size))
        return 0;
    long in = MT_SYSCALL(SYS_openat, AT_FDCWD, from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    long out =
        in < 0 ? in : MT_SYSCALL(SYS_openat, AT_FDCWD, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (out >= 0) {
        off_t done = 0;
        while (done < status.st_size && MT_SYSCALL(SYS_sendfile, out, in, &done, status.st_size - done) > 0) {
        }
        /* Without a build-id, the time tells which file it is. */
        const struct timespec times[] = {status.st_atim, status.st_mtim};
        MT_SYSCALL(SYS_utimensat, out, NULL, times, 0);
        MT_SYSCALL(SYS_close, out);
        if (done < status.st_size)
            MT_SYSCALL(SYS_unlinkat, AT_FDCWD, to, 0);
    }
    if (in >= 0)
        MT_SYSCALL(SYS_close, in);
    return (uint64_t)status.st_size;
}

static bool name_copy(const struct mt_module_facts *module, char path[PATH_MAX])
{
    char build_id[MT_COPY_NAME_ID_DIGITS + 1];
    struct mt_line hex = mt_line_over(build_id, sizeof build_id), line = mt_line_over(path, PATH_MAX);
    for (size_t i = 0; i < module->build_id_bytes; i++)
        mt_line_add_number(&hex, ((const uint8_t *)module->build_id)[i], 16, 2);
    mt_line_add(&line, mt_tracer.config.copies);
    mt_copy_name_add(&line, module->path, build_id, module->file_bytes, module->mtime_ns);
    return !line.cut;
}

void mt_file_copies_meet(const struct mt_module_facts *module)
{
    char path[PATH_MAX];
    if (!mt_tracer.config.judge || !mt_tracer.config.copies[0] || (module->flags & MT_MODULE_TRACER) ||
        module->path[0] != '/' || mt_process_rules_is_installed(module->path) || !name_copy(module, path))
        return;
    if (!(module->flags & MT_MODULE_MAIN)) {
        copy(module->path, path, UINT64_MAX);
        return;
    }
    memcpy(program, module->path, strlen(module->path) + 1);
    memcpy(program_copy, path, strlen(path) + 1);
    if (mt_tracer.config.copy_programs)
        mt_file_copies_keep_program();
}

void mt_file_copies_keep_nameless(const struct mt_module_facts *module, const char *link)
{
    char path[PATH_MAX];
    uint64_t used = nameless_bytes;
    if (mt_tracer.config.copies[0] && used < MOST_NAMELESS_BYTES && name_copy(module, path))
        nameless_bytes += copy(link, path, MOST_NAMELESS_BYTES - used);
}

void mt_file_copies_keep_program(void)
{
    if (!program_copy[0])
        return;
    /* The link still opens a deleted program, but leads to the loader if that was run by name. */
    char running[PATH_MAX] = "";
    MT_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", running, sizeof running - 1);
    copy(strncmp(running, program, strlen(program)) == 0 ? "/proc/self/exe" : program, program_copy,
         UINT64_MAX);
}

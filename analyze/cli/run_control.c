#include "cli/run_control.h"

#include "common/run_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_header(int fd, const char *path, struct mt_error *err)
{
    struct stat status;
    struct mt_file_header header;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < MT_PAGE_BYTES ||
        pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.magic, MT_FILE_MAGIC, sizeof header.magic) != 0)
        return mt_fail(err, -EINVAL, "%s is not a memtrace trace", path);
    if (header.major != MT_FORMAT_MAJOR)
        return mt_fail(err, -EINVAL, "%s has format version %u; this memtrace knows version %u", path,
                       header.major, MT_FORMAT_MAJOR);
    return 0;
}

int mt_control_adopt(int fd, const char *path, struct mt_control *control, struct mt_error *err)
{
    *control = (struct mt_control){.fd = fd};
    int rc = check_header(fd, path, err);
    if (rc == 0) {
        void *mapping = mmap(NULL, MT_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (mapping == MAP_FAILED)
            rc = mt_fail_errno(err, -errno, "cannot map %s", path);
        else
            control->header = mapping;
    }
    if (rc < 0)
        close(fd);
    return rc;
}

int mt_control_open(const char *path, struct mt_control *control, struct mt_error *err)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return mt_fail_errno(err, -errno, "cannot open %s", path);
    int rc = mt_control_adopt(fd, path, control, err);
    if (rc < 0 || mt_control_is_running(control))
        return rc;
    mt_control_close(control);
    return mt_fail(err, -ESRCH, "the run in %s has ended", path);
}

void mt_control_close(struct mt_control *control)
{
    if (!control->header)
        return;
    munmap(control->header, MT_PAGE_BYTES);
    close(control->fd);
    control->header = NULL;
}

bool mt_control_is_running(const struct mt_control *control)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    if (fcntl(control->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK)
        return true;
    uint64_t pid = atomic_load(&control->header->exec_pid);
    return pid > 0 && pid <= INT_MAX && (kill((pid_t)pid, 0) == 0 || errno != ESRCH);
}

int mt_control_note(const struct mt_control *control, const uint8_t *start, const uint8_t *end)
{
    uint32_t bytes = (uint32_t)(end - start);
    return mt_run_file_append_note(control->fd, control->header, MT_CODEC_NONE, start, bytes, bytes);
}

void mt_control_announce(const struct mt_control *control)
{
    /* Publishes the command or the note. Pairs with the tracer's load of `changes` at each event. */
    atomic_fetch_add(&control->header->changes, 1);
}

#include "report/output/output_file.h"

#include "common/format.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *_Atomic unfinished;

static bool is_trace(const char *path)
{
    char magic[sizeof MT_FILE_MAGIC - 1];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found =
        read(fd, magic, sizeof magic) == sizeof magic && memcmp(magic, MT_FILE_MAGIC, sizeof magic) == 0;
    close(fd);
    return found;
}

static bool is_standard_stream(const struct stat *file)
{
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == file->st_dev && stream.st_ino == file->st_ino)
            return true;
    return false;
}

/* Returns a descriptor, or -1 with errno set. */
static int open_temporary(struct mt_output_file *output, const struct stat *old)
{
    if (old) {
        char *target = realpath(output->path, NULL); /* so that a symbolic link stays one */
        if (!target || access(target, W_OK) != 0) {
            free(target);
            return -1;
        }
        g_free(output->path);
        output->path = g_strdup(target);
        free(target);
    }
    g_autofree char *folder = g_path_get_dirname(output->path);
    output->temporary = g_build_filename(folder, ".memtrace-XXXXXX", NULL);
    int fd = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0 && old)
        fchmod(fd, old->st_mode & 0777);
    return fd;
}

int mt_output_file_open(const char *path, struct mt_output_file *output, struct mt_error *err)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && S_ISREG(old.st_mode) && is_trace(path))
        return mt_fail(err, -EEXIST, "will not write over %s: it is a trace", path);
    *output = (struct mt_output_file){.path = g_strdup(path)};
    int fd = exists && (!S_ISREG(old.st_mode) || is_standard_stream(&old))
                 ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
                 : open_temporary(output, exists ? &old : NULL);
    if (fd < 0 || !(output->stream = fdopen(fd, "w"))) {
        int code = -errno;
        g_free(output->path);
        g_free(output->temporary);
        return mt_fail_errno(err, code, "cannot write %s", path);
    }
    unfinished = output->temporary;
    return 0;
}

int mt_output_file_close(struct mt_output_file *output, int result, struct mt_error *err)
{
    int code = ferror(output->stream) ? (errno ? errno : EIO) : 0;
    if (fclose(output->stream) != 0)
        code = errno;
    if (!code && result == 0 && output->temporary && rename(output->temporary, output->path) != 0)
        code = errno;
    if (code && result == 0)
        result = mt_fail_errno(err, -code, "cannot write %s", output->path);
    if (result < 0)
        mt_output_file_abandon();
    unfinished = NULL;
    g_free(output->path);
    g_free(output->temporary);
    return result;
}

void mt_output_file_abandon(void)
{
    const char *path = unfinished;
    if (path)
        unlink(path);
}

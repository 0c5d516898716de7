#include "jit/code_file.h"

#include "trace/running.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file's time lags by up to a tick. Buffers are flushed after the tracer has recorded the exit. */
#define FILE_CLOCK_LAG_NS UINT64_C(20000000)
#define EXIT_NS UINT64_C(2000000000)

static bool is_in_lifetime(const struct mt_trace *trace, const struct mt_image *image, struct timespec time)
{
    uint64_t unix_ns = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    uint64_t start_ns = trace->file.header.start_unix_ns;
    return unix_ns + FILE_CLOCK_LAG_NS >= start_ns + image->start_ns &&
           (image->alive || unix_ns <= start_ns + image->end_ns + EXIT_NS);
}

bool mt_code_file_open(struct mt_code_file *file, const struct mt_trace *trace, const struct mt_image *image,
                       const char *path)
{
    const struct mt_generated_code *code = image->definitions.generated;
    struct stat status;
    /* Opening a device can have effects of its own. */
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_own =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (status.st_uid == code->uid || !status.st_uid);
    *file = (struct mt_code_file){trace, image, is_own ? fdopen(fd, "r") : NULL, (uint64_t)status.st_size,
                                  mt_running_shares_pids(code->pid_namespace) &&
                                      is_in_lifetime(trace, image, status.st_mtim)};
    if (!file->stream)
        close(fd);
    return file->stream;
}

#include "tracer/output/judged_ancestor.h"

#include "common/process_rules.h"
#include "common/syscall.h"
#include "tracer/os/proc_files.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_GENERATIONS = 64, MOST_WORDS = 128, COMMAND_BYTES = 4096, STATUS_BYTES = 512 };

static bool runs_same_file(int pid)
{
    char path[MT_PROC_PATH_BYTES];
    struct stat own = {0}, other = {0};
    return MT_SYSCALL(SYS_newfstatat, AT_FDCWD, "/proc/self/exe", &own, 0) == 0 &&
           MT_SYSCALL(SYS_newfstatat, AT_FDCWD, mt_proc_path(path, "/proc/", pid, "/exe"), &other, 0) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

static bool is_judged(int pid, const char *executable)
{
    char path[MT_PROC_PATH_BYTES], text[COMMAND_BYTES + 1] = "", *words[MOST_WORDS + 1] = {0};
    mt_proc_read(mt_proc_path(path, "/proc/", pid, "/cmdline"), text, COMMAND_BYTES);
    char *word = text;
    for (size_t i = 0; i < MOST_WORDS && *word; i++, word += strlen(word) + 1)
        words[i] = word;
    struct mt_candidate ancestor = {.executable = executable,
                                    .started_as = text,
                                    .is_command = mt_tracer.header->command_pid == (uint64_t)pid,
                                    .arguments = words};
    return mt_process_rules_wants(&mt_tracer.config, &ancestor);
}

static int parent_of(int pid)
{
    char path[MT_PROC_PATH_BYTES], text[STATUS_BYTES];
    mt_proc_read(mt_proc_path(path, "/proc/", pid, "/status"), text, sizeof text);
    return (int)mt_proc_field(text, "\nPPid:", 10);
}

/* The search must end at the run's first process: a test that started `check` itself does not count. */
bool mt_judged_ancestor_exists(const char *executable)
{
    int first = (int)(mt_tracer.header->command_pid & ~MT_COMMAND_WAS_TOOL), pid = mt_tracer.pid;
    bool found = false;
    for (unsigned i = 0; i < MOST_GENERATIONS && pid > 0 && pid != first; i++) {
        pid = parent_of(pid);
        found = found || (runs_same_file(pid) && is_judged(pid, executable));
    }
    return found && pid == first;
}

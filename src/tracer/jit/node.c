#include "tracer/jit/node.h"

#include "common/code_file_names.h"
#include "common/syscall.h"
#include "tracer/libc/exports.h"
#include "tracer/os/environment.h"
#include "tracer/os/private_stack.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <sys/stat.h>

#define NODE_START "_ZN4node5StartEiPPc"
#define V8_GET_VERSION "_ZN2v82V810GetVersionEv"
#define V8_SET_FLAGS "_ZN2v82V818SetFlagsFromStringEPKc"

enum { FIRST_V8 = 9, V8_OF_NODE_20 = 11 };

bool mt_node_is_present;

MT_KEPT_AFTER_FORK(mt_node_is_present);

/* V8 takes an underscore for a dash. */
static bool starts_with(const char *word, const char *flag)
{
    for (; *flag; word++, flag++)
        if ((*word == '_' ? '-' : *word) != *flag)
            return false;
    return true;
}

/* Whether the user gave node a flag that starts so. The script's arguments follow the first word that is
 * neither a flag nor could be the value of one. */
static bool is_given(const char *flag)
{
    const char *options = mt_environment_get("NODE_OPTIONS");
    for (const char *at = options; at && *at; at++)
        if (starts_with(at, flag))
            return true;
    char **words = mt_loader_arguments();
    for (char **word = words + (*words != NULL); *word; word++) {
        if (starts_with(*word, flag))
            return true;
        if (**word != '-' && (word[-1][0] != '-' || strchr(word[-1], '=')))
            break;
    }
    return false;
}

/* Giving each interpreted function a frame of its own takes code of its own. V8 aborts if it is to generate
 * none, and its old CPU profiler can deadlock when a sample interrupts that work. A snapshot
 * loads only under the flags that it was built with. */
static bool forbids_function_frames(uint64_t major)
{
    return is_given("--jitless") || is_given("--lite-mode") || is_given("--snapshot-blob") ||
           is_given("--build-snapshot") ||
           (major < V8_OF_NODE_20 && (is_given("--prof") || is_given("--cpu-prof")));
}

/* The launcher removes each map that has a link in its folder. The link's text is the map's inode. */
static void have_removed(const char *map, uint64_t inode)
{
    char link[PATH_MAX], text[MT_CODE_FILE_NAME_BYTES];
    struct mt_line line = mt_line_over(text, sizeof text);
    mt_line_add_number(&line, inode, 10, 1);
    line = mt_line_over(link, sizeof link);
    mt_line_add(&line, mt_tracer.config.copies);
    mt_line_add(&line, strrchr(map, '/'));
    MT_SYSCALL(SYS_unlinkat, AT_FDCWD, link, 0);
    MT_SYSCALL(SYS_symlinkat, text, AT_FDCWD, link);
}

/* V8 aborts if it cannot write its map, and would follow a symlink that is in its place. */
static void make_map(void *is_made)
{
    char path[MT_CODE_FILE_NAME_BYTES];
    MT_SYSCALL(SYS_unlinkat, AT_FDCWD, mt_perf_map_path(path, mt_tracer.pid), 0);
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    struct stat file = {0};
    MT_SYSCALL(SYS_fstat, fd, &file);
    MT_SYSCALL(SYS_close, fd);
    if (mt_tracer.config.copies[0])
        have_removed(path, file.st_ino);
    *(bool *)is_made = true;
}

void mt_node_start(void)
{
    const char *(*get_version)(void) = mt_exports_find_first(V8_GET_VERSION).address;
    mt_node_is_present = get_version && mt_exports_find_first(NODE_START).address;
    if (!mt_node_is_present || !mt_tracer.config.jit)
        return;
    void (*set_flags)(const char *) = mt_exports_find_first(V8_SET_FLAGS).address;
    const char *version = get_version();
    uint64_t major = mt_scan_number(&version, 10);
    if (!set_flags || major < FIRST_V8 || forbids_function_frames(major))
        return;
    bool has_map = is_given("--perf-basic-prof");
    if (!has_map)
        mt_private_stack_run(make_map, &has_map);
    if (!has_map)
        return;
    /* A map tells neither which function was inlined at an address, nor of V8's copy of its builtins. */
    set_flags(
        "--perf-basic-prof --interpreted-frames-native-stack --no-turbo-inlining --no-short-builtin-calls");
    if (major >= V8_OF_NODE_20)
        set_flags("--no-maglev-inlining");
    /* Any kind of profiling also starts a log in the working directory. This makes it a file without a name:
     * with /dev/null, V8 would write to stdout. */
    if (!is_given("--prof") && !is_given("--log") && !is_given("--ll-prof") && !is_given("--perf-"))
        set_flags("--logfile=+ --no-logfile-per-isolate");
}

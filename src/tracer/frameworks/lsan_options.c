#include "tracer/frameworks/lsan_options.h"

#include "common/encoding.h"
#include "common/line.h"
#include "common/syscall.h"
#include "tracer/events/writer.h"
#include "tracer/frameworks/program_symbols.h"
#include "tracer/os/environment.h"
#include "tracer/os/message.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/fault.h"
#include "tracer/output/join.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { TEXT_BYTES_PER_RECORD = 1024, MOST_FILE_BYTES = 16 << 20, DEFAULT_EXIT_CODE = 23 };
enum { IS_TURNED_OFF, DEFAULT_OPTIONS, DEFAULT_SUPPRESSIONS, FUNCTIONS };

/* The last value of an option counts. */
struct last_values {
    struct mt_span suppressions, exitcode;
};

static void *functions[FUNCTIONS];
static char from_environment[2 * PATH_MAX];
static bool is_too_long, detects_leaks = true, checks_at_exit = true;

MT_KEPT_AFTER_FORK(functions, from_environment, is_too_long, detects_leaks, checks_at_exit, read_by);

void mt_lsan_options_start(void)
{
    const char *options = mt_tracer.config.leaks ? mt_environment_get("LSAN_OPTIONS") : NULL;
    is_too_long = options && strlen(options) >= sizeof from_environment;
    if (options && !is_too_long)
        memcpy(from_environment, options, strlen(options) + 1);
}

static struct mt_span span_of(const char *text)
{
    return (struct mt_span){text, strlen(text)};
}

/* `number` may be NULL. */
static void define(enum mt_record_kind kind, struct mt_span text, const uint64_t *number)
{
    struct mt_writer *writer = mt_writer_enter(&writer);
    size_t bytes = MT_MIN(text.length, PATH_MAX),
           most = MT_RECORD_PREFIX_BYTES + 2 * MT_MAX_VARINT_BYTES + bytes;
    uint8_t *record = writer ? mt_stream_reserve(&writer->definitions, most) : NULL;
    if (record) {
        uint8_t *end = mt_put_bytes(mt_record_begin(record, kind), text.text, bytes);
        mt_stream_commit(&writer->definitions,
                         mt_record_end(record, number ? mt_put_number(end, *number) : end));
    } else {
        mt_fault_count(&mt_tracer.status->lost_allocations);
    }
    if (writer)
        mt_writer_leave(writer);
}

static void define_suppressions(const char *text)
{
    for (size_t bytes; (bytes = strnlen(text, TEXT_BYTES_PER_RECORD)); text += bytes)
        define(MT_RECORD_DEFAULT_SUPPRESSIONS, (struct mt_span){text, bytes}, NULL);
}

/* Returns 0 or a negative errno. A pipe is left alone: reading it would take the text from other processes.
 */
static long copy_file(const char *path)
{
    struct stat status = {0};
    long rc = MT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    if (rc < 0 || S_ISCHR(status.st_mode))
        return rc;
    if (!S_ISREG(status.st_mode) || status.st_size > MOST_FILE_BYTES)
        return S_ISDIR(status.st_mode) ? -EISDIR : S_ISREG(status.st_mode) ? -EFBIG : -ESPIPE;
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fd;
    char text[TEXT_BYTES_PER_RECORD];
    while ((rc = MT_SYSCALL(SYS_read, fd, text, sizeof text)) > 0 && !memchr(text, '\0', (size_t)rc))
        define(MT_RECORD_SUPPRESSION_TEXT, (struct mt_span){text, (size_t)rc}, NULL);
    MT_SYSCALL(SYS_close, fd);
    return rc > 0 ? -EILSEQ : rc;
}

/* LeakSanitizer looks in the current folder and then beside the executable. We add the run's folder. */
static void copy_suppressions(struct mt_span name)
{
    char path[PATH_MAX], executable[PATH_MAX] = "";
    struct mt_line line = mt_line_over(path, sizeof path);
    mt_line_add_span(&line, name.text, name.length);
    long rc = copy_file(path);
    MT_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable, sizeof executable - 1);
    if (rc == -ENOENT && *name.text != '/' && *executable == '/') {
        line = mt_line_over(path, sizeof path);
        mt_line_add_span(&line, executable, (size_t)(strrchr(executable, '/') + 1 - executable));
        mt_line_add_span(&line, name.text, name.length);
        rc = copy_file(path);
    }
    if (rc == -ENOENT) {
        mt_join_resolve_path(name, path);
        rc = copy_file(path);
    }
    define(MT_RECORD_SUPPRESSION_FILE, name, &(uint64_t){(uint64_t)-rc});
}

static bool is(struct mt_span span, const char *word)
{
    return span.length == strlen(word) && memcmp(span.text, word, span.length) == 0;
}

/* Returns false if the value is not a boolean. */
static bool read_boolean(struct mt_span value, bool *is_on)
{
    bool on = is(value, "1") || is(value, "true") || is(value, "yes");
    bool valid = on || is(value, "0") || is(value, "false") || is(value, "no");
    *is_on = valid ? on : *is_on;
    return valid;
}

/* Whether the option asks for what we do anyway. */
static bool is_our_way(struct mt_span key, struct mt_span value)
{
    /* clang-format off */
    static const struct {
        const char *key;
        bool is_on;
    } ways[] = {
        {"use_globals", true}, {"use_stacks", true}, {"use_registers", true}, {"use_tls", true},
        {"use_root_regions", true}, {"use_ld_allocations", true}, {"use_unaligned", false},
        {"fast_unwind_on_malloc", false}, {"symbolize", true}, {"print_suppressions", false},
        {"report_objects", false}, {"max_leaks", false}, {"verbosity", false}, {"abort_on_error", false},
        {"log_threads", false}, {"log_pointers", false},
    };
    /* clang-format on */
    bool is_on = false;
    for (size_t i = 0; i < MT_COUNT(ways); i++)
        if (is(key, ways[i].key))
            return read_boolean(value, &is_on) && is_on == ways[i].is_on;
    return false;
}

/* On its own a process says nothing on a pass, unless the option might have made it a failure. */
static void ignore(struct mt_span key)
{
    bool bears_on_verdict = key.length > strlen("use_") && memcmp(key.text, "use_", strlen("use_")) == 0;
    if (mt_tracer.config.judge || !bears_on_verdict) {
        define(MT_RECORD_IGNORED_OPTION, key, NULL);
        return;
    }
    char name[64];
    struct mt_line line = mt_line_over(name, sizeof name);
    mt_line_add_printable(&line, key.text, key.length);
    mt_say("ignored in LSAN_OPTIONS: ", name, NULL);
}

/* Returns whether it does. */
static bool obey(struct mt_span key, struct mt_span value, struct last_values *last)
{
    if (is(key, "detect_leaks"))
        return read_boolean(value, &detects_leaks);
    if (is(key, "leak_check_at_exit"))
        return read_boolean(value, &checks_at_exit);
    if (is(key, "suppressions"))
        last->suppressions = value;
    else if (is(key, "exitcode"))
        last->exitcode = value;
    else
        return is_our_way(key, value);
    return true;
}

/* KEY=VALUE items. A value may be quoted. */
static void read_options(const char *at, struct last_values *last)
{
    static const char separators[] = " ,:\t\r\n";
    while (*(at += strspn(at, separators))) {
        struct mt_span key = {at, MT_MIN(strcspn(at, "="), strcspn(at, separators))};
        at += key.length;
        if (*at != '=') {
            ignore(key);
            continue;
        }
        at++;
        bool is_quoted = *at == '"' || *at == '\'';
        const char quote[] = {*at, '\0'};
        at += is_quoted;
        struct mt_span value = {at, strcspn(at, is_quoted ? quote : separators)};
        at += value.length + (is_quoted && at[value.length]);
        if (!obey(key, value, last))
            ignore(key);
    }
}

/* Our own option wins. Under `check` the status is the whole run's, which one process cannot choose. */
static void set_exit_code(struct mt_span value)
{
    const char *end = value.text;
    uint64_t code = mt_scan_number(&end, 10) & 0xff;
    bool is_number = value.length && end == value.text + value.length;
    if (is_number && !mt_tracer.config.judge && mt_tracer.config.exitcode == DEFAULT_EXIT_CODE)
        mt_tracer.config.exitcode = code;
    if (!is_number || code != mt_tracer.config.exitcode)
        ignore(span_of("exitcode"));
}

static void obey_options(void *defaults)
{
    struct last_values last = {0};
    read_options(defaults, &last);
    read_options(from_environment, &last);
    if (is_too_long)
        ignore(span_of("all of it, which is over 8 KiB"));
    if (last.exitcode.text)
        set_exit_code(last.exitcode);
    if (last.suppressions.length)
        copy_suppressions(last.suppressions);
}

static const char *text_from(void *function)
{
    const char *text = function ? ((const char *(*)(void))function)() : NULL;
    return text ? text : "";
}

/* What turns the scan off, or NULL. */
static const char *objection(bool at_exit)
{
    if (!detects_leaks)
        return "detect_leaks=0";
    if (at_exit && !checks_at_exit)
        return "leak_check_at_exit=0";
    return functions[IS_TURNED_OFF] && ((int (*)(void))functions[IS_TURNED_OFF])() ? "__lsan_is_turned_off"
                                                                                   : NULL;
}

bool mt_lsan_options_allow_scan(bool is_last, bool at_exit)
{
    static const char *const names[FUNCTIONS] = {"__lsan_is_turned_off", "__lsan_default_options",
                                                 "__lsan_default_suppressions"};
    static _Atomic pid_t read_by; /* a forked child has a trace of its own */
    if (atomic_exchange(&read_by, mt_tracer.pid) != mt_tracer.pid) {
        mt_program_symbols_find(names, functions, FUNCTIONS);
        define_suppressions(text_from(functions[DEFAULT_SUPPRESSIONS]));
        mt_private_stack_run(obey_options, (void *)text_from(functions[DEFAULT_OPTIONS]));
    }
    const char *reason = objection(at_exit);
    if (reason && is_last)
        define(MT_RECORD_LEAKS_TURNED_OFF, span_of(reason), NULL);
    return !reason;
}

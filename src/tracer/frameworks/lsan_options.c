#include "tracer/frameworks/lsan_options.h"

#include "common/encoding.h"
#include "common/line.h"
#include "common/syscall.h"
#include "tracer/events/writer.h"
#include "tracer/frameworks/program_symbols.h"
#include "tracer/os/message.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/fault.h"
#include "tracer/output/join.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>

enum { TEXT_BYTES_PER_RECORD = 1024, DEFAULT_EXIT_CODE = 23 };
enum { IS_TURNED_OFF, DEFAULT_OPTIONS, DEFAULT_SUPPRESSIONS, FUNCTIONS };

static void *functions[FUNCTIONS];
static bool detects_leaks = true, checks_at_exit = true;

MT_KEPT_AFTER_FORK(functions, detects_leaks, checks_at_exit, read_by);

/* With no `text`, the record has no fields. */
static void define(enum mt_record_kind kind, const char *text, size_t bytes)
{
    struct mt_writer *writer = mt_writer_enter(&writer);
    uint8_t *record =
        writer ? mt_stream_reserve(&writer->definitions, MT_RECORD_PREFIX_BYTES + MT_MAX_VARINT_BYTES + bytes)
               : NULL;
    if (record) {
        uint8_t *fields = mt_record_begin(record, kind);
        mt_stream_commit(&writer->definitions,
                         mt_record_end(record, text ? mt_put_bytes(fields, text, bytes) : fields));
    } else {
        mt_fault_count(&mt_tracer.status->lost_allocations);
    }
    if (writer)
        mt_writer_leave(writer);
}

static void define_suppressions(const char *text)
{
    for (size_t bytes; (bytes = strnlen(text, TEXT_BYTES_PER_RECORD)); text += bytes)
        define(MT_RECORD_DEFAULT_SUPPRESSIONS, text, bytes);
}

static void copy_suppressions(struct mt_span name)
{
    char path[PATH_MAX], text[TEXT_BYTES_PER_RECORD];
    mt_join_resolve_path(name, path);
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        if (!mt_tracer.config.judge)
            mt_say("__lsan_default_options: cannot read ", path, ": ", mt_message_error_text((int)fd), NULL);
        return;
    }
    define_suppressions("\n");
    for (long got; (got = MT_SYSCALL(SYS_read, fd, text, sizeof text)) > 0;)
        define(MT_RECORD_DEFAULT_SUPPRESSIONS, text, (size_t)got);
    MT_SYSCALL(SYS_close, fd);
}

static bool is(struct mt_span span, const char *word)
{
    return span.length == strlen(word) && memcmp(span.text, word, span.length) == 0;
}

static void obey(struct mt_span key, struct mt_span value)
{
    bool is_on = !is(value, "0") && !is(value, "false") && !is(value, "no");
    if (is(key, "detect_leaks"))
        detects_leaks = is_on;
    else if (is(key, "leak_check_at_exit"))
        checks_at_exit = is_on;
    else if (is(key, "suppressions") && value.length)
        copy_suppressions(value);
    else if (is(key, "exitcode") && mt_tracer.config.exitcode == DEFAULT_EXIT_CODE)
        mt_tracer.config.exitcode = mt_scan_number(&value.text, 10) & 0xff;
}

/* KEY=VALUE items. A value may be quoted. */
static void obey_options(void *argument)
{
    static const char separators[] = " ,:\t\r\n";
    for (const char *at = argument; *(at += strspn(at, separators));) {
        struct mt_span key = {at, strcspn(at, "=")};
        if (!at[key.length])
            return;
        at += key.length + 1;
        bool is_quoted = *at == '"' || *at == '\'';
        const char quote[] = {*at, '\0'};
        at += is_quoted;
        struct mt_span value = {at, strcspn(at, is_quoted ? quote : separators)};
        at += value.length + (is_quoted && at[value.length]);
        obey(key, value);
    }
}

static const char *text_from(void *function)
{
    const char *text = function ? ((const char *(*)(void))function)() : NULL;
    return text ? text : "";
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
    bool allowed = detects_leaks && (checks_at_exit || !at_exit) &&
                   !(functions[IS_TURNED_OFF] && ((int (*)(void))functions[IS_TURNED_OFF])());
    if (!allowed && is_last)
        define(MT_RECORD_LEAKS_TURNED_OFF, NULL, 0);
    return allowed;
}

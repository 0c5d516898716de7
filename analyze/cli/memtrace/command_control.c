/* memtrace mark, start and stop: the commands that write to a running trace. */
#include "cli/memtrace/command.h"
#include "cli/memtrace/run_control.h"
#include "common/encoding.h"
#include "common/run_file.h"

#include <errno.h>
#include <glib.h>

int mt_command_mark(char **words, struct mt_error *err)
{
    const char *path = words[0], *name = g_strstrip(words[1]);
    if (mt_command_check_mark_name(name, err) < 0)
        return MT_STATUS_USAGE;
    struct mt_run_control control;
    if (mt_run_control_open(path, &control, err) < 0)
        return MT_STATUS_FAILURE;

    /* The time comes first: a thread that sees the announcement then reads a later one. */
    uint8_t record[MT_MAX_RECORD_BYTES];
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_MARK), mt_run_time_mark(control.header));
    int rc = mt_run_control_note(&control, record,
                                 mt_record_end(record, mt_put_text(at, name, MT_MAX_NAME_BYTES)));
    if (rc == 0)
        mt_run_control_announce(&control);
    else
        mt_fail_errno(err, rc, "cannot add the mark to %s", path);
    mt_run_control_close(&control);
    return rc < 0 ? MT_STATUS_FAILURE : 0;
}

static int send_command(const char *path, bool stop, struct mt_error *err)
{
    struct mt_run_control control;
    if (mt_run_control_open(path, &control, err) < 0)
        return MT_STATUS_FAILURE;
    /* The count lets the tracer see a repeated command: the program may have switched itself in between. */
    uint64_t seen = atomic_load(&control.header->command);
    while (!atomic_compare_exchange_weak(&control.header->command, &seen, ((seen >> 1) + 1) << 1 | stop)) {
    }
    mt_run_control_announce(&control);
    mt_run_control_close(&control);
    return 0;
}

int mt_command_start(char **words, struct mt_error *err)
{
    return send_command(words[0], false, err);
}

int mt_command_stop(char **words, struct mt_error *err)
{
    return send_command(words[0], true, err);
}

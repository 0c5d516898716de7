/* memtrace start and memtrace stop. */
#include "cli/command.h"
#include "cli/run_control.h"

static int send_command(const char *path, bool stop, struct mt_error *err)
{
    struct mt_control control;
    if (mt_control_open(path, &control, err) < 0)
        return MT_STATUS_FAILURE;
    /* The count makes a repeated command new: the program may have switched itself in between. */
    uint64_t seen = atomic_load(&control.header->command);
    while (!atomic_compare_exchange_weak(&control.header->command, &seen, ((seen >> 1) + 1) << 1 | stop)) {
    }
    mt_control_announce(&control);
    mt_control_close(&control);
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

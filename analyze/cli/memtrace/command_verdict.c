/* memtrace verdict. A process that exits under MEMTRACE_OPTS=leaks=1 runs it too, and waits for it. */
#include "cli/check_output.h"
#include "cli/command.h"

#include <signal.h>

enum { STATUS_LEAKS = 23 };

int mt_command_verdict(char **words, struct mt_error *err)
{
    g_auto(mt_check_request) request = mt_check_request_new(false);
    const char *path = NULL;
    int rc = mt_check_flags_take(&request, &words, err);
    if (rc == 0 && words[0]) {
        path = *words++;
        rc = mt_check_flags_take(&request, &words, err);
    }
    if (rc == 0 && words[0])
        return mt_fail(err, MT_STATUS_USAGE, "usage: memtrace verdict [OPTION]... [TRACE]");
    if (rc < 0 || mt_check_flags_settle(&request, err) < 0)
        return MT_STATUS_USAGE;

    signal(SIGPIPE, SIG_IGN);
    struct mt_symbols *symbols = mt_symbols_new(&(struct mt_symbols_options){0});
    struct mt_runs *runs;
    struct mt_check_outcome outcome = {.in_doubt = true};
    path = path ? path : "trace.bin";
    if (mt_runs_open(&path, 1, symbols, &runs, err) == 0) {
        outcome = mt_check_deliver(&request, runs, NULL);
        mt_runs_close(runs);
    }
    mt_symbols_free(symbols);
    if (outcome.abridged)
        mt_command_say("for every leak: memtrace-report --metric leaked %s", path);
    return outcome.failed ? STATUS_LEAKS : outcome.in_doubt ? MT_STATUS_FAILURE : 0;
}

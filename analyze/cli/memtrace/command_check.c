/* memtrace check. */
#include "cli/check_output.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/run_flags.h"
#include "model/runs.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { GRACE_US = 2000000, POLL_US = 10000 };

/* Where the trace goes unless --out says. Returns its folder, the caller's to g_free(), or NULL. */
static char *choose_scratch(GString *options, struct mt_error *err)
{
    g_autoptr(GError) error = NULL;
    char *folder = g_dir_make_tmp("memtrace-XXXXXX", &error);
    if (!folder) {
        mt_fail(err, -EIO, "cannot make a folder for the trace in %s; set TMPDIR or use --out",
                g_get_tmp_dir());
        return NULL;
    }
    mt_run_flags_add(options, "out", folder);
    return folder;
}

/* If the options name a place, it wins over one that comes before them. */
static bool names_a_place(const char *options)
{
    g_autofree char *both = g_strconcat("out=/dev/null/none,", options, NULL);
    g_autofree struct mt_config *config = mt_run_flags_read(both);
    return !g_str_equal(config->out, "/dev/null/none");
}

/* A suite often ends without waiting for the server that it has just told to stop. */
static void wait_for_stragglers(const struct mt_control *control)
{
    for (unsigned waited_us = 0; waited_us < GRACE_US && mt_control_is_running(control); waited_us += POLL_US)
        g_usleep(POLL_US);
}

static char *describe_fault(int status)
{
    if (status < 0)
        return g_strdup_printf("the command died of signal %d", -status);
    return status ? g_strdup_printf("the command exited with status %d", status) : NULL;
}

/* Returns whether the trace is worth keeping. */
static bool judge(const struct mt_check_request *request, const struct mt_launch_result *launch, bool keep,
                  struct mt_check_outcome *outcome)
{
    signal(SIGPIPE, SIG_IGN);
    wait_for_stragglers(&launch->control);
    struct mt_symbols *symbols = mt_symbols_new(&(struct mt_symbols_options){0});
    const char *path = launch->address.path;
    struct mt_runs *runs;
    struct mt_error err = {""};
    if (mt_runs_open(&path, 1, symbols, &runs, &err) == 0) {
        g_autofree char *fault = describe_fault(launch->status);
        *outcome = mt_check_deliver(request, runs, fault);
        keep |= outcome->abridged;
        if (keep)
            mt_runs_embed_symbols(runs, &err);
        mt_runs_close(runs);
    }
    mt_symbols_free(symbols);
    if (err.message[0])
        mt_command_say("%s", err.message);
    if (outcome->abridged)
        mt_command_say("for every leak: memtrace-report --metric leaked %s", path);
    return keep;
}

static int read_request(struct mt_check_request *request, char ***words, struct mt_error *err)
{
    int rc = mt_check_flags_take(request, words, err);
    if (rc < 0)
        return rc;
    if (!**words)
        return mt_fail(err, -EINVAL, "nothing to run; usage: memtrace check [OPTION]... -- CMD [ARG]...");
    mt_run_flags_add(request->options, "leaks", "on");
    mt_run_flags_add(request->options, "judge", "on");
    mt_run_flags_add(request->options, "report", "off");
    return mt_check_flags_settle(request, err);
}

static int status_for(const struct mt_check_outcome *outcome, int command_status, int leak_status)
{
    if (outcome->failed && leak_status && command_status != -SIGINT)
        return leak_status;
    return command_status == 0 && outcome->in_doubt ? MT_STATUS_FAILURE : command_status;
}

int mt_command_check(char **words, struct mt_error *err)
{
    g_auto(mt_check_request) request = mt_check_request_new(true);
    if (read_request(&request, &words, err) < 0)
        return MT_STATUS_USAGE;
    if (mt_check_prepare_junit(&request, err) < 0)
        return MT_STATUS_FAILURE;
    bool keep = names_a_place(request.options->str);
    g_autofree char *scratch = keep ? NULL : choose_scratch(request.options, err);
    if (!keep && !scratch)
        return MT_STATUS_FAILURE;

    struct mt_launch_result launch;
    struct mt_check_outcome outcome = {.in_doubt = true};
    int rc = mt_launch_run(words, request.options->str, &launch, err);
    if (rc == 0 && !launch.traced)
        mt_command_say("nothing was judged, since there is no trace");
    else if (rc == 0 && !judge(&request, &launch, keep, &outcome))
        unlink(launch.address.path);
    mt_launch_close(&launch);
    if (scratch)
        rmdir(scratch);
    return status_for(&outcome, launch.status, (int)request.gate.rules->exitcode);
}

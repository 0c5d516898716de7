/* memtrace check and memtrace verdict. */
#include "check/result_output.h"
#include "cli/memtrace/check_flags.h"
#include "cli/memtrace/command.h"
#include "cli/memtrace/copies_folder.h"
#include "cli/memtrace/launch.h"
#include "cli/memtrace/run_flags.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { GRACE_US = 2000000, POLL_US = 10000, STATUS_LEAKS = 23 };

struct check_outcome {
    bool failed;         /* a leak or a broken limit */
    bool in_doubt;       /* a pass could be false, or an output could not be written */
    bool omitted_stacks; /* the verdict left out some leaks' stacks */
    bool suppressed_any; /* and a kept trace says which */
    char tally[128];     /* empty if there is no verdict */
};

static int write_junit(const char *path, const struct mt_check_result *result, const char *command_fault,
                       struct mt_error *err)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0777); /* if this fails, so does the next */
    FILE *out = fopen(path, "we");
    if (out)
        mt_junit_write(result, command_fault, out);
    if (!out || (ferror(out) | fclose(out)))
        return mt_fail_errno(err, -errno, "cannot write %s", path);
    return 0;
}

/* Writes a report that says there is no verdict yet, so that a bad path fails early and no old report
 * remains. */
static int prepare_junit(const struct mt_check_request *request, struct mt_error *err)
{
    const char *path = request->junit_path;
    /* A pipe or a terminal cannot be written over. */
    if (!path || (g_file_test(path, G_FILE_TEST_EXISTS) &&
                  !g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR)))
        return 0;
    return write_junit(path, NULL, "memtrace check reached no verdict", err);
}

static enum mt_dialect dialect_for(const struct mt_check_request *request)
{
    const GPtrArray *given = request->config.suppressions;
    if (request->generate == MT_GENERATE_AS_GIVEN && given->len)
        return ((const struct mt_suppression *)given->pdata[0])->dialect;
    return request->generate == MT_GENERATE_VALGRIND ? MT_DIALECT_VALGRIND : MT_DIALECT_LSAN;
}

enum trace_use { TRACE_READ_ONLY, TRACE_KEPT, TRACE_KEPT_IF_NEEDED };

/* Judges the trace and writes all that was asked for. `command_fault` is as for mt_junit_write(). */
static struct check_outcome write_verdict(const struct mt_check_request *request, struct mt_runs *runs,
                                          const char *command_fault, enum trace_use use)
{
    struct mt_check_result result;
    struct mt_error err;
    if (mt_check_result_make(runs, &request->config, &result, &err) < 0) {
        mt_command_say("%s", err.message);
        return (struct check_outcome){.in_doubt = true};
    }
    struct check_outcome outcome = {.failed = mt_check_result_fails(&result), .in_doubt = result.doubts->len};
    outcome.omitted_stacks = !mt_verdict_print(&result, &request->config, stderr);
    g_autofree char *tally = mt_verdict_tally(&result);
    g_strlcpy(outcome.tally, tally, sizeof outcome.tally);
    if (request->generate != MT_GENERATE_NONE)
        mt_generate_suppressions(&result, dialect_for(request), stdout);
    if (request->junit_path && write_junit(request->junit_path, &result, command_fault, &err) < 0) {
        mt_command_say("%s", err.message);
        outcome.in_doubt = true;
    }
    outcome.suppressed_any = use != TRACE_READ_ONLY && result.suppressed_blocks > 0;
    if ((use == TRACE_KEPT || (use == TRACE_KEPT_IF_NEEDED && outcome.omitted_stacks)) &&
        mt_check_result_embed(&result, runs, &err) < 0)
        mt_command_say("%s", err.message);
    mt_check_result_clear(&result);
    return outcome;
}

/* One process that judges itself, under leaks=1, has no run to sum up. */
static void say_closing_line(const struct mt_check_request *request, const struct check_outcome *outcome,
                             const char *trace_path)
{
    bool is_wanted = !request->config.pid && (!request->quiet || outcome->failed || outcome->in_doubt);
    fflush(stdout);
    if (outcome->omitted_stacks)
        mt_command_say("%s; for every leak: memtrace-report --metric leaked %s%s", outcome->tally,
                       outcome->suppressed_any ? "--unsuppressed " : "", trace_path);
    else if (is_wanted && outcome->tally[0])
        mt_command_say("%s", outcome->tally);
}

/* Where the trace goes unless --out says. Returns its folder, the caller's to g_free(), or NULL. */
static char *make_temporary_folder(GString *options, struct mt_error *err)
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

/* Whether the options set `out`: it would then override a dummy value placed before them. */
static bool has_out_option(const char *options)
{
    g_autofree char *both = g_strconcat("out=/dev/null/none,", options, NULL);
    g_autofree struct mt_config *config = mt_run_flags_read(both);
    return !g_str_equal(config->out, "/dev/null/none");
}

/* A suite often ends without waiting for the server that it has just told to stop. */
static void wait_for_remaining_processes(const struct mt_run_control *control)
{
    for (unsigned waited_us = 0; waited_us < GRACE_US && mt_run_control_is_running(control);
         waited_us += POLL_US)
        g_usleep(POLL_US);
}

static char *describe_fault(int status)
{
    if (status < 0)
        return g_strdup_printf("the command died of signal %d", -status);
    return status ? g_strdup_printf("the command exited with status %d", status) : NULL;
}

/* Returns whether the trace is worth keeping. */
static bool judge(const struct mt_check_request *request, const struct mt_launch_result *launch,
                  const char *copies, bool keep, struct check_outcome *outcome)
{
    signal(SIGPIPE, SIG_IGN);
    wait_for_remaining_processes(&launch->control);
    struct mt_symbols *symbols = mt_symbols_new(&(struct mt_symbols_options){.copies = copies});
    const char *path = launch->address.path;
    struct mt_runs *runs;
    struct mt_error err = {""};
    if (mt_runs_open(&path, 1, symbols, &runs, &err) == 0) {
        g_autofree char *fault = describe_fault(launch->status);
        *outcome = write_verdict(request, runs, fault, keep ? TRACE_KEPT : TRACE_KEPT_IF_NEEDED);
        keep |= outcome->omitted_stacks;
        if (keep)
            mt_runs_embed_symbols(runs, &err);
        mt_runs_close(runs);
    }
    mt_symbols_free(symbols);
    if (err.message[0])
        mt_command_say("%s", err.message);
    if (!outcome->tally[0])
        mt_command_say("nothing was judged");
    say_closing_line(request, outcome, path);
    return keep;
}

static int read_request(struct mt_check_request *request, char ***words, struct mt_error *err)
{
    struct mt_flag_set flags = mt_check_flag_set();
    int rc = mt_flags_parse(&flags, words, request, err);
    if (rc < 0)
        return rc;
    if (!**words)
        return mt_fail(err, -EINVAL, "nothing to run; usage: memtrace check [OPTION]... -- CMD [ARG]...");
    mt_run_flags_add(request->options, "leaks", "on");
    mt_run_flags_add(request->options, "judge", "on");
    mt_run_flags_add(request->options, "report", "off");
    return mt_check_request_finish(request, err);
}

static int status_for(const struct check_outcome *outcome, int command_status, int leak_status)
{
    if (outcome->failed && leak_status && command_status != -SIGINT)
        return leak_status;
    return command_status == 0 && outcome->in_doubt ? MT_STATUS_FAILURE : command_status;
}

int mt_command_check(char **words, struct mt_error *err)
{
    g_auto(mt_check_request) request = mt_check_request_new();
    if (read_request(&request, &words, err) < 0)
        return MT_STATUS_USAGE;
    if (prepare_junit(&request, err) < 0)
        return MT_STATUS_FAILURE;
    bool keep = has_out_option(request.options->str);
    g_autofree char *temporary_folder = keep ? NULL : make_temporary_folder(request.options, err);
    if (!keep && !temporary_folder)
        return MT_STATUS_FAILURE;

    char *copies = mt_copies_folder_make(&request);
    struct mt_launch_result launch;
    struct check_outcome outcome = {.in_doubt = true};
    int rc = mt_launch_run(words, request.options->str, &launch, err);
    if (rc == 0 && !launch.traced)
        mt_command_say("nothing was judged, since there is no trace");
    else if (rc == 0 && !judge(&request, &launch, copies, keep, &outcome))
        unlink(launch.address.path);
    mt_launch_close(&launch);
    mt_copies_folder_remove(copies);
    if (temporary_folder)
        rmdir(temporary_folder);
    return status_for(&outcome, launch.status, (int)request.config.rules->exitcode);
}

/* A process that exits under MEMTRACE_OPTS=leaks=1 runs this too, and waits for it. */
int mt_command_verdict(char **words, struct mt_error *err)
{
    g_auto(mt_check_request) request = mt_check_request_new();
    const char *path = NULL;
    struct mt_flag_set flags = mt_verdict_flag_set();
    int rc = mt_flags_parse(&flags, &words, &request, err);
    if (rc >= 0 && words[0]) {
        path = *words++;
        rc = mt_flags_parse(&flags, &words, &request, err);
    }
    if (rc >= 0 && words[0])
        return mt_fail(err, MT_STATUS_USAGE, "usage: memtrace verdict [OPTION]... [TRACE]");
    if (rc < 0 || mt_check_request_finish(&request, err) < 0)
        return MT_STATUS_USAGE;

    signal(SIGPIPE, SIG_IGN);
    struct mt_symbols *symbols = mt_symbols_new(&(struct mt_symbols_options){0});
    struct mt_runs *runs;
    struct check_outcome outcome = {.in_doubt = true};
    path = path ? path : "trace.bin";
    if (mt_runs_open(&path, 1, symbols, &runs, err) == 0) {
        outcome = write_verdict(&request, runs, NULL, TRACE_READ_ONLY);
        mt_runs_close(runs);
    }
    mt_symbols_free(symbols);
    say_closing_line(&request, &outcome, path);
    return outcome.failed ? STATUS_LEAKS : outcome.in_doubt ? MT_STATUS_FAILURE : 0;
}

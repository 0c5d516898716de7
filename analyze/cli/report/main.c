/* memtrace_report.c: opens the traces, builds what the output needs, writes it and picks the exit status. */
#include "base/text.h"
#include "cli/report_checks.h"
#include "cli/report_progress.h"
#include "common/version.h"
#include "report/bundle.h"
#include "report/output.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_GREW = 23 };

struct side {
    struct mt_runs *runs;
    struct mt_profile *profile;
};

static volatile sig_atomic_t reader_left;

static void on_broken_pipe(G_GNUC_UNUSED int number)
{
    reader_left = 1;
}

static void on_interrupt(int number)
{
    mt_output_abandon();
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_signals(void)
{
    signal(SIGPIPE, on_broken_pipe);
    signal(SIGXFSZ, SIG_IGN);
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(interrupts); i++)
        if (signal(interrupts[i], on_interrupt) == SIG_IGN)
            signal(interrupts[i], SIG_IGN);
}

static void say(const char *kind, const char *text)
{
    g_autofree char *printable = mt_text_printable(text);
    fprintf(stderr, "memtrace-report: %s%s\n", kind, printable);
}

static int flush_stdout(struct mt_error *err)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || reader_left)
        return 0;
    return mt_fail_errno(err, errno ? -errno : -EIO, "cannot write to standard output");
}

static int write_report(const struct mt_writer *writer, struct mt_report report, const char *path,
                        struct mt_error *err)
{
    if (!path) {
        mt_report_fit(&report, stdout);
        int rc = writer->write(&report, stdout, err);
        return rc < 0 && !reader_left ? rc : flush_stdout(err);
    }
    struct mt_output output;
    int rc = mt_output_open(path, &output, err);
    return rc < 0 ? rc : mt_output_close(&output, writer->write(&report, output.stream, err), err);
}

static int open_side(const GPtrArray *paths, struct mt_symbols *symbols, struct side *side,
                     struct mt_error *err)
{
    return paths->len ? mt_runs_open((const char *const *)paths->pdata, paths->len, symbols, &side->runs, err)
                      : 0;
}

/* `prefix` tells the base's messages from the trace's. */
static int build_side(const struct mt_request *request, struct side *side, const char *prefix,
                      struct mt_error *err)
{
    struct mt_query query = request->query;
    struct mt_progress progress;
    mt_progress_attach(&progress, &query);
    struct mt_error cause;
    int rc = mt_profile_build(side->runs, &query, &side->profile, &cause);
    if (rc == 0)
        rc = mt_request_check_applies(request, side->profile, &cause);
    if (rc < 0)
        return mt_fail(err, rc, "%s%s", prefix, cause.message);
    g_autofree char *kind = g_strconcat("warning: ", prefix, NULL);
    for (const char *const *warning = side->profile->warnings; warning && *warning; warning++)
        say(kind, *warning);
    return 0;
}

static int print_path(const char *path, struct mt_error *err)
{
    g_autofree char *printable = mt_text_printable(path);
    puts(printable);
    return flush_stdout(err);
}

static int write_picture(const struct mt_request *request, struct mt_error *err)
{
    const char *trace = request->traces->pdata[0], *slash = strrchr(trace, '/');
    g_autofree char *path = g_strdup_printf("%.*s%s.html", slash ? (int)(slash + 1 - trace) : 0, trace,
                                            request->report.profile->name);
    int rc = write_report(mt_writer_named("html"), request->report, path, err);
    return rc < 0 ? rc : print_path(path, err);
}

static int write_outputs(struct mt_request *request, struct side *now, struct side *base,
                         struct mt_error *err)
{
    mt_writer_ask(request->writer, &request->report, &request->query);
    if (request->wants_picture)
        mt_writer_ask(mt_writer_named("html"), &request->report, &request->query);
    if (request->bundle)
        request->query.metrics = request->query.moments = request->query.inner_functions = 0;
    int rc = build_side(request, now, "", err);
    if (rc == 0 && base->runs)
        rc = build_side(request, base, "in the base: ", err);
    if (rc < 0)
        return rc;
    request->report.profile = now->profile;
    request->report.base = base->profile;
    if (request->bundle) {
        rc = mt_bundle_write(&request->report, request->bundle, err);
        return rc < 0 ? rc : print_path(request->bundle, err);
    }
    rc = write_report(request->writer, request->report, request->output, err);
    return rc == 0 && request->wants_picture ? write_picture(request, err) : rc;
}

static int run(struct mt_request *request, struct side *now, struct side *base, struct mt_error *err)
{
    if (request->embed_symbols && mt_runs_embed_symbols(now->runs, err) < 0)
        return EXIT_FAILED;
    if (!request->writer)
        return 0;
    int rc = write_outputs(request, now, base, err);
    if (rc < 0)
        return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
    enum mt_growth growth = mt_request_judge_growth(request, err);
    if (growth == MT_GROWTH_NOISE)
        say("warning: ", err->message);
    return growth == MT_GROWTH_BROKEN ? EXIT_GREW : growth == MT_GROWTH_UNKNOWN ? EXIT_FAILED : 0;
}

static void close_side(struct side *side)
{
    if (side->profile)
        mt_profile_free(side->profile);
    if (side->runs)
        mt_runs_close(side->runs);
}

static int serve(struct mt_request *request, struct mt_error *err)
{
    if (request->help || request->version) {
        if (request->help)
            mt_request_print_help(stdout);
        else
            puts("memtrace-report " MT_VERSION);
        return flush_stdout(err) < 0 ? EXIT_FAILED : 0;
    }
    if (mt_request_settle(request, err) < 0)
        return EXIT_USAGE;
    struct mt_symbols *symbols = mt_symbols_new(&(struct mt_symbols_options){
        request->report.sysroot, (const char *const *)request->debug_dirs->pdata});
    struct side now = {0}, base = {0};
    int status = EXIT_FAILED;
    if (open_side(request->traces, symbols, &now, err) == 0 &&
        open_side(request->bases, symbols, &base, err) == 0)
        status = run(request, &now, &base, err);
    close_side(&now);
    close_side(&base);
    mt_symbols_free(symbols);
    return status;
}

int main(int argc, char **argv)
{
    handle_signals();
    struct mt_request request;
    struct mt_error err = {""};
    int status = mt_request_parse(argc, argv, &request, &err) < 0 ? EXIT_USAGE : serve(&request, &err);
    if (status)
        say("", err.message);
    mt_request_clear(&request);
    return status;
}

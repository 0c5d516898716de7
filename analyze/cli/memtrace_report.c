/* memtrace_report.c: opens the traces, builds what the output needs, writes it and picks the exit status. */
#include "base/text.h"
#include "cli/report_options.h"
#include "common/version.h"
#include "report/describe.h"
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
        return rc < 0 ? rc : flush_stdout(err);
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

static int run(struct mt_request *request, struct side *now, struct side *base, struct mt_error *err)
{
    int rc = request->embed_symbols ? mt_runs_embed_symbols(now->runs, err) : 0;
    if (rc < 0 || !request->writer)
        return rc < 0 ? EXIT_FAILED : 0;
    mt_writer_ask(request->writer, &request->report, &request->query);
    rc = mt_profile_build(now->runs, &request->query, &now->profile, err);
    if (rc == 0 && base->runs)
        rc = mt_profile_build(base->runs, &request->query, &base->profile, err);
    if (rc == 0) {
        request->report.profile = now->profile;
        request->report.base = base->profile;
        for (const char *const *warning = now->profile->warnings; warning && *warning; warning++)
            say("warning: ", *warning);
        rc = write_report(request->writer, request->report, request->output, err);
    }
    return rc == 0 ? 0 : rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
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

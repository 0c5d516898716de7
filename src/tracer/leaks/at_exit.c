#include "tracer/leaks/at_exit.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/frameworks/lsan_options.h"
#include "tracer/leaks/run_analyzer.h"
#include "tracer/leaks/scan.h"
#include "tracer/leaks/watch.h"
#include "tracer/libc/exports.h"
#include "tracer/libc/libc.h"
#include "tracer/libc/loader.h"
#include "tracer/os/message.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/file_copies.h"
#include "tracer/process/ending.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>

enum { HIGH_DESCRIPTOR = 200 };
enum outcome { CLEAN, LEAKS, UNDECIDED };

/* These name a process, so that they mean nothing in its forked children. */
static _Atomic pid_t had_last_scan, kept_stderr_for;
static int kept_stderr = -1;
static bool is_check_impossible;

MT_KEPT_AFTER_FORK(had_last_scan, kept_stderr_for, kept_stderr, is_check_impossible);

bool mt_at_exit_is_wanted(void)
{
    return (mt_tracer.config.leaks || mt_tracer.config.report) && mt_tracer_is_tracing() &&
           MT_SYSCALL(SYS_getpid) == mt_tracer.pid;
}

void mt_at_exit_keep_stderr(void)
{
    if (mt_at_exit_is_wanted() && atomic_exchange(&kept_stderr_for, mt_tracer.pid) != mt_tracer.pid)
        kept_stderr = (int)MT_SYSCALL(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
}

static void restore_stderr(void)
{
    if (MT_SYSCALL(SYS_fcntl, STDERR_FILENO, F_GETFD) == -EBADF && mt_message_is_first_stderr(kept_stderr))
        MT_SYSCALL(SYS_dup3, kept_stderr, STDERR_FILENO, 0);
}

static void print_summary(void *unused)
{
    (void)unused;
    if (mt_tracer.config.report && !mt_tracer.config.judge)
        mt_run_analyzer_summary();
}

/* Without the analyzer there are no names and no suppressions, but the scan's own count still decides. */
static enum outcome ask_analyzer(const struct mt_scan *scan, bool quiet)
{
    int status = mt_run_analyzer_verdict(quiet);
    if (status >= 0)
        return status == 0 ? CLEAN : status == MT_ANALYZER_FOUND_LEAKS ? LEAKS : UNDECIDED;
    if (!scan->leaked_blocks)
        return UNDECIDED;
    char text[128];
    struct mt_line line = mt_line_over(text, sizeof text);
    mt_line_add_number(&line, scan->leaked_bytes, 10, 1);
    mt_line_add(&line, " B leaked in ");
    mt_line_add_number(&line, scan->leaked_blocks, 10, 1);
    if (!quiet)
        mt_say(text, scan->leaked_blocks == 1 ? " block" : " blocks", ", before suppressions", NULL);
    return LEAKS;
}

static _Noreturn void end_process(int status)
{
    mt_ending_exit(status);
    for (;;)
        MT_SYSCALL(SYS_exit_group, status);
}

static void keep_names(const struct mt_scan *scan, void *unused)
{
    (void)unused;
    if (scan->leaked_blocks)
        mt_file_copies_keep_program();
}

/* The other threads never run again, so none of them sees a call that the scan interrupted. */
static void conclude_process(const struct mt_scan *scan, void *context)
{
    int status = *(const int *)context;
    keep_names(scan, NULL);
    if (!mt_tracer.config.judge) {
        print_summary(NULL);
        enum outcome outcome = ask_analyzer(scan, false);
        if (outcome == LEAKS && mt_tracer.config.exitcode)
            status = (int)mt_tracer.config.exitcode;
        else if (outcome == UNDECIDED && mt_tracer.config.exitcode && !(status & 0xff))
            status = 1;
    }
    end_process(status);
}

static bool claim_last_scan(bool at_exit)
{
    return mt_tracer.config.leaks && atomic_exchange(&had_last_scan, mt_tracer.pid) != mt_tracer.pid &&
           mt_lsan_options_allow_scan(true, at_exit);
}

/* Streams are flushed first, since a paused thread may hold their locks.  */
static void finish(int status, const void *through, bool flush)
{
    bool scans = claim_last_scan(true);
    if (flush)
        mt_libc_flush_streams();
    restore_stderr();
    mt_ending_exit(status);
    if (scans)
        mt_scan_run(&(struct mt_scan){.occasion = MT_SCAN_AT_EXIT,
                                      .through = through,
                                      .conclude = conclude_process,
                                      .context = &status});
    mt_private_stack_run(print_summary, NULL);
}

void mt_at_exit_give_up_leak_check(void)
{
    is_check_impossible = true;
}

static void explain_missing_check(void *unused)
{
    (void)unused;
    mt_say("cannot check ", mt_loader_arguments()[0],
           " for leaks: a sanitizer or Valgrind handles its malloc", NULL);
}

static void fail_unchecked(int status)
{
    mt_libc_flush_streams();
    mt_private_stack_run(explain_missing_check, NULL);
    if (mt_tracer.config.exitcode && !(status & 0xff))
        end_process(1);
}

void mt_at_exit_run(int status)
{
    if (is_check_impossible)
        fail_unchecked(status);
    if (mt_at_exit_is_wanted())
        finish(status, mt_exports_find_next("exit").address, true);
}

void mt_at_exit_run_abruptly(int status, const void *through)
{
    if (mt_at_exit_is_wanted() && !mt_tracer.is_forked)
        finish(status, through, false);
}

size_t mt_check_leaks_now(void)
{
    struct mt_scan scan = {.occasion = MT_SCAN_ON_REQUEST, .counts_new = true};
    if (!mt_scan_is_possible() || had_last_scan == mt_tracer.pid || !mt_lsan_options_allow_scan(false, false))
        return 0;
    mt_watch_all_calls();
    mt_scan_run(&scan);
    return scan.new_bytes;
}

struct report {
    struct mt_scan scan;
    enum outcome outcome;
};

/* Under `memtrace check` nothing is printed, but suppressions still bear on the answer. */
static void judge_scan(void *argument)
{
    struct report *report = argument;
    bool quiet = mt_tracer.config.judge;
    if (!quiet || report->scan.leaked_blocks)
        report->outcome = ask_analyzer(&report->scan, quiet);
}

bool mt_report_leaks_now(bool is_final)
{
    struct report report = {
        .scan = {.occasion = is_final ? MT_SCAN_FINAL : MT_SCAN_ON_REQUEST, .conclude = keep_names}};
    if (!mt_tracer.config.leaks || !mt_scan_is_possible() ||
        !(is_final ? claim_last_scan(false)
                   : had_last_scan != mt_tracer.pid && mt_lsan_options_allow_scan(false, false)))
        return false;
    mt_scan_run(&report.scan);
    if (is_final && mt_tracer.config.judge)
        return report.scan.leaked_blocks;
    mt_private_stack_run(judge_scan, &report);
    if (is_final && report.outcome != CLEAN && mt_tracer.config.exitcode)
        end_process(report.outcome == LEAKS ? (int)mt_tracer.config.exitcode : 1);
    return report.outcome == LEAKS;
}

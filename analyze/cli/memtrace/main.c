/* memtrace: runs a program under the tracer, and controls one that is running. */
#include "cli/memtrace/check_flags.h"
#include "cli/memtrace/command.h"
#include "cli/memtrace/run_flags.h"
#include "common/version.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/prctl.h>

static const struct command {
    const char *name, *operands, *summary;
    int operand_count; /* or -1 if the command checks that itself */
    mt_command_fn *run;
    void (*print_flags)(FILE *out); /* or NULL */
} commands[] = {
    {"run", "[OPTION]... [--] CMD [ARG]...", "run CMD under the tracer, then print a summary", -1,
     mt_command_run, mt_run_flags_print},
    {"check", "[OPTION]... [--] CMD [ARG]...", "run CMD, and fail if a test leaks or breaks a limit", -1,
     mt_command_check, mt_check_flags_print},
    {"verdict", "[OPTION]... [TRACE]", "judge a trace that check has kept", -1, mt_command_verdict,
     mt_check_flags_print_for_verdict},
    {"start", "TRACE", "make a running program record allocations", 1, mt_command_start, NULL},
    {"stop", "TRACE", "make it stop recording allocations; frees still count", 1, mt_command_stop, NULL},
    {"mark", "TRACE NAME", "name this moment, for --at, --since and --until", 2, mt_command_mark, NULL},
    {"top", "TRACE", "show its largest and fastest-growing stacks, live", 1, mt_command_top, NULL},
};

static void print_help(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("%s memtrace %s %s\n", i ? "      " : "Usage:", commands[i].name, commands[i].operands);
    puts("Records which call stacks hold a program's memory. memtrace-report reads the trace.\n\nCommands:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-8s %s\n", commands[i].name, commands[i].summary);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (commands[i].print_flags) {
            printf("\nOptions of %s:\n", commands[i].name);
            commands[i].print_flags(stdout);
        }
    }
    puts("\n  -h, --help           show this help\n      --version        show the version");
}

static void print_command_help(const struct command *command)
{
    printf("Usage: memtrace %s %s\n%c%s.\n", command->name, command->operands,
           g_ascii_toupper(command->summary[0]), command->summary + 1);
    if (command->print_flags) {
        puts("\nOptions:");
        command->print_flags(stdout);
    }
}

static bool asks_for_help(const char *word)
{
    return word && (g_str_equal(word, "--help") || g_str_equal(word, "-h"));
}

static int run_command(const struct command *command, char **words, struct mt_error *err)
{
    if (asks_for_help(words[0])) {
        print_command_help(command);
        return 0;
    }
    if (command->operand_count >= 0 && g_strv_length(words) != (guint)command->operand_count)
        return mt_fail(err, MT_STATUS_USAGE, "usage: memtrace %s %s", command->name, command->operands);
    return command->run(words, err);
}

static int dispatch(char **words, struct mt_error *err)
{
    if (!words[0])
        return mt_fail(err, MT_STATUS_USAGE,
                       "no command given; try 'memtrace run -- ./app' or 'memtrace --help'");
    if (asks_for_help(words[0]) || g_str_equal(words[0], "help")) {
        print_help();
        return 0;
    }
    if (g_str_equal(words[0], "--version")) {
        puts("memtrace " MT_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_ascii_strcasecmp(words[0], commands[i].name) == 0)
            return run_command(&commands[i], words + 1, err);
    return mt_fail(err, MT_STATUS_USAGE, "'%s' is not a command; see 'memtrace --help'", words[0]);
}

/* A shell tells death by SIGINT from status 130: only the first ends a script's loop. */
static int die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    struct mt_error err = {""};
    int status = dispatch(argv + (argc > 0), &err);
    if (fflush(stdout) != 0 && status == 0)
        status = mt_fail(&err, MT_STATUS_FAILURE, "cannot write the output: %s", g_strerror(errno));
    if (err.message[0])
        mt_command_say("%s", err.message);
    return status < 0 ? die_of(-status) : status;
}

#include "common/process_rules.h"
#include "unit.h"

#include <fnmatch.h>
#include <glib.h>

static void complain(const char *line, void *unused)
{
    (void)line, (void)unused;
    CU_FAIL("a bad option");
}

static bool is_judged(const char *options, const char *executable, const char *started_as, bool is_command)
{
    g_autofree struct mt_config *config = g_new(struct mt_config, 1);
    mt_options_parse(options, config, complain, NULL);
    return mt_process_rules_wants(
        config,
        &(struct mt_candidate){executable, started_as ? started_as : executable, is_command, NULL, false});
}

static void the_system_is_judged_only_as_the_command(void)
{
    static const struct {
        const char *executable, *started_as;
        bool as_child, as_command;
    } rows[] = {
        {"/home/me/project/suite", "./suite", true, true},
        {"/usr/src/app/suite", NULL, true, true},
        {"/usr/local/src/app/suite", NULL, true, true},
        {"/home/me/usr/bin/suite", NULL, true, true},
        {"/library/suite", NULL, true, true},
        {"/home/me/dash/src/dash", NULL, true, true},
        {"/usr/bin/sqlite3", NULL, false, true},
        {"/usr/local/bin/sqlite3", NULL, false, true},
        {"/usr/bin/python3.11", "./tests.py", false, true},
        {"/usr/bin/python3.11", "/usr/bin/meson", false, false},
        {"/usr/bin/dash", "./run-tests", false, false},
        {"/usr/bin/make", NULL, false, false},
        {"/usr/bin/env", NULL, false, false},
        {"/usr/bin/x86_64-linux-gnu-gcc-12", "/usr/bin/cc", false, false},
        {"/opt/gcc-14/libexec/gcc/x86_64-pc-linux-gnu/14/cc1", NULL, false, false},
        {"/home/me/.rustup/toolchains/stable/bin/cargo", NULL, false, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        CU_ASSERT_EQUAL(is_judged("", rows[i].executable, rows[i].started_as, false), rows[i].as_child);
        CU_ASSERT_EQUAL(is_judged("", rows[i].executable, rows[i].started_as, true), rows[i].as_command);
    }
}

static void an_installed_interpreter_is_judged_when_it_runs_tests(void)
{
    static const struct {
        const char *command;
        bool is_judged;
    } rows[] = {
        {"/usr/bin/python3.11 -m pytest -q", true},
        {"/usr/bin/python3.11 -W error -X dev -munittest", true},
        {"/usr/bin/python3 /usr/bin/pytest-3", true},
        {"/usr/bin/python3 tests/test_parser.py", true},
        {"/usr/bin/ruby3.1 -I lib test/parser_test.rb", true},
        {"/usr/bin/ruby3.1 /usr/bin/rspec", true},
        {"/usr/bin/python3", false},
        {"/usr/bin/python3 -m pip install pytest", false},
        {"/usr/bin/python3 generate.py test_parser.py", false},
        {"/usr/bin/cat test_parser.py", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_auto(GStrv) words = g_strsplit(rows[i].command, " ", -1);
        struct mt_candidate child = {words[0], words[0], false, words, false};
        static struct mt_config config;
        CU_ASSERT_EQUAL(mt_process_rules_wants(&config, &child), rows[i].is_judged);
    }
}

static void only_narrows_and_ignore_wins(void)
{
    CU_ASSERT(is_judged("only=a,only=make", "/usr/bin/make", NULL, false));
    CU_ASSERT(is_judged("only=python3", "/usr/bin/python3.11", "/usr/bin/python3", false));
    CU_ASSERT(is_judged("only=./build/*", "/home/me/build/tests/suite", NULL, false));
    CU_ASSERT(!is_judged("only=test_*", "/home/me/test_tools/generator", NULL, true));
    CU_ASSERT(!is_judged("only=uild/*", "/home/me/build/suite", NULL, true));
    CU_ASSERT(!is_judged("only=*,ignore=a,ignore=/home/*/suite", "/home/me/suite", NULL, true));
}

static void names_match_as_in_the_shell(void)
{
    static const char *const pieces[] = {"a", "b", "-", "*", "?", "[ab]", "[!a]", "[a-c]", "[]-]", "\\*"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int turn = 0; turn < 20000; turn++) {
        char glob[64] = "", name[8] = "";
        for (int count = g_rand_int_range(random, 1, 5); count; count--)
            g_strlcat(glob, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))], sizeof glob);
        for (int length = g_rand_int_range(random, 0, 6); length;)
            name[--length] = "abc-*]"[g_rand_int_range(random, 0, 6)];
        CU_ASSERT_EQUAL(mt_process_rules_matches(glob, name), fnmatch(glob, name, 0) == 0);
    }
}

const CU_TestInfo unit_tests[] = {UNIT_TEST(the_system_is_judged_only_as_the_command),
                                  UNIT_TEST(an_installed_interpreter_is_judged_when_it_runs_tests),
                                  UNIT_TEST(only_narrows_and_ignore_wins),
                                  UNIT_TEST(names_match_as_in_the_shell), CU_TEST_INFO_NULL};

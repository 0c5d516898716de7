#include "model/interpreted_tests.h"

#include "symbols/interpreted.h"

#include <glib.h>

enum naming { PYTEST, UNITTEST, MINITEST, RSPEC };

static const struct runner {
    const char *file, *function; /* the ends of both */
    enum naming naming;
} runners[] = {
    {"/_pytest/python.py", "pytest_pyfunc_call", PYTEST},
    {"/_pytest/fixtures.py", "call_fixture_func", PYTEST},
    {"/_pytest/fixtures.py", "_teardown_yield_fixture", PYTEST},
    {"/_pytest/fixtures.py", "finish", PYTEST},
    {"/_pytest/runner.py", "teardown_exact", PYTEST},
    {"/unittest/case.py", "_callTestMethod", UNITTEST},
    {"/unittest/case.py", "_callSetUp", UNITTEST},
    {"/unittest/case.py", "_callTearDown", UNITTEST},
    {"/unittest/case.py", "_callCleanup", UNITTEST},
    {"/unittest/case.py", "doClassCleanups", UNITTEST},
    {"/unittest/case.py", "doModuleCleanups", UNITTEST},
    {"/unittest/async_case.py", "_callCleanup", UNITTEST},
    {"/unittest/async_case.py", "_callTestMethod", UNITTEST},
    {"/unittest/async_case.py", "_callSetUp", UNITTEST},
    {"/unittest/async_case.py", "_callTearDown", UNITTEST},
    {"/unittest/suite.py", "_handleClassSetUp", UNITTEST},
    {"/unittest/suite.py", "_tearDownPreviousClass", UNITTEST},
    {"/unittest/suite.py", "_handleModuleFixture", UNITTEST},
    {"/minitest/test.rb", "run", MINITEST},
    {"/test/unit/testcase.rb", "run_test", MINITEST},
    {"/rspec/core/example.rb", "run", RSPEC},
    {"/rspec/core/hooks.rb", "run", RSPEC},
};

static const struct runner *runner_of(const struct mt_frame *frame)
{
    for (size_t i = 0; mt_frame_is_interpreted(frame) && frame->file && i < G_N_ELEMENTS(runners); i++)
        if (g_str_has_suffix(frame->function, runners[i].function) &&
            g_str_has_suffix(frame->file, runners[i].file))
            return &runners[i];
    return NULL;
}

bool mt_interpreted_tests_is_runner(const struct mt_frame *frame)
{
    return runner_of(frame);
}

static bool is_named_as_test(const struct mt_frame *frame)
{
    const char *dot = strrchr(frame->function, frame->language == MT_LANGUAGE_RUBY ? '#' : '.');
    return g_str_has_prefix(dot ? dot + 1 : frame->function, "test") && !strchr(frame->function, ' ');
}

/* A decorator's wrapper is a local function, whatever it is called. */
static bool is_local(const struct mt_frame *frame)
{
    return strstr(frame->function, "<locals>.");
}

/* Of two frames, the outer wins, unless only the inner can be named on a command line. */
static const struct mt_frame *better(const struct mt_frame *inner, const struct mt_frame *outer)
{
    return inner && is_local(outer) && !is_local(inner) ? inner : outer;
}

static char *spell(enum naming naming, const struct mt_frame *test)
{
    g_autofree char *file = g_path_get_basename(test->file);
    /* A test that is a block has no name in the stack. Any of its lines selects it. */
    if (naming == RSPEC || (naming == MINITEST && strchr(test->function, ' ')))
        return g_strdup_printf("%s:%u", file, test->line);
    if (naming == MINITEST)
        return g_strdup(test->function);
    g_autoptr(GString) function = g_string_new(test->function);
    if (naming == PYTEST) {
        g_string_replace(function, ".", "::", 0);
        return g_strconcat(file, "::", function->str, NULL);
    }
    if (g_str_has_suffix(file, ".py"))
        file[strlen(file) - strlen(".py")] = '\0';
    return g_strconcat(file, ".", function->str, NULL);
}

/* Decorators and event loops may lie between the runner and the test. pytest runs unittest's tests too. */
char *mt_interpreted_tests_name(const struct mt_node *nodes, uint32_t node)
{
    const struct mt_frame *named = NULL, *own = NULL;
    for (; node; node = nodes[node].parent) {
        const struct mt_frame *frame = nodes[node].frame;
        /* A test may itself call doCleanups(), with a callback that is not the user's. */
        if (runner_of(frame) && (named || own))
            break;
        if (!mt_frame_is_interpreted(frame) || !frame->file)
            continue;
        named = is_named_as_test(frame) ? better(named, frame) : named;
        own = mt_frame_is_users_own(frame) ? frame : own;
    }
    if (!node)
        return NULL;
    enum naming naming = runner_of(nodes[node].frame)->naming;
    for (; node; node = nodes[node].parent)
        if (nodes[node].frame->file && g_str_has_suffix(nodes[node].frame->file, "/_pytest/unittest.py"))
            naming = PYTEST;
    return spell(naming, named ? named : own);
}

#include "cli/check_output.h"

#include "check/generate.h"
#include "check/junit.h"
#include "check/verdict_text.h"
#include "cli/command.h"

#include <errno.h>

static int write_junit(const char *path, const struct mt_judgement *judgement, const char *command_fault,
                       struct mt_error *err)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0777); /* if this fails, so does the next */
    FILE *out = fopen(path, "we");
    if (out)
        mt_junit_write(judgement, command_fault, out);
    if (!out || (ferror(out) | fclose(out)))
        return mt_fail_errno(err, -errno, "cannot write %s", path);
    return 0;
}

int mt_check_prepare_junit(const struct mt_check_request *request, struct mt_error *err)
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
    const GPtrArray *given = request->gate.suppressions;
    if (request->generate == MT_GENERATE_AS_GIVEN && given->len)
        return ((const struct mt_suppression *)given->pdata[0])->dialect;
    return request->generate == MT_GENERATE_VALGRIND ? MT_DIALECT_VALGRIND : MT_DIALECT_LSAN;
}

struct mt_check_outcome mt_check_deliver(const struct mt_check_request *request, struct mt_runs *runs,
                                         const char *command_fault)
{
    struct mt_judgement judgement;
    struct mt_error err;
    if (mt_judgement_make(runs, &request->gate, &judgement, &err) < 0) {
        mt_command_say("%s", err.message);
        return (struct mt_check_outcome){.in_doubt = true};
    }
    struct mt_check_outcome outcome = {.failed = mt_judgement_fails(&judgement),
                                       .in_doubt = judgement.doubts->len};
    outcome.abridged = !mt_verdict_print(&judgement, &request->gate, stderr);
    if (request->generate != MT_GENERATE_NONE)
        mt_generate_suppressions(&judgement, dialect_for(request), stdout);
    if (request->junit_path && write_junit(request->junit_path, &judgement, command_fault, &err) < 0) {
        mt_command_say("%s", err.message);
        outcome.in_doubt = true;
    }
    mt_judgement_clear(&judgement);
    return outcome;
}

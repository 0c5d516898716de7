/* process_rules.h: which processes `memtrace check` judges. Nothing here allocates. */
#pragma once

#include "common/options.h"

struct mt_candidate {
    const char *executable; /* absolute, with symlinks resolved */
    const char *started_as; /* the path that exec was given: perhaps a symlink, or a script */
    bool is_command;        /* the process that `check` started, and no tool has run in it before */
    char *const *arguments; /* ends in NULL; or NULL if they are unknown */
    bool is_started_again;  /* an interpreter, under a judged process that runs the same file */
};

/* In order: never if `ignore` matches; if there is an `only`, exactly if it matches; not a tool that is
 * installed anywhere; not a program that is installed on the system, unless it is the command or an
 * interpreter that runs tests or was started again. */
bool mt_process_rules_wants(const struct mt_config *config, const struct mt_candidate *candidate);

/* Whether a file belongs to the system or to a package manager. */
bool mt_process_rules_is_installed(const char *path);

/* Python or Ruby, by its file's name. */
bool mt_process_rules_is_interpreter(const char *path);

/* A shell or a build tool. What it becomes by exec is not the user's command any more. */
bool mt_process_rules_is_tool(const struct mt_candidate *candidate);

/* A shell, a test runner or a wrapper that `ignore` does not match. */
bool mt_process_rules_may_start_tests(const struct mt_config *config, const struct mt_candidate *candidate);

/* `*`, `?`, `[...]` and `\`. It must match a whole tail of the path that starts at a name. Only in a glob
 * with a slash do wildcards match one. */
bool mt_process_rules_matches(const char *glob, const char *path);

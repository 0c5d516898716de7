#include "common/process_rules.h"

#include "common/glob.h"

#include <string.h>

/* Lists of globs, as in struct mt_globs. */
static const char system_places[] = "/usr/*\0/bin/*\0/sbin/*\0/lib/*\0/lib32/*\0/lib64/*\0/snap/*\0"
                                    "/nix/store/*\0/gnu/store/*\0/opt/rh/*\0/opt/hostedtoolcache/*\0"
                                    "/opt/conda/*\0.linuxbrew/*\0.rustup/*\0.cargo/bin/*\0.pyenv/*\0.nvm/*\0";
static const char source_places[] = "/usr/src/*\0/usr/local/src/*\0/usr/home/*\0";
static const char tool_places[] = "bin/*\0libexec/*\0";

/* The tools whose job is to run other programs. */
static const char runners[] =
    "sh\0ash\0bash\0dash\0ksh\0ksh93\0mksh\0zsh\0csh\0tcsh\0fish\0busybox\0xargs\0parallel\0"
    "make\0[gb]make\0ninja\0ninja-build\0samu\0ctest\0meson\0just\0tox\0prove\0runtest\0bats\0";

static const char tools[] =
    "find\0cmake\0scons\0waf\0bazel\0bazelisk\0xmake\0"
    "cargo\0rustup\0rustc\0go\0npm\0npx\0bear\0ccache\0sccache\0gdb\0lldb\0"
    "cc\0c++\0gcc\0g++\0gcc-[0-9]*\0g++-[0-9]*\0*-gcc\0*-g++\0*-gcc-[0-9]*\0*-g++-[0-9]*\0"
    "clang\0clang++\0clang-[0-9]*\0cc1\0cc1plus\0collect2\0lto1\0lto-wrapper\0"
    "as\0ar\0ranlib\0ld\0ld.bfd\0ld.gold\0ld.lld\0lld\0mold\0*-linux-gnu-*\0pkg-config\0pkgconf\0";

/* These start the real command, which then counts as the user's. */
static const char wrappers[] = "env\0nice\0ionice\0nohup\0setsid\0stdbuf\0taskset\0chrt\0setarch\0prlimit\0"
                               "numactl\0time\0timeout\0flock\0unshare\0setpriv\0";

static const char interpreters[] = "python\0python[0-9]*\0ruby\0ruby[0-9]*\0";

/* Modules and scripts. The last is how pytest-xdist starts a worker. */
static const char test_commands[] =
    "pytest\0py.test\0pytest-3\0-mpytest\0unittest\0-munittest\0test_*.py\0*_test.py\0"
    "rspec\0rake_test_loader.rb\0test_*.rb\0*_test.rb\0*_spec.rb\0test.rb\0*minitest/autorun*\0"
    "import sys;exec(eval(sys.stdin.readline()))\0";

bool mt_process_rules_matches(const char *glob, const char *path)
{
    bool has_folders = strchr(glob, '/');
    while (strncmp(glob, "./", 2) == 0)
        glob += 2;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        if (has_folders && mt_glob_matches(glob, path, MT_GLOB_SHELL))
            return true;
    return mt_glob_matches(glob, path, MT_GLOB_SHELL);
}

static bool any_matches(const char *globs, const char *path)
{
    for (; *globs; globs += strlen(globs) + 1)
        if (mt_process_rules_matches(globs, path))
            return true;
    return false;
}

static bool is_listed(const char *globs, const struct mt_candidate *candidate)
{
    return any_matches(globs, candidate->executable) || any_matches(globs, candidate->started_as);
}

bool mt_process_rules_is_tool(const struct mt_candidate *candidate)
{
    return is_listed(runners, candidate) || is_listed(tools, candidate);
}

bool mt_process_rules_may_start_tests(const struct mt_config *config, const struct mt_candidate *candidate)
{
    return !is_listed(config->ignore.text, candidate) &&
           (is_listed(runners, candidate) || is_listed(wrappers, candidate));
}

bool mt_process_rules_is_installed(const char *path)
{
    return any_matches(system_places, path) && !any_matches(source_places, path);
}

bool mt_process_rules_is_interpreter(const char *path)
{
    return any_matches(interpreters, path);
}

/* Only what the interpreter is to run counts, and not that script's arguments, as in `pip install pytest`. */
static bool runs_tests(const struct mt_candidate *candidate)
{
    if (!candidate->arguments || !candidate->arguments[0] ||
        !mt_process_rules_is_interpreter(candidate->executable))
        return false;
    for (char *const *word = candidate->arguments + 1; *word; word++) {
        if (any_matches(test_commands, *word))
            return true;
        if (**word != '-' && !any_matches("-[WXIr]\0", word[-1]))
            return false;
    }
    return false;
}

bool mt_process_rules_wants(const struct mt_config *config, const struct mt_candidate *candidate)
{
    if (is_listed(config->ignore.text, candidate))
        return false;
    if (config->only.text[0])
        return is_listed(config->only.text, candidate);
    bool is_tool = mt_process_rules_is_tool(candidate);
    if (mt_process_rules_is_installed(candidate->executable))
        return ((candidate->is_command || candidate->is_started_again) && !is_tool &&
                !is_listed(wrappers, candidate)) ||
               runs_tests(candidate);
    return !is_tool || !any_matches(tool_places, candidate->executable);
}

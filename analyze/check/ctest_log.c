#include "check/ctest_log.h"

#include <sys/stat.h>

enum { FOLDER_LEVELS = 2, MOST_INTERPRETER_WORDS = 2, SLACK_S = 2, NS_PER_S = 1000000000 };

/* The tests that have one command, and the times that CTest ran it. */
struct command {
    GPtrArray *names; /* in the order in which they ended */
    GPtrArray *runs;  /* in the order in which they began */
};

struct run {
    struct command *command;
    uint64_t start_ns, end_ns; /* of all its processes */
};

struct logs {
    const struct mt_profile *profile;
    GHashTable *commands; /* by their words in quotes, as in the log */
    GHashTable *folders;  /* those that were tried */
};

static void free_command(void *pointer)
{
    struct command *command = pointer;
    g_ptr_array_unref(command->names);
    g_ptr_array_unref(command->runs);
    g_free(command);
}

static void add_test(struct logs *logs, char *name, const char *words)
{
    struct command *command = g_hash_table_lookup(logs->commands, words);
    if (!command) {
        command = g_new(struct command, 1);
        *command =
            (struct command){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
        g_hash_table_insert(logs->commands, g_strdup(words), command);
    }
    g_ptr_array_add(command->names, name);
}

static void read_log(struct logs *logs, const char *path)
{
    struct stat status;
    time_t start_s = (time_t)(logs->profile->start_unix_ns / NS_PER_S);
    time_t end_s = start_s + (time_t)(logs->profile->duration_ns / NS_PER_S) + SLACK_S;
    g_autofree char *text = NULL;
    gsize bytes;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_mtime < start_s - 1 ||
        status.st_mtime > end_s || !g_file_get_contents(path, &text, &bytes, NULL))
        return;
    g_autoptr(GRegex) entry = g_regex_new(
        "^\\d+/\\d+ Test: ([^\\n]*)\\nCommand: (\"(?s:.*?)\")\\nDirectory: ", G_REGEX_RAW | G_REGEX_MULTILINE,
        0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match_full(entry, text, (gssize)bytes, 0, 0, &match, NULL);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *words = g_match_info_fetch(match, 2);
        add_test(logs, g_match_info_fetch(match, 1), words);
    }
}

/* A dashboard run has a tag in its log's name. Returns false if the folder was tried before. */
static bool try_folder(struct logs *logs, const char *folder)
{
    char *real = realpath(folder, NULL);
    if (!real || !g_hash_table_add(logs->folders, real))
        return false;
    g_autofree char *temporary = g_build_filename(folder, "Testing", "Temporary", NULL);
    g_autoptr(GDir) listing = g_dir_open(temporary, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(temporary, name, NULL);
        if (g_str_equal(name, "LastTest.log") || g_pattern_match_simple("LastTest_*.log", name))
            read_log(logs, path);
    }
    return true;
}

static void try_below(struct logs *logs, const char *folder, unsigned levels)
{
    try_folder(logs, folder);
    g_autoptr(GDir) listing = levels ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            try_below(logs, path, levels - 1);
    }
}

static bool is_ctest(const struct mt_process *process)
{
    return g_str_equal(process->name, "ctest") && !process->forked;
}

/* The build folder is above a test program, among CTest's arguments, or near the current folder. */
static void find_logs(struct logs *logs)
{
    for (size_t i = 0; i < logs->profile->process_count; i++) {
        const struct mt_process *process = &logs->profile->processes[i];
        for (char *folder = g_path_get_dirname(process->executable); folder;) {
            g_autofree char *tried = folder;
            folder = try_folder(logs, tried) ? g_path_get_dirname(tried) : NULL;
        }
        for (const char *const *word = process->command; is_ctest(process) && *word; word++)
            try_folder(logs, g_str_has_prefix(*word, "--test-dir=") ? strchr(*word, '=') + 1 : *word);
    }
    try_below(logs, ".", FOLDER_LEVELS);
}

/* The kernel puts a script's interpreter before the words that CTest gave. NULL if no test has them. */
static struct run *begin_run(struct logs *logs, const struct mt_process *process)
{
    for (size_t first = 0; first <= MOST_INTERPRETER_WORDS && process->command[first]; first++) {
        g_autofree char *joined = g_strjoinv("\" \"", (char **)process->command + first);
        g_autofree char *words = g_strconcat("\"", joined, "\"", NULL);
        struct run run = {g_hash_table_lookup(logs->commands, words), process->start_ns, process->end_ns};
        if (run.command) {
            g_ptr_array_add(run.command->runs, g_memdup2(&run, sizeof run));
            return run.command->runs->pdata[run.command->runs->len - 1];
        }
    }
    return NULL;
}

/* By process, the run that it is part of, or NULL. */
static struct run **find_runs(struct logs *logs)
{
    const struct mt_process *processes = logs->profile->processes;
    struct run **runs = g_new0(struct run *, logs->profile->process_count);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL); /* image, by pid */
    for (size_t i = 0; i < logs->profile->process_count; i++) {
        const struct mt_process *process = &processes[i];
        const struct mt_process *parent = g_hash_table_lookup(latest, GINT_TO_POINTER(process->parent_pid));
        const struct mt_process *before = g_hash_table_lookup(latest, GINT_TO_POINTER(process->pid));
        bool is_exec = before && before->ending == MT_ENDING_EXEC && !before->forked;
        if (parent && is_ctest(parent) && !process->forked && !is_exec)
            runs[i] = begin_run(logs, process);
        if (!runs[i] && (is_exec || parent))
            runs[i] = runs[(is_exec ? before : parent) - processes];
        if (runs[i])
            runs[i]->end_ns = MAX(runs[i]->end_ns, process->end_ns);
        g_hash_table_insert(latest, GINT_TO_POINTER(process->pid), (void *)process);
    }
    return runs;
}

/* Tests with one command can be told apart only if they ran one after the other. */
static char *name_of(const struct run *run)
{
    GPtrArray *names = run->command->names, *runs = run->command->runs;
    bool is_in_order = runs->len == names->len;
    for (guint i = 1; i < runs->len; i++)
        is_in_order &= ((struct run *)runs->pdata[i - 1])->end_ns <= ((struct run *)runs->pdata[i])->start_ns;
    guint place;
    if (is_in_order && g_ptr_array_find(runs, run, &place))
        return g_strdup(names->pdata[place]);
    GString *choices = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        if (g_ptr_array_find_with_equal_func(names, names->pdata[i], g_str_equal, &place) && place == i)
            g_string_append_printf(choices, "%s%s", i ? " or " : "", (const char *)names->pdata[i]);
    return g_string_free(choices, FALSE);
}

void mt_ctest_log_name_processes(const struct mt_profile *profile, GPtrArray *titles)
{
    bool has_ctest = false;
    for (size_t i = 0; i < profile->process_count; i++)
        has_ctest |= is_ctest(&profile->processes[i]);
    if (!has_ctest)
        return;
    g_autoptr(GHashTable) commands = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_command);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    struct logs logs = {profile, commands, folders};
    find_logs(&logs);
    g_autofree struct run **runs = find_runs(&logs);
    for (size_t i = 0; i < profile->process_count; i++) {
        if (!runs[i])
            continue;
        g_free(titles->pdata[i]);
        titles->pdata[i] = name_of(runs[i]);
    }
}

#include "cli/memtrace/run_flags.h"

#include "cli/memtrace/command.h"

#include <errno.h>

GString *mt_run_flags_new(void)
{
    return g_string_new(g_getenv("MEMTRACE_OPTS"));
}

void mt_run_flags_add(GString *options, const char *key, const char *value)
{
    g_autoptr(GString) item = g_string_new(NULL);
    g_string_printf(item, "%s=%s", key, value);
    g_string_replace(item, ",", "\\,", 0);
    /* A backslash before the separator would escape it. */
    if (options->len > 0)
        g_string_append(options, g_str_has_suffix(options->str, "\\") ? " ," : ",");
    g_string_append(options, item->str);
}

static void count_complaint(const char *line, void *count)
{
    (void)line;
    ++*(unsigned *)count;
}

static unsigned complaints_about(const char *options)
{
    g_autofree struct mt_config *config = g_new(struct mt_config, 1);
    unsigned count = 0;
    mt_options_parse(options, config, count_complaint, &count);
    return count;
}

struct mt_config *mt_run_flags_read(const char *options)
{
    struct mt_config *config = g_new(struct mt_config, 1);
    mt_options_parse(options, config, count_complaint, &(unsigned){0});
    return config;
}

/* Bad items that were inherited are not the flags' fault: the tracer names them and goes on. */
bool mt_run_flags_try(GString *options, const char *key, const char *value)
{
    size_t length = options->len;
    unsigned before = complaints_about(options->str);
    mt_run_flags_add(options, key, value);
    if (complaints_about(options->str) == before)
        return true;
    g_string_truncate(options, length);
    return false;
}

/* `true` and `yes` are programs too, so the next word is the value only if a command can still follow. */
static bool may_be_boolean_value(char **rest)
{
    if (!rest[0] || !rest[1])
        return false;
    g_autofree char *program = g_find_program_in_path(rest[0]);
    return !program || g_strv_contains((const char *const *)rest + 1, "--");
}

static int take_option(struct mt_flag_use *use, struct mt_error *err)
{
    GString *options = *(GString **)use->request;
    const struct mt_option *option = &mt_options[use->flag->target];
    /* As typed, since the key of --meta.KEY is the user's. */
    const char *key = g_str_has_prefix(use->typed, "--") ? use->typed + 2 : option->key, *value = use->value;
    if (!value && option->value_name)
        return mt_fail(err, -EINVAL, "%s needs a value: %s", use->typed, option->valid);
    if (!value && may_be_boolean_value(use->rest) && mt_run_flags_try(options, key, *use->rest)) {
        use->rest++;
        return 0;
    }
    value = value ? value : "on";
    if (!mt_run_flags_try(options, key, value))
        return mt_fail(err, -EINVAL, "%s takes %s, not '%.80s'", use->typed, option->valid, value);
    return 0;
}

/* The values to complete, or NULL. */
static const char *const *words_of(const struct mt_option *option)
{
    static const char *const switches[] = {"on", "off", NULL};
    static const char *const signals[] = {"USR1", "USR2", "HUP", "WINCH", "none", NULL};
    static const char *const snapshots[] = {"on", "exit", "off", NULL};
    if (!option->value_name)
        return switches;
    if (g_str_equal(option->key, "snapshot"))
        return snapshots;
    if (g_str_equal(option->value_name, "SIGNAL"))
        return signals;
    /* A choice lists its values, as in "auto, exact or bytes". */
    g_autoptr(GString) list = g_string_new(option->valid);
    bool is_choice = g_string_replace(list, " or ", ",", 1);
    g_string_replace(list, ", ", ",", 0);
    return is_choice && !strchr(list->str, ' ') ? (const char *const *)g_strsplit(list->str, ",", -1) : NULL;
}

static struct mt_flag flag_for(size_t index)
{
    const struct mt_option *option = &mt_options[index];
    bool shows_default = !g_str_equal(option->fallback, "none") && !g_str_equal(option->fallback, "off");
    return (struct mt_flag){
        .name = g_strdelimit(g_strdup(option->key), "_", '-'),
        .value_name = option->value_name ? option->value_name : "[=off]",
        .help = shows_default ? g_strdup_printf("%s (default: %s)", option->help, option->fallback)
                              : option->help,
        .take = take_option,
        .target = index,
        .letter = g_str_equal(option->key, "out") ? 'o' : 0,
        .words = words_of(option),
        .checks_value = true,
    };
}

struct mt_flag_set mt_run_flag_set(void)
{
    static struct mt_flag *table;
    if (!table) {
        table = g_new0(struct mt_flag, mt_option_count + 1);
        for (size_t i = 0; i < mt_option_count; i++)
            table[i] = flag_for(i);
    }
    return (struct mt_flag_set){MT_SYNTAX_ANY_CASE, {table}, .refuse_unknown = mt_command_refuse_unknown};
}

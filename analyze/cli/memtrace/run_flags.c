#include "cli/memtrace/run_flags.h"

#include <errno.h>

#define META_PREFIX "meta."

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

bool mt_run_flags_remain(char ***words)
{
    const char *word = **words;
    if (g_strcmp0(word, "--") == 0) {
        ++*words;
        return false;
    }
    return word && word[0] == '-' && word[1];
}

static const struct mt_option *find_option(const char *name)
{
    g_autofree char *key = g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
    const char *wanted = g_str_has_prefix(key, META_PREFIX) ? META_PREFIX "KEY" : key;
    for (size_t i = 0; i < mt_option_count; i++)
        if (g_str_equal(mt_options[i].key, wanted))
            return &mt_options[i];
    return NULL;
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

int mt_run_flags_take(GString *options, char ***words, struct mt_error *err)
{
    const char *word = *(*words)++;
    size_t flag_length = strcspn(word, "=");
    g_autofree char *flag = g_strndup(word, flag_length);
    const char *key = g_str_equal(flag, "-o") ? "out" : g_str_has_prefix(flag, "--") ? flag + 2 : flag;
    const struct mt_option *option = find_option(key);
    if (!option)
        return mt_fail(err, -EINVAL, "unknown option %s; see 'memtrace --help'", flag);

    const char *value = word[flag_length] ? word + flag_length + 1 : NULL;
    if (!value && !option->value_name) {
        if (may_be_boolean_value(*words) && mt_run_flags_try(options, key, **words)) {
            ++*words;
            return 0;
        }
        value = "on";
    }
    if (!value && (!**words || g_str_equal(**words, "--")))
        return mt_fail(err, -EINVAL, "%s needs a value: %s", flag, option->valid);
    if (!value)
        value = *(*words)++;
    if (!mt_run_flags_try(options, key, value))
        return mt_fail(err, -EINVAL, "%s takes %s, not '%.80s'", flag, option->valid, value);
    return 0;
}

void mt_run_flags_print(FILE *out)
{
    for (const struct mt_option *option = mt_options; option < mt_options + mt_option_count; option++) {
        g_autofree char *name = g_strdelimit(g_strdup(option->key), "_", '-');
        g_autofree char *flag = g_strdup_printf("%s--%s%s%s", g_str_equal(name, "out") ? "-o, " : "", name,
                                                option->value_name ? " " : "[=off]",
                                                option->value_name ? option->value_name : "");
        fprintf(out, "  %-20s %s", flag, option->help);
        if (!g_str_equal(option->fallback, "none") && !g_str_equal(option->fallback, "off"))
            fprintf(out, " (default: %s)", option->fallback);
        fputc('\n', out);
    }
}

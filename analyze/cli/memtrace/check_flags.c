#include "cli/memtrace/check_flags.h"

#include "cli/memtrace/run_flags.h"

#include <errno.h>

struct flag;
/* `value` is NULL only for a flag that needs none. */
typedef int take_fn(struct mt_check_request *, const struct flag *, const char *value, struct mt_error *);

struct flag {
    const char *name, *value_name; /* a value in brackets is optional */
    take_fn *take;
    const char *help;
};

static int refuse(const struct flag *flag, const char *valid, const char *value, struct mt_error *err)
{
    return mt_fail(err, -EINVAL, "--%s takes %s, not '%.80s'", flag->name, valid, value);
}

static int take_suppressions(struct mt_check_request *request, G_GNUC_UNUSED const struct flag *flag,
                             const char *value, struct mt_error *err)
{
    request->has_files = true;
    return mt_suppressions_load(request->config.suppressions, value, err);
}

static int take_junit(struct mt_check_request *request, G_GNUC_UNUSED const struct flag *flag,
                      const char *value, G_GNUC_UNUSED struct mt_error *err)
{
    request->junit_path = value;
    request->config.all_tests = true;
    return 0;
}

static int take_glob(struct mt_check_request *request, const struct flag *flag, const char *value,
                     struct mt_error *err)
{
    return mt_run_flags_try(request->options, flag->name, value)
               ? 0
               : refuse(flag, "globs of under 8192 bytes in all", value, err);
}

static int take_limit(struct mt_check_request *request, const struct flag *flag, const char *value,
                      struct mt_error *err)
{
    struct mt_check_config *config = &request->config;
    uint64_t *limit =
        g_str_equal(flag->name, "max-peak") ? &config->max_peak_bytes : &config->max_retained_bytes;
    g_autofree char *text = g_strstrip(g_strdup(value));
    return mt_parse_size((struct mt_span){text, strlen(text)}, limit) < 0
               ? refuse(flag, "a size, such as 512k or 1.5M", value, err)
               : 0;
}

static int take_generate(struct mt_check_request *request, const struct flag *flag, const char *value,
                         struct mt_error *err)
{
    /* Valgrind's flag of this name takes yes, all and no. */
    static const struct {
        const char *word;
        enum mt_generate generate;
    } words[] = {{"lsan", MT_GENERATE_LSAN},
                 {"valgrind", MT_GENERATE_VALGRIND},
                 {"yes", MT_GENERATE_AS_GIVEN},
                 {"all", MT_GENERATE_VALGRIND},
                 {"no", MT_GENERATE_NONE}};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(value ? value : "yes", words[i].word) == 0) {
            request->generate = words[i].generate;
            return 0;
        }
    }
    return refuse(flag, "lsan or valgrind", value, err);
}

static int take_reachable(struct mt_check_request *request, const struct flag *flag, const char *value,
                          struct mt_error *err)
{
    request->config.reachable = true;
    return value && g_ascii_strcasecmp(value, "yes") != 0 ? refuse(flag, "no value", value, err) : 0;
}

static int take_pid(struct mt_check_request *request, const struct flag *flag, const char *value,
                    struct mt_error *err)
{
    guint64 pid;
    if (!g_ascii_string_to_unsigned(value, 10, 1, INT_MAX, &pid, NULL))
        return refuse(flag, "a process's id", value, err);
    request->config.pid = (int)pid;
    return 0;
}

static const struct flag flags[] = {
    {"suppressions", " FILE", take_suppressions, "a LeakSanitizer or Valgrind file; may be repeated"},
    {"gen-suppressions", "[=lsan|valgrind]", take_generate, "print suppressions for the leaks on stdout"},
    {"junit", " FILE", take_junit, "also write the verdict as JUnit XML"},
    {"only", " GLOB", take_glob, "judge only these programs, installed or not; may be repeated"},
    {"ignore", " GLOB", take_glob, "do not judge these programs; may be repeated"},
    {"max-retained", " SIZE", take_limit, "fail if a process holds more at its end"},
    {"max-peak", " SIZE", take_limit, "fail if a process ever holds more"},
    {"show-reachable", "", take_reachable, "show what each test leaves reachable"},
    {"pid", " N", take_pid, "judge only this process's last program"},
};

/* A process's id is known only after the run. */
static bool applies(const struct flag *flag, bool launches)
{
    return !launches || flag->take != take_pid;
}

static const struct flag *find_flag(const char *word, bool launches)
{
    g_autofree char *name = g_strdelimit(g_ascii_strdown(word, (gssize)strcspn(word, "=")), "_", '-');
    for (const struct flag *flag = flags; flag < flags + G_N_ELEMENTS(flags); flag++)
        if (applies(flag, launches) && g_str_has_prefix(name, "--") && g_str_equal(name + 2, flag->name))
            return flag;
    return NULL;
}

static int take_flag(struct mt_check_request *request, char ***words, struct mt_error *err)
{
    const struct flag *flag = find_flag(**words, request->launches);
    if (!flag && request->launches)
        return mt_run_flags_take(request->options, words, err);
    if (!flag)
        return mt_fail(err, -EINVAL, "unknown option %s; see 'memtrace verdict --help'", **words);
    const char *equals = strchr(*(*words)++, '=');
    const char *value = equals ? equals + 1 : NULL;
    bool needs_value = flag->value_name[0] == ' ';
    if (needs_value && !value && **words && !g_str_equal(**words, "--"))
        value = *(*words)++;
    if (needs_value && (!value || !*value))
        return mt_fail(err, -EINVAL, "--%s needs a value:%s", flag->name, flag->value_name);
    return flag->take(request, flag, value, err);
}

int mt_check_flags_take(struct mt_check_request *request, char ***words, struct mt_error *err)
{
    int rc = 0;
    while (rc == 0 && mt_run_flags_remain(words))
        rc = take_flag(request, words, err);
    return rc;
}

int mt_check_request_finish(struct mt_check_request *request, struct mt_error *err)
{
    request->config.rules = mt_run_flags_read(request->options->str);
    const char *inherited = request->config.rules->suppressions, *lsan_options = g_getenv("LSAN_OPTIONS");
    int rc = *inherited && !request->has_files
                 ? mt_suppressions_load(request->config.suppressions, inherited, err)
                 : 0;
    g_autofree char *path = lsan_options ? mt_suppressions_named_in(lsan_options) : NULL;
    struct mt_error fault;
    if (rc == 0 && path && (rc = mt_suppressions_load(request->config.suppressions, path, &fault)) < 0)
        mt_fail(err, rc, "LSAN_OPTIONS: %.1000s", fault.message);
    return rc;
}

struct mt_check_request mt_check_request_new(bool launches)
{
    return (struct mt_check_request){
        .config = {.suppressions = mt_suppressions_new(),
                   .max_retained_bytes = MT_NO_LIMIT,
                   .max_peak_bytes = MT_NO_LIMIT},
        .options = mt_run_flags_new(),
        .launches = launches,
    };
}

void mt_check_request_clear(struct mt_check_request *request)
{
    g_ptr_array_unref(request->config.suppressions);
    g_free((void *)request->config.rules);
    g_string_free(request->options, TRUE);
}

static void print_flags(FILE *out, bool launches)
{
    for (const struct flag *flag = flags; flag < flags + G_N_ELEMENTS(flags); flag++) {
        g_autofree char *usage = g_strconcat("--", flag->name, flag->value_name, NULL);
        if (applies(flag, launches))
            fprintf(out, "  %-20s%s %s\n", usage, strlen(usage) > 20 ? "\n                      " : "",
                    flag->help);
    }
}

void mt_check_flags_print(FILE *out)
{
    print_flags(out, true);
    fputs("  and those of run. The trace is kept only with --out.\n", out);
}

void mt_check_flags_print_for_verdict(FILE *out)
{
    print_flags(out, false);
}

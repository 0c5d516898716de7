#include "cli/memtrace/check_flags.h"

#include "cli/memtrace/run_flags.h"

#include <errno.h>

static int refuse(const struct mt_flag_use *use, const char *valid, struct mt_error *err)
{
    return mt_fail(err, -EINVAL, "--%s takes %s, not '%.80s'", use->flag->name, valid, use->value);
}

static int take_suppressions(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_check_request *request = use->request;
    request->has_files = true;
    return mt_suppressions_load(request->config.suppressions, use->value, err);
}

static int take_junit(struct mt_flag_use *use, G_GNUC_UNUSED struct mt_error *err)
{
    struct mt_check_request *request = use->request;
    request->junit_path = use->value;
    request->config.all_tests = true;
    return 0;
}

static int take_glob(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_check_request *request = use->request;
    return mt_run_flags_try(request->options, use->flag->name, use->value)
               ? 0
               : refuse(use, "globs of under 8192 bytes in all", err);
}

static int take_size(struct mt_flag_use *use, struct mt_error *err)
{
    g_autofree char *text = g_strstrip(g_strdup(use->value));
    return mt_parse_size((struct mt_span){text, strlen(text)}, mt_flag_target(use)) < 0
               ? refuse(use, "a size, such as 512k or 1.5M", err)
               : 0;
}

static int take_generate(struct mt_flag_use *use, struct mt_error *err)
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
    struct mt_check_request *request = use->request;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(use->value ? use->value : "yes", words[i].word) == 0) {
            request->generate = words[i].generate;
            return 0;
        }
    }
    return refuse(use, "lsan or valgrind", err);
}

/* Valgrind's users write --show-reachable=yes. */
static int take_reachable(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_check_request *request = use->request;
    request->config.reachable = true;
    return use->value && g_ascii_strcasecmp(use->value, "yes") != 0 ? refuse(use, "no value", err) : 0;
}

/* A bad expression must stop `check` before the command runs. */
static int take_alloc_fn(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_check_request *request = use->request;
    g_autoptr(GRegex) regex = g_regex_new(use->value, G_REGEX_RAW, 0, NULL);
    if (!regex)
        return refuse(use, "a regular expression", err);
    g_ptr_array_add(request->config.alloc_fns, (void *)use->value);
    return 0;
}

static int take_pid(struct mt_flag_use *use, struct mt_error *err)
{
    struct mt_check_request *request = use->request;
    guint64 pid;
    if (!g_ascii_string_to_unsigned(use->value, 10, 1, INT_MAX, &pid, NULL))
        return refuse(use, "a process's id", err);
    request->config.pid = (int)pid;
    return 0;
}

#define AT(member) offsetof(struct mt_check_request, member)

static const char *const dialects[] = {"lsan", "valgrind", NULL};

/* clang-format off */
static const struct mt_flag shared_flags[] = {
    {"suppressions", "FILE", "a LeakSanitizer or Valgrind file; may be repeated", .take = take_suppressions},
    {"gen-suppressions", "[=lsan|valgrind]", "print suppressions for the leaks on stdout",
     .take = take_generate, .words = dialects},
    {"junit", "FILE", "also write the verdict as JUnit XML", .take = take_junit},
    {"only", "GLOB", "judge only these programs, installed or not; may be repeated", .take = take_glob},
    {"ignore", "GLOB", "do not judge these programs; may be repeated", .take = take_glob},
    {"max-retained", "SIZE", "fail if a process holds more at its end",
     .take = take_size, .target = AT(config.max_retained_bytes)},
    {"max-peak", "SIZE", "fail if a process ever holds more",
     .take = take_size, .target = AT(config.max_peak_bytes)},
    {"show-reachable", NULL, "show what each test leaves reachable, with its stacks",
     .take = take_reachable, .checks_value = true},
    {"show-stacks", NULL, "show each leak's whole stack, one frame a line",
     .take = mt_flag_set_true, .target = AT(config.whole_stacks)},
    {"alloc-fn", "REGEX", "charge a wrapper such as xmalloc to its caller; may be repeated", .take = take_alloc_fn},
    {"quiet", NULL, "leave out the closing line of a run that passes", .take = mt_flag_set_true, .target = AT(quiet)},
    {0},
};

/* A process's id is known only after the run. */
static const struct mt_flag verdict_flags[] = {
    {"pid", "N", "judge only this process's last program", .take = take_pid},
    {0},
};
/* clang-format on */

struct mt_flag_set mt_check_flag_set(void)
{
    _Static_assert(AT(options) == 0, "the flags of run look for the options at the start");
    struct mt_flag_set run = mt_run_flag_set();
    return (struct mt_flag_set){MT_SYNTAX_ANY_CASE,
                                {shared_flags, run.tables[0]},
                                "and those of run. The trace is kept only with --out.",
                                run.refuse_unknown};
}

static int refuse_unknown(const char *word, struct mt_error *err)
{
    return mt_fail(err, -EINVAL, "unknown option %s; see 'memtrace verdict --help'", word);
}

struct mt_flag_set mt_verdict_flag_set(void)
{
    return (struct mt_flag_set){
        MT_SYNTAX_ANY_CASE, {shared_flags, verdict_flags}, .refuse_unknown = refuse_unknown};
}

int mt_check_request_finish(struct mt_check_request *request, struct mt_error *err)
{
    g_ptr_array_add(request->config.alloc_fns, NULL);
    request->config.all_stacks = request->generate != MT_GENERATE_NONE;
    request->config.rules = mt_run_flags_read(request->options->str);
    const char *inherited = request->config.rules->suppressions;
    int rc = *inherited && !request->has_files
                 ? mt_suppressions_load(request->config.suppressions, inherited, err)
                 : 0;
    return rc < 0 ? rc : mt_suppressions_load_inherited(request->config.suppressions, err);
}

struct mt_check_request mt_check_request_new(void)
{
    return (struct mt_check_request){
        .config = {.suppressions = mt_suppressions_new(),
                   .alloc_fns = g_ptr_array_new(),
                   .max_retained_bytes = MT_NO_LIMIT,
                   .max_peak_bytes = MT_NO_LIMIT},
        .options = mt_run_flags_new(),
    };
}

void mt_check_request_clear(struct mt_check_request *request)
{
    g_ptr_array_unref(request->config.suppressions);
    g_ptr_array_unref(request->config.alloc_fns);
    g_free((void *)request->config.rules);
    g_string_free(request->options, TRUE);
}

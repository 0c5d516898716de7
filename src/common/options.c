#include "common/options.h"

#include "common/line.h"

#include <errno.h>
#include <signal.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])

enum { DEFAULT_BYTES_INTERVAL = 512 << 10, MODE_NOT_GIVEN = MT_MODE_CUSTOM + 1, MOST_QUOTED_BYTES = 80 };

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Letter case does not matter, and a flag's dash stands for a key's underscore. */
static int folded(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c == '-' ? '_' : c;
}

static struct mt_span after(struct mt_span span, size_t count)
{
    return (struct mt_span){span.text + count, span.length - count};
}

static struct mt_span trimmed(struct mt_span span)
{
    while (span.length && is_space(span.text[0]))
        span = after(span, 1);
    while (span.length && is_space(span.text[span.length - 1]))
        span.length--;
    return span;
}

static bool starts_with(struct mt_span span, const char *word)
{
    for (size_t i = 0; word[i]; i++)
        if (i == span.length || folded(span.text[i]) != word[i])
            return false;
    return true;
}

static bool is_word(struct mt_span span, const char *word)
{
    return span.length == strlen(word) && starts_with(span, word);
}

static int index_of(struct mt_span span, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] && is_word(span, words[i]))
            return (int)i;
    return -EINVAL;
}

/* Takes the digits at the start of `*span`. */
static int take_whole(struct mt_span *span, uint64_t *value)
{
    if (!span->length || !is_digit(span->text[0]))
        return -EINVAL;
    for (*value = 0; span->length && is_digit(span->text[0]); *span = after(*span, 1))
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, span->text[0] - '0', value))
            return -ERANGE;
    return 0;
}

int mt_parse_size(struct mt_span text, uint64_t *bytes)
{
    static const char *const units[] = {"",    "b", "b",  "k",   "kb", "kib", "m",  "mb",
                                        "mib", "g", "gb", "gib", "t",  "tb",  "tib"};
    uint64_t whole;
    double fraction = 0;
    text = trimmed(text);
    int rc = take_whole(&text, &whole);
    if (rc < 0)
        return rc;
    if (starts_with(text, ".")) {
        double place = 1;
        for (text = after(text, 1); text.length && is_digit(text.text[0]); text = after(text, 1))
            fraction += (text.text[0] - '0') / (place *= 10);
    }
    int unit = index_of(trimmed(text), units, COUNT(units));
    if (unit < 0 || (unit < 3 && fraction > 0))
        return -EINVAL;
    uint64_t scale = UINT64_C(1) << 10 * (unit / 3);
    if (__builtin_mul_overflow(whole, scale, &whole) ||
        __builtin_add_overflow(whole, (uint64_t)(fraction * (double)scale), bytes))
        return -ERANGE;
    return 0;
}

static void *field_of(const struct mt_option *option, struct mt_config *config)
{
    return (char *)config + option->offset;
}

static int set_in_range(const struct mt_option *option, uint64_t value, struct mt_config *config)
{
    if (value < option->least || value > option->most)
        return -ERANGE;
    *(uint64_t *)field_of(option, config) = value;
    return 0;
}

static int parse_size(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    uint64_t bytes;
    int rc = mt_parse_size(value, &bytes);
    return rc < 0 ? rc : set_in_range(option, bytes, config);
}

static int parse_count(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    uint64_t count;
    return take_whole(&value, &count) < 0 || value.length ? -EINVAL : set_in_range(option, count, config);
}

static int parse_seed(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    bool is_random = is_word(value, "random");
    if (!is_random && parse_count(option, value, config) < 0)
        return -EINVAL;
    config->seeded = !is_random;
    return 0;
}

static const char *const switch_words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};

static int parse_boolean(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    int index = index_of(value, switch_words, COUNT(switch_words));
    if (index < 0)
        return index;
    *(bool *)field_of(option, config) = index % 2;
    return 0;
}

static int parse_mode(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    static const char *const words[] = {"auto", "exact", "bytes", "object", "custom"};
    int index = index_of(value, words, COUNT(words));
    if (index < 0)
        return index;
    *(enum mt_mode *)field_of(option, config) = (enum mt_mode)index;
    return 0;
}

static int parse_snapshot(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    int word = index_of(value, switch_words, COUNT(switch_words));
    uint64_t bytes = 0;
    bool is_exit = is_word(value, "exit");
    if (word < 0 && !is_exit &&
        (mt_parse_size(value, &bytes) < 0 || bytes < option->least || bytes > option->most))
        return -EINVAL;
    config->snapshot = is_exit                ? MT_SNAPSHOT_AT_EXIT
                       : word < 0 || word % 2 ? MT_SNAPSHOT_ON
                                              : MT_SNAPSHOT_OFF;
    config->snapshot_bytes = bytes;
    return 0;
}

static int parse_signal(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    /* Not the signals of faults: a handler that returns would run the faulting instruction for ever. */
    static const char *const names[] = {
        [0] = "none",           [SIGHUP] = "hup",     [SIGINT] = "int",   [SIGQUIT] = "quit",
        [SIGUSR1] = "usr1",     [SIGUSR2] = "usr2",   [SIGALRM] = "alrm", [SIGTERM] = "term",
        [SIGTTIN] = "ttin",     [SIGTTOU] = "ttou",   [SIGURG] = "urg",   [SIGPROF] = "prof",
        [SIGVTALRM] = "vtalrm", [SIGWINCH] = "winch", [SIGIO] = "io",     [SIGPWR] = "pwr"};
    enum { FIRST_REAL_TIME = 34, LAST_REAL_TIME = 64 };
    int number = index_of(starts_with(value, "sig") ? after(value, 3) : value, names, COUNT(names));
    uint64_t given;
    if (number < 0 && take_whole(&value, &given) == 0 && !value.length &&
        (given < COUNT(names) ? names[given] != NULL : given >= FIRST_REAL_TIME && given <= LAST_REAL_TIME))
        number = (int)given;
    if (number < 0)
        return number;
    *(int *)field_of(option, config) = number;
    return 0;
}

static bool is_escaped_comma(struct mt_span span, size_t at)
{
    return span.text[at] == '\\' && at + 1 < span.length && span.text[at + 1] == ',';
}

static int copy_text(struct mt_span value, char *out, size_t capacity)
{
    if (value.length >= capacity)
        return -ERANGE;
    for (size_t i = 0; i < value.length; i++)
        if (!is_escaped_comma(value, i))
            *out++ = value.text[i];
    *out = '\0';
    return 0;
}

static int parse_path(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    return value.length ? copy_text(value, field_of(option, config), PATH_MAX) : -EINVAL;
}

static int parse_judge(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    if (!is_word(value, "system_rules"))
        return parse_boolean(option, value, config);
    config->judge = true;
    return 0;
}

static int parse_glob(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    struct mt_globs *globs = field_of(option, config);
    size_t used = 0;
    while (globs->text[used])
        used += strlen(globs->text + used) + 1;
    char *glob = globs->text + used;
    int rc = value.length ? copy_text(value, glob, sizeof globs->text - used - 1) : -EINVAL;
    glob[rc == 0 ? strlen(glob) + 1 : 0] = '\0';
    return rc;
}

static size_t key_length(struct mt_span item)
{
    size_t length = 0;
    while (length < item.length && item.text[length] != '=' && item.text[length] != ':')
        length++;
    return length;
}

/* `value` is all that follows "meta.": KEY=TEXT. */
static int parse_meta(const struct mt_option *option, struct mt_span value, struct mt_config *config)
{
    (void)option;
    struct mt_meta meta;
    size_t length = key_length(value);
    struct mt_span key = trimmed((struct mt_span){value.text, length});
    if (!key.length || length == value.length || copy_text(key, meta.key, sizeof meta.key) < 0 ||
        copy_text(trimmed(after(value, length + 1)), meta.value, sizeof meta.value) < 0)
        return -EINVAL;
    for (char *c = meta.key; *c; c++)
        if (*c != '-')
            *c = (char)folded(*c);
    size_t index = 0;
    while (index < config->meta_count && strcmp(config->meta[index].key, meta.key) != 0)
        index++;
    if (index == MT_MAX_META)
        return -ERANGE;
    config->meta[index] = meta;
    config->meta_count += index == config->meta_count;
    return 0;
}

enum { KEYS_OF_CHECK = 5 };

#define AT(field) offsetof(struct mt_config, field)
#define BOOLEAN(field, fallback, help)                                                                    \
    {                                                                                                     \
#field, NULL, fallback, "1/0, true/false, yes/no or on/off", help, parse_boolean, AT(field), 0, 0 \
    }

// clang-format off
const struct mt_option mt_options[] = {
    {"out", "PATH", "trace.bin", "a path of under 4096 bytes",
     "the trace's file or folder; %p is the pid, %e the program, %t the time", parse_path, AT(out), 0, 0},
    {"mode", "MODE", "auto", "auto, exact, bytes, object or custom",
     "auto, exact, bytes, object or custom", parse_mode, AT(mode), 0, 0},
    {"interval", "SIZE", "512k bytes, or 1 call", "a size from 1 to 1T, such as 512k",
     "mean bytes or calls between samples", parse_size, AT(interval), 1, UINT64_C(1) << 40},
    {"seed", "N", "random", "a whole number, or random",
     "fixes the sampler's randomness", parse_seed, AT(seed), 0, UINT64_MAX},
    {"depth", "N", "256", "a number from 1 to 4096",
     "most frames kept, innermost first", parse_count, AT(depth), 1, MT_MAX_DEPTH},
    BOOLEAN(timing, "off", "also record lifetimes and on-CPU time in the allocator"),
    BOOLEAN(mmap, "on", "also record the program's own anonymous mappings"),
    BOOLEAN(interpreters, "on", "Python and Ruby frames in stacks, and the heap python"),
    BOOLEAN(jit, "off", "make node and java name their generated code"),
    BOOLEAN(ruby_objects, "off", "also record Ruby objects, as the heap ruby"),
    BOOLEAN(paused, "off", "record no allocations until started"),
    {"signal", "SIGNAL", "none", "a signal that can be caught and is no fault, such as USR2",
     "a signal that toggles recording", parse_signal, AT(signal), 0, 0},
    {"max_size", "SIZE", "1G", "a size from 1M to 1T, such as 32M",
     "cap on one process's trace; old history is condensed", parse_size, AT(max_size), 1 << 20, UINT64_C(1) << 40},
    {"snapshot", "WHEN", "off", "on, off, exit, or a size such as 2G",
     "on: allow snapshots; exit or a size: also take one then", parse_snapshot, AT(snapshot), 2, UINT64_C(1) << 48},
    BOOLEAN(leaks, "off", "record exactly, and check for leaks at exit"),
    {"suppressions", "FILE", "none", "a path of under 4096 bytes",
     "a LeakSanitizer or Valgrind suppression file", parse_path, AT(suppressions), 0, 0},
    {"exitcode", "N", "23", "a number from 0 to 255",
     "exit status for leaks", parse_count, AT(exitcode), 0, 255},
    BOOLEAN(report, "off", "print the summary on stderr at exit"),
    {"meta.KEY", "TEXT", "none", "up to 16 keys of up to 63 bytes, each with up to 255 bytes of text",
     "free text, shown in reports", parse_meta, AT(meta), 0, 0},

    {"judge", "RULES", "none", "system-rules or off", NULL, parse_judge, AT(judge), 0, 0},
    {"copies", "FOLDER", "none", "a path", NULL, parse_path, AT(copies), 0, 0},
    {"copy_programs", NULL, "none", "on or off", NULL, parse_boolean, AT(copy_programs), 0, 0},
    {"only", "GLOB", "none", "globs of under 8192 bytes in all", NULL, parse_glob, AT(only), 0, 0},
    {"ignore", "GLOB", "none", "globs of under 8192 bytes in all", NULL, parse_glob, AT(ignore), 0, 0},
};
// clang-format on
const size_t mt_option_count = COUNT(mt_options) - KEYS_OF_CHECK;

static void set_defaults(struct mt_config *config)
{
    /* Most of the struct is room for texts, whose pages a process need never touch. */
    memset(config, 0, offsetof(struct mt_config, meta));
    config->only.text[0] = config->ignore.text[0] = '\0';
    /* Other fallbacks describe the zero that is already there. */
    for (const struct mt_option *option = mt_options; option < mt_options + mt_option_count; option++)
        if (strcmp(option->fallback, "none") != 0)
            option->parse(option, (struct mt_span){option->fallback, strlen(option->fallback)}, config);
    config->mode = (enum mt_mode)MODE_NOT_GIVEN;
}

static void settle_mode(struct mt_config *config)
{
    config->scans = config->leaks || config->snapshot;
    if (config->scans)
        config->mode = MT_MODE_EXACT;
    else if ((int)config->mode == MODE_NOT_GIVEN)
        config->mode = config->interval ? MT_MODE_BYTES : MT_MODE_AUTO;
    if (config->mode != MT_MODE_BYTES && config->mode != MT_MODE_OBJECT)
        config->interval = 0;
    else if (!config->interval)
        config->interval = config->mode == MT_MODE_BYTES ? DEFAULT_BYTES_INTERVAL : 1;
}

void mt_options_record_nothing(struct mt_config *config)
{
    config->mode = MT_MODE_CUSTOM;
    config->leaks = config->scans = config->mmap = config->timing = config->report = false;
    config->snapshot = MT_SNAPSHOT_OFF;
    config->snapshot_bytes = 0;
}

static void describe_bad_item(struct mt_span item, const struct mt_option *option, struct mt_line *line)
{
    mt_line_add(line, "bad option '");
    mt_line_add_printable(line, item.text, item.length < MOST_QUOTED_BYTES ? item.length : MOST_QUOTED_BYTES);
    mt_line_add(line, item.length > MOST_QUOTED_BYTES ? "...': " : "': ");
    if (option) {
        mt_line_add(line, option->key);
        mt_line_add(line, " takes ");
        mt_line_add(line, option->valid);
        return;
    }
    for (size_t i = 0; i < mt_option_count; i++) {
        mt_line_add(line, i ? ", " : "the keys are ");
        mt_line_add(line, mt_options[i].key);
    }
}

/* Sets `*matched` to the item's row, if it has one. */
static int parse_item(struct mt_span item, struct mt_config *config, const struct mt_option **matched)
{
    size_t length = key_length(item);
    struct mt_span key = trimmed((struct mt_span){item.text, length});
    for (const struct mt_option *option = mt_options; option < mt_options + COUNT(mt_options); option++) {
        bool is_meta = option->parse == parse_meta;
        if (is_meta ? !starts_with(key, "meta.") : !is_word(key, option->key))
            continue;
        *matched = option;
        if (is_meta)
            return parse_meta(option, after(item, strlen("meta.")), config);
        if (length < item.length)
            return option->parse(option, trimmed(after(item, length + 1)), config);
        return option->value_name ? -EINVAL : option->parse(option, (struct mt_span){"on", 2}, config);
    }
    return -EINVAL;
}

int mt_options_parse(const char *text, struct mt_config *config, mt_complain_fn *complain, void *context)
{
    struct mt_span rest = {text, text ? strnlen(text, MT_MAX_OPTIONS_BYTES + 1) : 0};
    int rc = 0;
    set_defaults(config);
    if (rest.length > MT_MAX_OPTIONS_BYTES) {
        complain("the options are longer than the limit of 32768 bytes", context);
        rest.length = 0;
        rc = -EINVAL;
    }
    while (rest.length) {
        size_t length = 0;
        while (length < rest.length && rest.text[length] != ',')
            length += is_escaped_comma(rest, length) ? 2 : 1;
        struct mt_span item = trimmed((struct mt_span){rest.text, length});
        rest = after(rest, length < rest.length ? length + 1 : length);
        const struct mt_option *option = NULL;
        if (item.length && parse_item(item, config, &option) < 0) {
            char buffer[512];
            struct mt_line line = mt_line_over(buffer, sizeof buffer);
            describe_bad_item(item, option, &line);
            complain(buffer, context);
            rc = -EINVAL;
        }
    }
    settle_mode(config);
    return rc;
}

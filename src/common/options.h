/* options.h: the one table behind MEMTRACE_OPTS, the launcher's flags and their help.
 * Nothing here allocates or depends on the locale, since it runs inside the first malloc. */
#pragma once

#include "common/format.h"

#include <limits.h>

enum { MT_MAX_META = 16, MT_MAX_META_KEY_BYTES = 63, MT_MAX_OPTIONS_BYTES = 32768 };

/* Each ends in a zero byte, and an empty one ends the list. */
struct mt_globs {
    char text[2 * PATH_MAX];
};

enum mt_snapshot_option { MT_SNAPSHOT_OFF, MT_SNAPSHOT_ON, MT_SNAPSHOT_AT_EXIT };

struct mt_config {
    char out[PATH_MAX];
    enum mt_mode mode;
    uint64_t interval; /* 0 in modes that have none */
    uint64_t seed;
    bool seeded;
    uint64_t depth;
    bool timing, mmap, interpreters, ruby_objects, jit, paused, leaks, report;
    enum mt_snapshot_option snapshot;
    uint64_t snapshot_bytes; /* at which one is taken; or 0 */
    bool scans;              /* `leaks` or `snapshot` */
    int signal;
    uint64_t max_size;
    char suppressions[PATH_MAX];
    uint64_t exitcode;
    /* Set by `memtrace check`: scan only the processes that process_rules.h picks, print nothing, keep the
     * status. */
    bool judge;
    char copies[PATH_MAX]; /* its folder for copies of modules' files */
    bool copy_programs;    /* those that do not leak too */
    size_t meta_count;

    /* From here on, only what is in use is initialised. */
    struct mt_meta {
        char key[MT_MAX_META_KEY_BYTES + 1], value[MT_MAX_NAME_BYTES + 1];
    } meta[MT_MAX_META];
    struct mt_globs only, ignore; /* for `judge` */
};

/* Text that need not end in a zero byte. */
struct mt_span {
    const char *text;
    size_t length;
};

struct mt_option {
    const char *key;
    const char *value_name; /* NULL for a boolean, whose flag needs no value */
    const char *fallback;   /* the default, as help shows it */
    const char *valid;      /* completes "KEY takes ..." */
    const char *help;
    int (*parse)(const struct mt_option *, struct mt_span value, struct mt_config *);
    size_t offset;
    uint64_t least, most;
};

extern const struct mt_option mt_options[];
extern const size_t mt_option_count; /* of those for users; the keys of `memtrace check` come after them */

/* Receives one line, without a newline, that names a bad item and what is valid. */
typedef void mt_complain_fn(const char *line, void *context);

/* Fills `config` from the defaults and `text`, which may be NULL. Later items win, and bad ones are passed
 * over. `\,` stands for a comma inside a value. Returns 0, or -EINVAL if there was a complaint. */
int mt_options_parse(const char *text, struct mt_config *config, mt_complain_fn *complain, void *context);

/* For a process that is to record only who it is and how it ends. */
void mt_options_record_nothing(struct mt_config *config);

/* `4096`, `512k`, `512 KB`, `1.5MiB`. Returns 0, -EINVAL or -ERANGE. */
int mt_parse_size(struct mt_span text, uint64_t *bytes);

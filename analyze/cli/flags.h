/* flags.h: the one flag parser. A command lists its flags in a table, from which its parsing, its --help and
 * its bash completion all follow. To add a flag, add a row.
 * GLib's parser is not used: it has no abbreviations, cannot ignore letter case, and words errors its own
 * way. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct mt_flag;

/* One flag as it appears on a command line. */
struct mt_flag_use {
    const struct mt_flag *flag;
    const char *typed; /* without any "=VALUE" */
    const char *value; /* or NULL */
    char **rest;       /* the words that follow. A flag may take more by moving this on */
    void *request;     /* what the command collects its flags in */
};

/* Stores a flag in the request, or returns a negative errno. */
typedef int mt_flag_fn(struct mt_flag_use *use, struct mt_error *err);

/* A table of these ends in a row of zeros. A row with only `help` is a heading in the help. */
struct mt_flag {
    const char *name; /* one like "meta.KEY" matches whatever follows the dot */
    /* NULL if it takes no value. A value like "[=off]" is optional, and must be joined on with "=".
     * FILE, PATH and TRACE are completed as files, and DIR as folders. */
    const char *value_name;
    const char *help; /* NULL lists its words */
    mt_flag_fn *take;
    size_t target;                          /* for `take`: mostly an offset in the request */
    char letter;                            /* its short form, or 0 */
    const char *const *words;               /* the values to complete and to choose from, ending in NULL */
    const char *const *(*list_words)(void); /* in place of `words`, if they come from another table */
    bool checks_value;                      /* `take` itself refuses a missing, empty or unwanted value */
};

/* The two programs were released with different rules, and both must keep working. */
enum mt_flag_syntax {
    MT_SYNTAX_ANY_CASE, /* whole names in any letter case, with _ for -; "--" is never a value */
    MT_SYNTAX_GNU,      /* as getopt_long(): unambiguous abbreviations, -oVALUE and grouped letters */
};

enum { MT_MAX_FLAG_TABLES = 2 };

/* All the flags of one command. */
struct mt_flag_set {
    enum mt_flag_syntax syntax;
    const struct mt_flag *tables[MT_MAX_FLAG_TABLES]; /* of two rows with one name, the first counts */
    const char *second_table_help;                    /* a line to print in place of that table; or NULL */
    int (*refuse_unknown)(const char *word, struct mt_error *err);
};

enum { MT_FLAGS_ENDED = 1 };

/* Takes the flags at `*words`, which end in NULL, and leaves `*words` at the first word that is not one.
 * Returns 0, MT_FLAGS_ENDED if it stopped by stepping over "--", or a negative errno. */
int mt_flags_parse(const struct mt_flag_set *set, char ***words, void *request, struct mt_error *err);

/* A line for each flag. Its description starts after `usage_columns`. */
void mt_flags_print_help(const struct mt_flag_set *set, int usage_columns, FILE *out);

/* Common values for `take`. They store at the offset `target`: true, the value, or the value in
 * a GPtrArray. */
mt_flag_fn mt_flag_set_true, mt_flag_set_text, mt_flag_add_text;

/* Stores an int from 1 up. */
mt_flag_fn mt_flag_set_number;

static inline void *mt_flag_target(const struct mt_flag_use *use)
{
    return (char *)use->request + use->flag->target;
}

/* The index of the value among the flag's words, whatever its case; or -EINVAL. */
int mt_flag_choose(const struct mt_flag_use *use, struct mt_error *err);

/* The flag that `typed`, such as "--out" or "-o", stands for; or NULL. */
const struct mt_flag *mt_flags_find(const struct mt_flag_set *set, const char *typed);

/* NULL if it has none. */
const char *const *mt_flag_words(const struct mt_flag *flag);

static inline bool mt_flag_needs_value(const struct mt_flag *flag)
{
    return flag->value_name && flag->value_name[0] != '[';
}

/* Whether a word is written as a flag. "-" alone is not. */
static inline bool mt_word_is_flag(const char *word)
{
    return word && word[0] == '-' && word[1];
}

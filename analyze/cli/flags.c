#include "cli/flags.h"

#include <errno.h>

static bool has_name_in_any_case(const struct mt_flag *flag, const char *name)
{
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
    const char *dot = strchr(flag->name, '.');
    return dot ? strncmp(plain, flag->name, (size_t)(dot + 1 - flag->name)) == 0
               : g_str_equal(plain, flag->name);
}

static bool is_spelled(const struct mt_flag *flag, enum mt_flag_syntax syntax, const char *typed)
{
    if (!g_str_has_prefix(typed, "--"))
        return flag->letter && typed[1] == flag->letter && !typed[2];
    return syntax == MT_SYNTAX_GNU ? g_str_equal(typed + 2, flag->name)
                                   : has_name_in_any_case(flag, typed + 2);
}

const struct mt_flag *mt_flags_find(const struct mt_flag_set *set, const char *typed)
{
    bool may_abbreviate = set->syntax == MT_SYNTAX_GNU && g_str_has_prefix(typed, "--");
    const struct mt_flag *abbreviated = NULL;
    unsigned candidates = 0;
    for (size_t i = 0; i < MT_MAX_FLAG_TABLES && set->tables[i]; i++) {
        for (const struct mt_flag *flag = set->tables[i]; flag->name || flag->help; flag++) {
            if (flag->name && is_spelled(flag, set->syntax, typed))
                return flag;
            if (flag->name && may_abbreviate && g_str_has_prefix(flag->name, typed + 2)) {
                abbreviated = flag;
                candidates++;
            }
        }
    }
    return candidates == 1 ? abbreviated : NULL;
}

/* Takes the next word as the value if one is needed, checks the value's presence, and stores the flag. */
static int apply(const struct mt_flag_set *set, struct mt_flag_use *use, struct mt_error *err)
{
    const struct mt_flag *flag = use->flag;
    bool needs_value = mt_flag_needs_value(flag);
    if (needs_value && !use->value && *use->rest &&
        (set->syntax == MT_SYNTAX_GNU || !g_str_equal(*use->rest, "--")))
        use->value = *use->rest++;
    if (!flag->checks_value && needs_value && (!use->value || !*use->value))
        return mt_fail(err, -EINVAL, "--%s needs a value: %s", flag->name, flag->value_name);
    if (!flag->checks_value && !flag->value_name && use->value)
        return mt_fail(err, -EINVAL, "--%s takes no value", flag->name);
    return flag->take(use, err);
}

/* "--name" or "--name=VALUE" */
static int take_word(const struct mt_flag_set *set, const char *word, char ***rest, void *request,
                     struct mt_error *err)
{
    size_t length = strcspn(word, "=");
    g_autofree char *typed = g_strndup(word, length);
    struct mt_flag_use use = {mt_flags_find(set, typed), typed, word[length] ? word + length + 1 : NULL,
                              *rest, request};
    int rc = use.flag ? apply(set, &use, err) : set->refuse_unknown(word, err);
    *rest = use.rest;
    return rc;
}

/* "-h", "-oVALUE" or "-ho" */
static int take_letters(const struct mt_flag_set *set, const char *word, char ***rest, void *request,
                        struct mt_error *err)
{
    for (const char *letter = word + 1; *letter; letter++) {
        char typed[] = {'-', *letter, '\0'};
        const struct mt_flag *flag = *letter == '-' ? NULL : mt_flags_find(set, typed);
        if (!flag)
            return set->refuse_unknown(typed, err);
        bool has_value = flag->value_name && letter[1];
        struct mt_flag_use use = {flag, typed, has_value ? letter + 1 : NULL, *rest, request};
        int rc = apply(set, &use, err);
        *rest = use.rest;
        if (rc < 0 || has_value)
            return rc;
    }
    return 0;
}

int mt_flags_parse(const struct mt_flag_set *set, char ***words, void *request, struct mt_error *err)
{
    while (mt_word_is_flag(**words)) {
        const char *word = *(*words)++;
        if (g_str_equal(word, "--"))
            return MT_FLAGS_ENDED;
        int rc = set->syntax == MT_SYNTAX_GNU && word[1] != '-' ? take_letters(set, word, words, request, err)
                                                                : take_word(set, word, words, request, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

const char *const *mt_flag_words(const struct mt_flag *flag)
{
    return flag->list_words ? flag->list_words() : flag->words;
}

static void print_flag(const struct mt_flag *flag, int usage_columns, FILE *out)
{
    g_autoptr(GString) usage = g_string_new(NULL);
    if (flag->letter)
        g_string_printf(usage, "-%c, ", flag->letter);
    g_string_append_printf(usage, "--%s%s%s", flag->name, mt_flag_needs_value(flag) ? " " : "",
                           flag->value_name ? flag->value_name : "");
    fprintf(out, "  %-*s", usage_columns, usage->str);
    if (usage->len > (size_t)usage_columns)
        fprintf(out, "\n  %*s", usage_columns, "");
    g_autofree char *words = flag->help ? NULL : g_strjoinv(", ", (char **)mt_flag_words(flag));
    fprintf(out, " %s\n", flag->help ? flag->help : words);
}

void mt_flags_print_help(const struct mt_flag_set *set, int usage_columns, FILE *out)
{
    size_t listed = set->second_table_help ? 1 : MT_MAX_FLAG_TABLES;
    for (size_t i = 0; i < listed && set->tables[i]; i++) {
        for (const struct mt_flag *flag = set->tables[i]; flag->name || flag->help; flag++) {
            if (flag->name)
                print_flag(flag, usage_columns, out);
            else
                fprintf(out, "\n%s:\n", flag->help);
        }
    }
    if (set->second_table_help)
        fprintf(out, "  %s\n", set->second_table_help);
}

int mt_flag_set_true(struct mt_flag_use *use, G_GNUC_UNUSED struct mt_error *err)
{
    *(bool *)mt_flag_target(use) = true;
    return 0;
}

int mt_flag_set_text(struct mt_flag_use *use, G_GNUC_UNUSED struct mt_error *err)
{
    *(const char **)mt_flag_target(use) = use->value;
    return 0;
}

int mt_flag_add_text(struct mt_flag_use *use, G_GNUC_UNUSED struct mt_error *err)
{
    g_ptr_array_add(*(GPtrArray **)mt_flag_target(use), (void *)use->value);
    return 0;
}

int mt_flag_set_number(struct mt_flag_use *use, struct mt_error *err)
{
    g_autofree char *text = g_strstrip(g_strdup(use->value));
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &number, NULL))
        return mt_fail(err, -EINVAL, "--%s takes a whole number from 1 up, not '%s'", use->flag->name,
                       use->value);
    *(int *)mt_flag_target(use) = (int)number;
    return 0;
}

int mt_flag_choose(const struct mt_flag_use *use, struct mt_error *err)
{
    const char *const *words = mt_flag_words(use->flag);
    g_autofree char *word = g_strstrip(g_strdup(use->value));
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(word, words[i]) == 0)
            return i;
    g_autofree char *valid = g_strjoinv(", ", (char **)words);
    return mt_fail(err, -EINVAL, "--%s takes one of %s; not '%s'", use->flag->name, valid, use->value);
}

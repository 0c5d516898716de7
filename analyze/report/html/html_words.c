/* html_words.c: the command line that made a page, from which page/command.js builds one for each view.
 * Words are quoted here, where their raw bytes are still known. */
#include "base/text.h"
#include "report/html/html.h"

#include <string.h>

/* Bytes that cannot be shown are written as $'\ooo', which bash, zsh and POSIX.1-2024 shells read. */
static char *shell_word(const char *word)
{
    if (*word && *word != '=' && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_./:=@%+,-")])
        return g_strdup(word);
    g_autofree char *printable = mt_text_printable(word);
    if (g_str_equal(printable, word))
        return g_shell_quote(word);
    GString *quoted = g_string_new("$'");
    for (; *word; word++) {
        if (g_ascii_isprint(*word) && !strchr("\\'!", *word))
            g_string_append_c(quoted, *word);
        else
            g_string_append_printf(quoted, "\\%03o", (unsigned char)*word);
    }
    return g_string_free(g_string_append_c(quoted, '\''), FALSE);
}

/* "" for NULL. */
static json_t *word_json(const char *word)
{
    g_autofree char *quoted = word ? shell_word(word) : g_strdup("");
    return json_string(quoted);
}

static void add_option(json_t *words, const char *option, const char *value)
{
    if (!value)
        return;
    json_array_append_new(words, json_string(option));
    json_array_append_new(words, word_json(value));
}

static json_t *filters_json(const struct mt_report *report, const struct mt_query *query)
{
    json_t *words = json_array();
    g_autofree char *pid = query->pid ? g_strdup_printf("%d", query->pid) : NULL;
    add_option(words, "--sysroot", report->sysroot);
    for (const char *const *folder = report->debug_dirs; folder && *folder; folder++)
        add_option(words, "--debug-dir", *folder);
    for (const char *const *regex = query->alloc_fn_regexes; regex && *regex; regex++)
        add_option(words, "--alloc-fn", *regex);
    add_option(words, "--pid", pid);
    add_option(words, "--exe", query->exe_glob);
    add_option(words, "--thread", query->thread_glob);
    add_option(words, "--focus", query->focus_regex);
    add_option(words, "--ignore", query->ignore_regex);
    return words;
}

static json_t *time_json(const char *typed)
{
    g_autofree char *text = mt_text_printable(typed ? typed : "");
    return json_pack("{so ss}", "word", word_json(typed), "text", text);
}

json_t *mt_html_words(const struct mt_report *report)
{
    const struct mt_query *query = report->query ? report->query : &(struct mt_query){0};
    json_t *traces = json_array(), *base = json_array(), *heaps = json_array();
    for (guint i = 0; report->trace_paths && i < report->trace_paths->len; i++) {
        const char *path = report->trace_paths->pdata[i];
        g_autofree char *operand = g_strconcat(*path == '-' ? "./" : "", path, NULL);
        json_array_append_new(traces, word_json(operand));
    }
    for (guint i = 0; report->base_paths && i < report->base_paths->len; i++)
        add_option(base, "--base", report->base_paths->pdata[i]);
    for (size_t i = 0; i < report->profile->heap_count; i++)
        json_array_append_new(heaps, word_json(report->profile->heaps[i].name));
    return json_pack("{so so so so so so so}", "filters", filters_json(report, query), "at",
                     time_json(query->at), "since", time_json(query->since), "until", time_json(query->until),
                     "heaps", heaps, "traces", traces, "base", base);
}

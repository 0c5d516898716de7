/* derive_find.c: from a name as the user typed it to a function of the tree. */
#include "report/derive.h"
#include "report/wording.h"

#include <errno.h>
#include <string.h>

enum { CANDIDATES_SHOWN = 12 };
enum closeness { WHOLE, WITHOUT_PARAMETERS, WITHOUT_SCOPE, PART, UNRELATED };

static enum closeness closeness(const struct mt_label *label, const char *wanted, const char *wanted_lower)
{
    if (strcmp(label->label, wanted) == 0 || strcmp(label->text, wanted) == 0 ||
        g_strcmp0(label->frame->symbol, wanted) == 0)
        return WHOLE;
    for (const char *at = label->text; (at = strstr(at, wanted)); at++) {
        bool starts = at == label->text || strchr(label->frame->language ? ".#" : ": ", at[-1]);
        if (starts && strchr(label->frame->language ? " " : "(<[. ", at[strlen(wanted)]) &&
            !memchr(label->text, '(', (size_t)(at - label->text)))
            return at == label->text ? WITHOUT_PARAMETERS : WITHOUT_SCOPE;
    }
    g_autofree char *lower = g_ascii_strdown(label->text, -1);
    return strstr(lower, wanted_lower) ? PART : UNRELATED;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int fail_ambiguous(const char *wanted, GPtrArray *candidates, struct mt_error *err)
{
    guint count = candidates->len;
    g_ptr_array_sort(candidates, by_text);
    g_ptr_array_set_size(candidates, (int)MIN(count, CANDIDATES_SHOWN));
    if (count > CANDIDATES_SHOWN)
        g_ptr_array_add(candidates, "…");
    g_ptr_array_add(candidates, NULL);
    g_autofree char *list = g_strjoinv(" | ", (char **)candidates->pdata);
    return mt_fail(err, -EINVAL, "'%s' is ambiguous; choose one of these %u: %s", wanted, count, list);
}

int mt_derive_find(const struct mt_call_tree *tree, const char *wanted, uint32_t *name, struct mt_error *err)
{
    g_autofree char *typed = g_strstrip(g_strdup(wanted)), *lower = g_ascii_strdown(typed, -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    enum closeness best = PART;
    for (uint32_t i = 0; *typed && i < mt_labels_count(tree->names); i++) {
        const struct mt_label *label = mt_labels_get(tree->names, i);
        enum closeness match = closeness(label, typed, lower);
        if (match > best || !g_hash_table_add(seen, (void *)label->label))
            continue;
        if (match < best)
            g_ptr_array_set_size(candidates, 0);
        best = match;
        *name = i;
        g_ptr_array_add(candidates, (void *)label->text);
    }
    const struct mt_report *report = tree->report;
    if (!candidates->len)
        return mt_fail(err, -EINVAL,
                       "no function '%s' is in the %s stacks of the metric %s; --top lists those that are%s",
                       typed, mt_stack_style_names[report->stacks], mt_metric_names[report->metric],
                       report->stacks == MT_STACKS_RAW ? "" : ", and --stacks raw keeps wrappers of malloc");
    return candidates->len == 1 ? 0 : fail_ambiguous(typed, candidates, err);
}

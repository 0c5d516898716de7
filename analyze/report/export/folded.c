/* folded.c: collapsed stacks, one a line, root first. */
#include "report/export/exporters.h"

#include <inttypes.h>
#include <string.h>

struct folding {
    const struct mt_call_tree *tree;
    bool forward;
    FILE *out;
    char **texts; /* by name */
    GString *path;
    double carry, base_carry;
};

/* The format has no escapes: `;` would split a frame, and a name that ends in a number reads as a count. */
static char *folded_text(const char *name)
{
    GString *text = g_string_new(name);
    g_strdelimit(text->str, ";", ':');
    size_t end = text->len;
    while (end > 0 && (g_ascii_isdigit(text->str[end - 1]) || strchr(". ", text->str[end - 1])))
        end--;
    g_strdelimit(text->str + end, " ", '_');
    g_string_append_c(text, ';');
    return g_string_free(text, FALSE);
}

static bool enter(uint32_t node, void *context)
{
    struct folding *folding = context;
    const struct mt_call_tree *tree = folding->tree;
    if (ferror(folding->out))
        return false;
    g_string_append(folding->path, folding->texts[tree->nodes[node].name]);
    const struct mt_tally *self = mt_call_tree_self(tree, node);
    int64_t now = mt_tally_round(mt_tally_weight(tree->report, &self->now), &folding->carry);
    int64_t base = mt_tally_round(mt_tally_weight(tree->report, &self->base), &folding->base_carry);
    if (!now && !base)
        return true;
    fwrite(folding->path->str, 1, folding->path->len - 1, folding->out);
    if (tree->report->base)
        fprintf(folding->out, " %" PRId64, folding->forward ? now : base);
    fprintf(folding->out, " %" PRId64 "\n", folding->forward ? base : now);
    return true;
}

static void leave(uint32_t node, void *context)
{
    struct folding *folding = context;
    size_t length = strlen(folding->texts[folding->tree->nodes[node].name]);
    g_string_truncate(folding->path, folding->path->len - length);
}

void mt_folded_print(const struct mt_call_tree *tree, bool forward, FILE *out)
{
    uint32_t count = mt_labels_count(tree->names);
    g_auto(GStrv) texts = g_new0(char *, count + 1);
    for (uint32_t i = 0; i < count; i++)
        texts[i] = folded_text(mt_labels_get(tree->names, i)->text);
    g_autoptr(GString) path = g_string_new(NULL);
    struct folding folding = {.tree = tree, .forward = forward, .out = out, .texts = texts, .path = path};
    mt_call_tree_walk(tree, enter, leave, &folding);
}

int mt_write_folded(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(report, MT_BY_FUNCTION);
    mt_call_tree_sort(tree, MT_ORDER_NAME);
    mt_folded_print(tree, report->forward, out);
    return 0;
}

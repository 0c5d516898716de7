#include "stacks/frame_table.h"

#include "base/text.h"
#include "symbols/interpreted.h"

#include <errno.h>

static int compile(const char *option, const char *pattern, GRegex **out, struct mt_error *err)
{
    if (!pattern)
        return 0;
    /* Names are bytes in no particular encoding. */
    g_autoptr(GError) error = NULL;
    *out = g_regex_new(pattern, G_REGEX_RAW, 0, &error);
    if (*out)
        return 0;
    g_autofree char *reason = mt_text_printable(error->message);
    return mt_fail(err, -EINVAL, "%s: %s", option, reason);
}

static guint hash_function(const void *key)
{
    return g_str_hash(((const struct mt_frame *)key)->label);
}

static gboolean same_function(const void *left, const void *right)
{
    const struct mt_frame *a = left, *b = right;
    /* A label has at most the end of the file's path. */
    return a->module == b->module && g_str_equal(a->label, b->label) &&
           (!mt_frame_is_interpreted(a) || g_strcmp0(a->file, b->file) == 0);
}

int mt_frame_table_init(struct mt_frame_table *frames, struct mt_symbols *symbols,
                        const struct mt_query *query, struct mt_error *err)
{
    *frames = (struct mt_frame_table){
        .symbols = symbols,
        .facts = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct mt_frame_facts)), 1),
        .functions = g_hash_table_new(hash_function, same_function),
        .wrappers = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref),
        .found_wrappers = query->found_wrappers,
        .keeps_entry_points = query->leaked_blocks,
    };
    int rc = compile("--focus", query->focus_regex, &frames->focus, err);
    if (rc == 0)
        rc = compile("--ignore", query->ignore_regex, &frames->ignore, err);
    for (const char *const *pattern = query->alloc_fn_regexes; rc == 0 && pattern && *pattern; pattern++) {
        GRegex *wrapper = NULL;
        rc = compile("--alloc-fn", *pattern, &wrapper, err);
        if (wrapper)
            g_ptr_array_add(frames->wrappers, wrapper);
    }
    return rc;
}

void mt_frame_table_clear(struct mt_frame_table *frames)
{
    g_array_unref(frames->facts);
    mt_map_clear(&frames->numbers);
    g_hash_table_unref(frames->functions);
    g_clear_pointer(&frames->focus, g_regex_unref);
    g_clear_pointer(&frames->ignore, g_regex_unref);
    g_ptr_array_unref(frames->wrappers);
}

/* A user may have copied either the full name or the short one. */
static bool matches(const struct mt_frame_table *frames, const GRegex *regex, const struct mt_frame *frame)
{
    return regex && (g_regex_match(regex, frame->label, 0, NULL) ||
                     (frame->language && g_regex_match(regex, frame->function, 0, NULL)) ||
                     g_regex_match(regex, mt_symbols_simplify(frames->symbols, frame)->label, 0, NULL));
}

char *mt_frame_table_wrapper_key(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    return g_strconcat(frame->module ? frame->module->name : "", "/",
                       mt_symbols_simplify(symbols, frame)->label, NULL);
}

static enum mt_frame_role role_of(const struct mt_frame_table *frames, const struct mt_frame *frame)
{
    enum mt_frame_role role = mt_symbols_role(frames->symbols, frame);
    if (role != MT_ROLE_PROGRAM || !frames->found_wrappers)
        return role;
    g_autofree char *key = mt_frame_table_wrapper_key(frames->symbols, frame);
    return g_hash_table_contains(frames->found_wrappers, key) ? MT_ROLE_FOUND_WRAPPER : role;
}

uint32_t mt_frame_table_number(struct mt_frame_table *frames, const struct mt_frame *frame)
{
    uint64_t *number = mt_map_claim(&frames->numbers, (uintptr_t)frame);
    if (*number)
        return (uint32_t)*number;
    struct mt_frame_facts facts = {
        .frame = frame, .role = role_of(frames, frame), .is_in_engine = mt_frame_is_in_engine(frame)};
    facts.is_script = frame->language == MT_LANGUAGE_JIT && !facts.is_in_engine;
    facts.matches |= matches(frames, frames->focus, frame) ? MT_MATCH_FOCUS : 0;
    facts.matches |= matches(frames, frames->ignore, frame) ? MT_MATCH_IGNORE : 0;
    for (guint i = 0; i < frames->wrappers->len; i++)
        facts.matches |=
            matches(frames, g_ptr_array_index(frames->wrappers, i), frame) ? MT_MATCH_WRAPPER : 0;
    *number = frames->facts->len;
    g_array_append_val(frames->facts, facts);
    return (uint32_t)*number;
}

uint32_t mt_frame_table_simplified(struct mt_frame_table *frames, uint32_t number)
{
    const struct mt_frame_facts *facts = mt_frame_table_facts(frames, number);
    if (facts->simplified)
        return facts->simplified;
    uint32_t simplified = mt_frame_table_number(frames, mt_symbols_simplify(frames->symbols, facts->frame));
    mt_frame_table_facts(frames, number)->simplified = simplified;
    return simplified;
}

uint32_t mt_frame_table_function(struct mt_frame_table *frames, uint32_t number)
{
    struct mt_frame_facts *facts = mt_frame_table_facts(frames, number);
    if (number == 0 || facts->function)
        return facts->function;
    facts->function = GPOINTER_TO_UINT(g_hash_table_lookup(frames->functions, facts->frame));
    if (!facts->function) {
        facts->function = number;
        g_hash_table_insert(frames->functions, (void *)facts->frame, GUINT_TO_POINTER(number));
    }
    return facts->function;
}

/* generate_suppressions.c: writes suppressions for the leaks that were reported. */
#include "check/result_output.h"

#include "base/text.h"
#include "check/match.h"
#include "check/stack_line.h"

/* Counting the allocator's frame: the lines that every Valgrind release accepts, and the calls that it
 * records
 * by default. */
enum { MOST_FRAMES = 24, MOST_CALLS = 12 };

/* What a line cannot carry becomes a wildcard: both dialects lack escapes. `specials` do too. */
static char *as_glob(const char *name, const char *specials)
{
    GString *glob = g_string_new(NULL);
    bool is_text = g_utf8_validate(name, -1, NULL);
    for (const char *at = name; *at; at++) {
        bool plain = !g_ascii_iscntrl(*at) && !strchr(specials, *at) && (is_text || g_ascii_isprint(*at)) &&
                     (*at != ' ' || (at != name && at[1]));
        g_string_append_c(glob, plain ? *at : '*');
    }
    return g_string_free(glob, FALSE);
}

static bool is_libc(const struct mt_frame *frame)
{
    return frame->module && g_str_has_prefix(frame->module->name, "libc.so");
}

/* `frame` has its short name, which lacks parameters and template arguments. The narrowest pattern
 * is first. */
static GStrv patterns_for(const struct mt_frame *frame)
{
    g_autofree char *name = as_glob(frame->function ? frame->function : frame->module->name, "^$");
    g_autoptr(GString) spread = g_string_new(name);
    g_string_replace(spread, "::", "*::", 0);
    g_autofree char *lines = frame->function ? g_strdup_printf("^%s$\n%s\n%s", name, name, spread->str)
                                             : g_strconcat("/", name, NULL);
    return g_strsplit(lines, "\n", -1);
}

/* Names the function that allocated, past any wrappers. */
static char *lsan_entry(const struct mt_profile *profile, const struct mt_row *row)
{
    g_auto(mt_leak_stack) raw = mt_leak_stack_of(profile, row, MT_STACKS_RAW);
    g_auto(mt_leak_stack) simplified = mt_leak_stack_of(profile, row, MT_STACKS_SIMPLIFIED);
    for (guint i = 0; i < simplified.frames->len; i++) {
        const struct mt_frame *frame = simplified.frames->pdata[i];
        if (!frame->module || (is_libc(frame) && i + 1 < simplified.frames->len))
            continue;
        g_auto(GStrv) patterns = patterns_for(frame);
        for (char **pattern = patterns; *pattern; pattern++)
            if (mt_match_suppression(&(struct mt_suppression){.dialect = MT_DIALECT_LSAN, .text = *pattern},
                                     &raw))
                return g_strdup_printf("leak:%s\n", *pattern);
    }
    return g_strdup("# No frame of this leak has a name or a module.\n");
}

static void append_frame_pattern(GString *entry, const struct mt_frame *frame)
{
    g_autofree char *name = frame->module ? mt_match_valgrind_glob(frame) : NULL;
    g_autofree char *glob = as_glob(name ? name : frame->module ? frame->module->name : "", "@");
    g_string_append_printf(entry, "   %s%s\n", name ? "fun:" : frame->module ? "obj:*/" : "obj:*", glob);
}

/* It ends where the verdict's line does, so it hides this leak in this test alone. */
static char *valgrind_entry(const struct mt_profile *profile, const struct mt_row *row, const char *test)
{
    g_auto(mt_leak_stack) stack = mt_leak_stack_of(profile, row, MT_STACKS_RAW);
    GString *entry = g_string_new(NULL);
    g_string_printf(entry, "{\n   leak in %s\n   Memcheck:Leak\n   match-leak-kinds: %s\n   fun:%s\n", test,
                    row->leak_kind == MT_LEAK_DIRECT ? "definite" : "indirect",
                    mt_match_entry_symbol(row->entry));
    guint count = MIN(mt_stack_line_own_frames(stack.frames), MOST_FRAMES - 1);
    bool in_libc = false;
    for (guint i = 0, calls = 1; i < count && calls < MOST_CALLS; i++) {
        const struct mt_frame *frame = stack.frames->pdata[i];
        calls += !frame->inlined;
        /* Valgrind has other names for libc's functions, and stops at main. */
        if (in_libc && !is_libc(frame))
            g_string_append(entry, "   ...\n");
        in_libc = is_libc(frame);
        if (!in_libc)
            append_frame_pattern(entry, frame);
        if (g_str_equal(frame->label, "main") || g_str_equal(frame->label, "_start"))
            break;
    }
    return g_string_free(g_string_append(entry, "}\n"), FALSE);
}

void mt_generate_suppressions(const struct mt_check_result *result, enum mt_dialect dialect, FILE *out)
{
    const struct mt_profile *profile = result->profile;
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (!result->reported[i])
            continue;
        g_autofree char *test = mt_text_printable(row->test);
        char *entry =
            dialect == MT_DIALECT_LSAN ? lsan_entry(profile, row) : valgrind_entry(profile, row, test);
        if (!g_hash_table_add(written, entry))
            continue;
        if (dialect == MT_DIALECT_LSAN)
            fprintf(out, "# %s\n", test);
        fputs(entry, out);
    }
}

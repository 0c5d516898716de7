/* generate_suppressions.c: writes suppressions for the leaks that were reported. */
#include "check/result_output.h"

#include "base/text.h"
#include "check/generate_private.h"

char *mt_generate_glob(const char *name, const char *specials)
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

void mt_generate_suppressions(const struct mt_check_result *result, enum mt_dialect dialect, FILE *out)
{
    bool is_lsan = dialect == MT_DIALECT_LSAN;
    const struct mt_profile *profile = is_lsan ? result->profile : result->unfolded;
    const bool *reported = is_lsan ? result->reported : result->reported_unfolded;
    g_autoptr(GHashTable) survey = is_lsan ? mt_generate_lsan_survey(profile) : NULL;
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        /* An indirect leak goes with its holder. Valgrind does too, unless it is told to show that kind. */
        if (!reported[i] || (is_lsan && row->leak_kind == MT_LEAK_INDIRECT))
            continue;
        g_auto(mt_leak_stack) stack =
            mt_leak_stack_of(profile, row, is_lsan ? MT_STACKS_SIMPLIFIED : MT_STACKS_RAW);
        stack.unloaded = result->unloaded->pdata[row->process];
        g_autofree char *test = mt_text_printable(row->test);
        char *entry =
            is_lsan ? mt_generate_lsan_entry(survey, &stack) : mt_generate_valgrind_entry(&stack, test);
        if (!g_hash_table_add(written, entry))
            continue;
        if (is_lsan)
            fprintf(out, "# %s\n", test);
        fputs(entry, out);
    }
}

/* Reading and matching suppressions, in the cases that need no program. */
#include "check/match_private.h"
#include "unit.h"

#define ENTRY(lines) "{\nname\nMemcheck:Leak\n" lines "\n}\n"

static bool is_rejected(const char *text, const char *message)
{
    g_autoptr(GPtrArray) suppressions = mt_suppressions_new();
    struct mt_error err;
    return mt_suppressions_parse(suppressions, text, "f", &err) < 0 && g_str_has_prefix(err.message, message);
}

static int count_in(const char *text)
{
    g_autoptr(GPtrArray) suppressions = mt_suppressions_new();
    struct mt_error err;
    return mt_suppressions_parse(suppressions, text, "f", &err) < 0 ? -1 : (int)suppressions->len;
}

/* The stack is symbols, innermost first. */
static bool hides(const char *text, enum mt_entry entry, const char *symbols)
{
    g_autoptr(GPtrArray) suppressions = mt_suppressions_new();
    struct mt_error err;
    CU_ASSERT(mt_suppressions_parse(suppressions, text, "f", &err) == 0);
    g_auto(GStrv) names = g_strsplit(symbols, " ", -1);
    g_autofree struct mt_frame *frames = g_new(struct mt_frame, g_strv_length(names));
    g_auto(mt_leak_stack) stack = {entry, MT_LEAK_DIRECT, g_ptr_array_new(), NULL, false};
    for (guint i = 0; names[i]; i++) {
        frames[i] =
            (struct mt_frame){.function = names[i], .symbol = names[i], .file = "/src/a.c", .line = i + 1};
        g_ptr_array_add(stack.frames, &frames[i]);
    }
    struct mt_matcher *matcher = mt_matcher_new(suppressions);
    bool is_hidden = mt_matcher_apply(matcher, &stack) != MT_NOT_HIDDEN;
    mt_matcher_free(matcher);
    return is_hidden;
}

static void patterns_are_substrings_without_backtracking(void)
{
    static const struct {
        const char *pattern, *name;
        bool matches;
    } cases[] = {
        {"b", "abc", true},     {"B", "abc", false},    {"^b", "abc", false}, {"^*b", "abc", true},
        {"c$", "abc", true},    {"b$", "abc", false},   {"b*$", "abc", true}, {"c$junk", "abc", true},
        {"ab$", "abab", false}, {"a?c", "abc", false},  {"a?c", "a?c", true}, {"a**c", "ac", true},
        {"c*a", "abc", false},  {"^abc$", "abc", true}, {"*", "", false},     {"*", NULL, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CU_ASSERT_EQUAL(mt_match_pattern(cases[i].pattern, cases[i].name), cases[i].matches);
    CU_ASSERT(hides("leak:operator new[]", MT_ENTRY_NEW_ARRAY, "f"));
    CU_ASSERT(hides("leak:^/src/", MT_ENTRY_MALLOC, "f"));
}

static void frames_match_in_a_row_from_the_allocator(void)
{
    CU_ASSERT(hides(ENTRY("fun:malloc\n...\nfun:a\nfun:c"), MT_ENTRY_MALLOC, "a b a c d"));
    CU_ASSERT(!hides(ENTRY("fun:malloc\n...\nfun:a\nfun:d"), MT_ENTRY_MALLOC, "a b a c d"));
    CU_ASSERT(hides(ENTRY("fun:_Znwm\n...\nfun:a\n..."), MT_ENTRY_NEW, "a"));
    CU_ASSERT(!hides(ENTRY("fun:malloc\nfun:a\nfun:*"), MT_ENTRY_MALLOC, "a"));
    CU_ASSERT(!hides(ENTRY("fun:malloc\nfun:a"), MT_ENTRY_MALLOC, "ab"));
    CU_ASSERT(hides(ENTRY("fun:malloc\nfun:realloc\nfun:a"), MT_ENTRY_REALLOC, "a"));
    CU_ASSERT(hides(ENTRY("fun:*\nfun:dlopen@@GLIBC_2.34\nsrc:?.c:2"), MT_ENTRY_MALLOC, "dlopen b"));
    CU_ASSERT(hides(ENTRY("...\nfun:(below main)"), MT_ENTRY_MALLOC, "main __libc_start_call_main"));
}

static void the_allocator_is_named_as_valgrind_may_name_it(void)
{
    CU_ASSERT(hides(ENTRY("fun:malloc\nfun:a"), MT_ENTRY_REALLOC, "a"));
    CU_ASSERT(!hides(ENTRY("fun:malloc\nfun:a"), MT_ENTRY_REALLOC_OF_BLOCK, "a"));
    CU_ASSERT(hides(ENTRY("fun:memalign\nfun:a"), MT_ENTRY_ALIGNED_ALLOC, "a"));
    CU_ASSERT(!hides(ENTRY("fun:memalign\nfun:a"), MT_ENTRY_POSIX_MEMALIGN, "a"));
    CU_ASSERT(!hides(ENTRY("fun:malloc\nfun:*@@GLIBC_2.34"), MT_ENTRY_MALLOC, "a"));
}

/* Each byte is a line or a frame. '.' is "...", and '?' any function. */
static bool plainly_matches(const char *lines, const char *frames)
{
    if (!*lines)
        return true;
    if (*lines == '.')
        return plainly_matches(lines + 1, frames) || (*frames && plainly_matches(lines, frames + 1));
    return *frames && (*lines == '?' || *lines == *frames) && plainly_matches(lines + 1, frames + 1);
}

static void draw(GRand *random, char *text, int most, const char *alphabet)
{
    int length = g_rand_int_range(random, 1, most);
    for (int i = 0; i < length; i++)
        text[i] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
    text[length] = '\0';
}

static void many_entries_match_as_each_does_alone(void)
{
    enum { ROUNDS = 200, ENTRIES = 6, STACKS = 4, LONGEST = 8 };
    static const struct mt_frame frames[] = {{.symbol = "a"}, {.symbol = "b"}, {.symbol = "c"}};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        char lines[ENTRIES][LONGEST] = {0}, names[LONGEST];
        bool used[ENTRIES] = {0};
        g_autoptr(GPtrArray) suppressions = mt_suppressions_new();
        for (int i = 0; i < ENTRIES; i++) {
            draw(random, lines[i], LONGEST, "abc?..");
            g_autoptr(GString) text = g_string_new("{\nname\nMemcheck:Leak\nfun:malloc\n");
            for (const char *line = lines[i]; *line; line++)
                g_string_append_printf(text, *line == '.' ? "%c..\n" : "fun:%c\n", *line);
            struct mt_error err;
            CU_ASSERT_FATAL(mt_suppressions_parse(suppressions, g_string_append(text, "}")->str, "f", &err) ==
                            0);
        }
        struct mt_matcher *matcher = mt_matcher_new(suppressions);
        for (int turn = 0; turn < STACKS; turn++) {
            draw(random, names, LONGEST, "abc");
            g_auto(mt_leak_stack) stack = {MT_ENTRY_MALLOC, MT_LEAK_DIRECT, g_ptr_array_new(), NULL, false};
            for (const char *name = names; *name; name++)
                g_ptr_array_add(stack.frames, (void *)&frames[*name - 'a']);
            bool is_hidden = mt_matcher_apply(matcher, &stack) != MT_NOT_HIDDEN, expected = false;
            for (int i = 0; i < ENTRIES; i++) {
                expected |= plainly_matches(lines[i], names);
                used[i] |= plainly_matches(lines[i], names);
                CU_ASSERT_EQUAL(((struct mt_suppression *)suppressions->pdata[i])->used, used[i]);
            }
            CU_ASSERT_EQUAL(is_hidden, expected);
        }
        mt_matcher_free(matcher);
    }
}

static void entries_that_can_hide_no_leak_are_skipped(void)
{
    CU_ASSERT_EQUAL(count_in("{\nn\nMemcheck:Param\nwrite(buf)\nfun:f\n}\n{\nn\nHelgrind:Race\nfun:f\n}"), 0);
    CU_ASSERT_EQUAL(count_in(ENTRY("match-leak-kinds: reachable, possible\nfun:f")), 0);
    CU_ASSERT_EQUAL(count_in(ENTRY("match-leak-kinds: none\nfun:f")), 0);
    CU_ASSERT_EQUAL(count_in("leak:a\r{\rn\rAddrcheck,Memcheck:Leak\rfun:f\r}\rleak:b"), 3);
    CU_ASSERT_EQUAL(count_in(""), 0);
}

static void a_bad_line_is_named(void)
{
    CU_ASSERT(is_rejected("# c\r\n\r\nfoo", "f:3: expected leak:PATTERN"));
    CU_ASSERT(is_rejected("leak:", "f:1: "));
    CU_ASSERT(is_rejected("{ name", "f:1: "));
    CU_ASSERT(is_rejected("}", "f:1: "));
    CU_ASSERT(is_rejected("\n{\nn\nMemcheck:Leak\nfun:f\n", "f:2: this '{' is never closed"));
    CU_ASSERT(is_rejected("{\nMemcheck:Leak\nfun:f\n}", "f:3: expected TOOL:KIND"));
    CU_ASSERT(is_rejected("{\n}", "f:2: "));
    CU_ASSERT(is_rejected(ENTRY("fun:f\n{"), "f:5: expected '}'"));
    CU_ASSERT(is_rejected(ENTRY("func:f"), "f:4: expected fun:NAME"));
    CU_ASSERT(is_rejected(ENTRY("src:a.c:x"), "f:4: "));
    CU_ASSERT(is_rejected(ENTRY("match-leak-kinds: lost\nfun:f"), "f:4: expected all"));
    CU_ASSERT(is_rejected(ENTRY("..."), "f:5: "));
}

static void lsan_options_name_the_last_file(void)
{
    g_autofree char *last = mt_suppressions_named_in("suppressions=a,verbosity=1 suppressions=\"b:c\"");
    CU_ASSERT_STRING_EQUAL(last, "b:c");
    CU_ASSERT_PTR_NULL(mt_suppressions_named_in("print_suppressions=0:log_path='suppressions=x'"));
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(patterns_are_substrings_without_backtracking),
    UNIT_TEST(frames_match_in_a_row_from_the_allocator),
    UNIT_TEST(the_allocator_is_named_as_valgrind_may_name_it),
    UNIT_TEST(many_entries_match_as_each_does_alone),
    UNIT_TEST(entries_that_can_hide_no_leak_are_skipped),
    UNIT_TEST(a_bad_line_is_named),
    UNIT_TEST(lsan_options_name_the_last_file),
    CU_TEST_INFO_NULL,
};

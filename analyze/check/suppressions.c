#include "check/suppressions.h"

#include <errno.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MOST_FILE_BYTES = 16 << 20,
    MOST_FRAME_PATTERNS = 500, /* as in Valgrind, which once took 24 */
    ALL_KINDS = 1 << MT_LEAK_DIRECT | 1 << MT_LEAK_INDIRECT,
};

struct line_reader {
    const char *origin;
    char *rest;      /* NULL at the end */
    char *line;      /* the current one, trimmed; NULL at the end */
    unsigned number; /* of that line */
    struct mt_error *err;
};

static void clear_frame_pattern(void *pattern)
{
    g_free(((struct mt_frame_pattern *)pattern)->glob);
}

static void free_suppression(void *pointer)
{
    struct mt_suppression *suppression = pointer;
    g_free(suppression->text);
    g_free(suppression->origin);
    g_free(suppression->inherited_as);
    g_array_unref(suppression->patterns);
    g_free(suppression);
}

GPtrArray *mt_suppressions_new(void)
{
    return g_ptr_array_new_with_free_func(free_suppression);
}

static struct mt_suppression *add(GPtrArray *suppressions, const struct line_reader *reader,
                                  enum mt_dialect dialect)
{
    struct mt_suppression *suppression = g_new(struct mt_suppression, 1);
    *suppression = (struct mt_suppression){
        .dialect = dialect,
        .origin = g_strdup_printf("%s:%u", reader->origin, reader->number),
        .patterns = g_array_new(FALSE, FALSE, sizeof(struct mt_frame_pattern)),
        .kinds = ALL_KINDS,
    };
    g_array_set_clear_func(suppression->patterns, clear_frame_pattern);
    g_ptr_array_add(suppressions, suppression);
    return suppression;
}

/* Moves to the next line that is neither blank nor a comment. */
static bool advance(struct line_reader *reader)
{
    while ((reader->line = reader->rest)) {
        char *end = reader->line + strcspn(reader->line, "\r\n");
        reader->rest = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
        *end = '\0';
        reader->number++;
        /* On any line, since files get joined with cat. */
        if (strncmp(reader->line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            reader->line += strlen(BYTE_ORDER_MARK);
        g_strstrip(reader->line);
        if (reader->line[0] && reader->line[0] != '#')
            return true;
    }
    return false;
}

static int reject(const struct line_reader *reader, const char *expected)
{
    return mt_fail(reader->err, -EINVAL, "%s:%u: expected %s, not '%.80s'", reader->origin, reader->number,
                   expected, reader->line);
}

/* What follows `keyword` on the line, or NULL. */
static char *after(const struct line_reader *reader, const char *keyword)
{
    size_t length = strlen(keyword);
    return g_ascii_strncasecmp(reader->line, keyword, length) == 0 ? reader->line + length : NULL;
}

static bool lists(const char *list, const char *word)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item; item++)
        if (g_ascii_strcasecmp(g_strstrip(*item), word) == 0)
            return true;
    return false;
}

static int read_kinds(const struct line_reader *reader, const char *list, unsigned *kinds)
{
    static const char *const known[] = {"all", "none", "definite", "indirect", "possible", "reachable", NULL};
    g_autofree char *lower = g_ascii_strdown(list, -1);
    g_auto(GStrv) items = g_strsplit(lower, ",", -1);
    bool valid = items[0];
    for (char **item = items; *item; item++)
        valid &= g_strv_contains(known, g_strstrip(*item));
    if (!valid)
        return reject(reader, "all, none, or a list of definite, indirect, possible and reachable");
    *kinds = lists(list, "all") ? ALL_KINDS
                                : (unsigned)lists(list, "definite") << MT_LEAK_DIRECT |
                                      (unsigned)lists(list, "indirect") << MT_LEAK_INDIRECT;
    return 0;
}

static int read_frame_pattern(const struct line_reader *reader, GArray *patterns)
{
    static const char *const keywords[] = {
        [MT_PATTERN_FUNCTION] = "fun:", [MT_PATTERN_OBJECT] = "obj:", [MT_PATTERN_SOURCE] = "src:"};
    struct mt_frame_pattern pattern = {MT_PATTERN_ANY_FRAMES, NULL, 0};
    char *glob = reader->line;
    for (size_t kind = 0; kind < G_N_ELEMENTS(keywords); kind++) {
        if (g_ascii_strncasecmp(reader->line, keywords[kind], strlen(keywords[kind])) == 0) {
            pattern.kind = (enum mt_frame_pattern_kind)kind;
            glob += strlen(keywords[kind]);
        }
    }
    if (pattern.kind == MT_PATTERN_ANY_FRAMES ? !g_str_equal(glob, "...") : !*g_strchug(glob))
        return reject(reader, "fun:NAME, obj:PATH, src:FILE[:LINE], '...' or '}'");
    if (patterns->len == MOST_FRAME_PATTERNS)
        return reject(reader, "'}' after at most 500 frames");
    char *colon = pattern.kind == MT_PATTERN_SOURCE ? strrchr(glob, ':') : NULL;
    guint64 line = 0;
    if (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &line, NULL))
        return reject(reader, "src:FILE or src:FILE:LINE");
    pattern.line = (uint32_t)line;
    pattern.glob = colon ? g_strndup(glob, (size_t)(colon - glob)) : g_strdup(glob);
    g_array_append_val(patterns, pattern);
    return 0;
}

static int read_tool(const struct line_reader *reader, bool *is_leak)
{
    char *colon = strchr(reader->line, ':');
    if (!colon || after(reader, "fun:") || after(reader, "obj:") || after(reader, "src:"))
        return reject(reader, "TOOL:KIND, such as Memcheck:Leak, on the line after the name");
    *colon = '\0';
    *is_leak = lists(reader->line, "Memcheck") && lists(colon + 1, "Leak");
    return 0;
}

static bool names_a_frame(const GArray *patterns)
{
    for (guint i = 0; i < patterns->len; i++)
        if (g_array_index(patterns, struct mt_frame_pattern, i).kind != MT_PATTERN_ANY_FRAMES)
            return true;
    return false;
}

static int read_valgrind_entry(struct line_reader *reader, struct mt_suppression *suppression)
{
    bool is_leak = false;
    unsigned index = 0;
    for (; advance(reader) && !g_str_equal(reader->line, "}"); index++) {
        const char *kinds = index == 2 ? after(reader, "match-leak-kinds:") : NULL;
        int rc = 0;
        if (g_str_equal(reader->line, "{"))
            rc = reject(reader, "'}'");
        else if (index == 0)
            suppression->text = g_strdup(reader->line);
        else if (index == 1)
            rc = read_tool(reader, &is_leak);
        else if (is_leak)
            rc = kinds ? read_kinds(reader, kinds, &suppression->kinds)
                       : read_frame_pattern(reader, suppression->patterns);
        if (rc < 0)
            return rc;
    }
    if (!reader->line)
        return mt_fail(reader->err, -EINVAL, "%s: this '{' is never closed", suppression->origin);
    if (index < 2 || (is_leak && !names_a_frame(suppression->patterns)))
        return reject(reader, "a name, TOOL:KIND and a fun:, obj: or src: line");
    suppression->kinds = is_leak ? suppression->kinds : 0;
    return 0;
}

int mt_suppressions_parse(GPtrArray *suppressions, const char *text, const char *origin, struct mt_error *err)
{
    g_autofree char *copy = g_strdup(text);
    struct line_reader reader = {.origin = origin, .rest = copy, .err = err};
    while (advance(&reader)) {
        const char *pattern = after(&reader, "leak:");
        if (pattern && *pattern) {
            add(suppressions, &reader, MT_DIALECT_LSAN)->text = g_strdup(pattern);
        } else if (g_str_equal(reader.line, "{")) {
            struct mt_suppression *suppression = add(suppressions, &reader, MT_DIALECT_VALGRIND);
            int rc = read_valgrind_entry(&reader, suppression);
            if (rc < 0 || !suppression->kinds)
                g_ptr_array_set_size(suppressions, (gint)suppressions->len - 1);
            if (rc < 0)
                return rc;
        } else {
            return reject(&reader, "leak:PATTERN, or '{' alone on its line");
        }
    }
    return 0;
}

int mt_suppressions_load(GPtrArray *suppressions, const char *path, struct mt_error *err)
{
    /* Read with a limit, since it may be a pipe. */
    g_autofree char *text = g_malloc(MOST_FILE_BYTES + 1);
    FILE *file = fopen(path, "re");
    size_t bytes = file ? fread(text, 1, MOST_FILE_BYTES + 1, file) : 0;
    int rc = !file || ferror(file) ? -errno : 0;
    if (file)
        fclose(file);
    if (rc < 0)
        return mt_fail_errno(err, rc, "cannot read the suppressions in %s", path);
    if (bytes > MOST_FILE_BYTES)
        return mt_fail(err, -EFBIG, "%s is too large for a suppression file: over 16 MiB", path);
    if (memchr(text, '\0', bytes))
        return mt_fail(err, -EINVAL, "%s is not UTF-8 text: it is binary, or was saved as UTF-16", path);
    text[bytes] = '\0';
    return mt_suppressions_parse(suppressions, text, path, err);
}

char *mt_suppressions_named_in(const char *lsan_options)
{
    g_autoptr(GRegex) item =
        g_regex_new("(\\w+)=(?|\"([^\"]*)\"|'([^']*)'|([^\\s,:]*))", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    char *path = NULL;
    for (g_regex_match(item, lsan_options, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *key = g_match_info_fetch(match, 1);
        if (g_str_equal(key, "suppressions")) {
            g_free(path);
            path = g_match_info_fetch(match, 2);
        }
    }
    if (path && !*path)
        g_clear_pointer(&path, g_free);
    return path;
}

int mt_suppressions_load_inherited(GPtrArray *suppressions, struct mt_error *err)
{
    const char *lsan_options = g_getenv("LSAN_OPTIONS");
    g_autofree char *path = lsan_options ? mt_suppressions_named_in(lsan_options) : NULL;
    guint first = suppressions->len;
    struct mt_error fault;
    int rc = path ? mt_suppressions_load(suppressions, path, &fault) : 0;
    if (rc < 0)
        return mt_fail(err, rc, "LSAN_OPTIONS: %.1000s", fault.message);
    for (guint i = first; i < suppressions->len; i++)
        ((struct mt_suppression *)suppressions->pdata[i])->inherited_as = g_strdup(path);
    return 0;
}

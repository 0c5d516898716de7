#include "check/match.h"

#include "common/glob.h"
#include "symbols/short_name.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

static const struct entry_names {
    const char *symbol;
    const char *inner; /* which some releases of Valgrind show inside it */
} entries[MT_ENTRY_COUNT] = {
    [MT_ENTRY_CALLOC] = {"calloc", NULL},
    [MT_ENTRY_REALLOC] = {"realloc", "malloc"},
    [MT_ENTRY_REALLOCARRAY] = {"reallocarray", "realloc"},
    [MT_ENTRY_POSIX_MEMALIGN] = {"posix_memalign", "memalign"},
    [MT_ENTRY_ALIGNED_ALLOC] = {"aligned_alloc", "memalign"},
    [MT_ENTRY_MEMALIGN] = {"memalign", NULL},
    [MT_ENTRY_VALLOC] = {"valloc", "memalign"},
    [MT_ENTRY_PVALLOC] = {"pvalloc", NULL},
    [MT_ENTRY_NEW] = {"_Znwm", NULL},
    [MT_ENTRY_NEW_ARRAY] = {"_Znam", NULL},
    [MT_ENTRY_NEW_NOTHROW] = {"_ZnwmRKSt9nothrow_t", NULL},
    [MT_ENTRY_NEW_ARRAY_NOTHROW] = {"_ZnamRKSt9nothrow_t", NULL},
    [MT_ENTRY_NEW_ALIGNED] = {"_ZnwmSt11align_val_t", NULL},
    [MT_ENTRY_NEW_ARRAY_ALIGNED] = {"_ZnamSt11align_val_t", NULL},
    [MT_ENTRY_NEW_ALIGNED_NOTHROW] = {"_ZnwmSt11align_val_tRKSt9nothrow_t", NULL},
    [MT_ENTRY_NEW_ARRAY_ALIGNED_NOTHROW] = {"_ZnamSt11align_val_tRKSt9nothrow_t", NULL},
    [MT_ENTRY_MALLOCX] = {"mallocx", NULL},
    [MT_ENTRY_RALLOCX] = {"rallocx", NULL},
    [MT_ENTRY_XALLOCX] = {"xallocx", NULL},
    [MT_ENTRY_MIMALLOC] = {"mi_malloc", NULL},
};

const char *mt_match_entry_symbol(enum mt_entry entry)
{
    return entries[entry].symbol ? entries[entry].symbol : "malloc";
}

struct mt_leak_stack mt_leak_stack_of(const struct mt_profile *profile, const struct mt_row *row,
                                      enum mt_stack_style style)
{
    struct mt_leak_stack stack = {row->entry, row->leak_kind, g_ptr_array_new()};
    const struct mt_node *nodes = profile->nodes[style];
    for (uint32_t at = row->node[style]; at; at = nodes[at].parent)
        g_ptr_array_add(stack.frames, (void *)nodes[at].frame);
    return stack;
}

void mt_leak_stack_clear(struct mt_leak_stack *stack)
{
    g_ptr_array_unref(stack->frames);
}

static const char *module_path(const struct mt_frame *frame)
{
    return frame->module ? frame->module->identity.path : NULL;
}

bool mt_match_pattern(const char *pattern, const char *name)
{
    if (!name || !*name)
        return false;
    bool anchored = *pattern == '^', after_star = false;
    for (pattern += anchored; *pattern && *pattern != '$';) {
        size_t length = strcspn(pattern, "*$");
        after_star = length == 0;
        if (length > 0) {
            const char *found = memmem(name, strlen(name), pattern, length);
            if (!found || (anchored && found != name))
                return false;
            name = found + length;
        }
        pattern += MAX(length, 1);
        anchored = false;
    }
    return !*pattern || !*name || after_star;
}

static bool any_frame_matches(const char *pattern, const struct mt_leak_stack *stack)
{
    for (guint i = 0; i < stack->frames->len; i++) {
        const struct mt_frame *frame = stack->frames->pdata[i];
        if (mt_match_pattern(pattern, frame->function) || mt_match_pattern(pattern, frame->file) ||
            mt_match_pattern(pattern, module_path(frame)))
            return true;
    }
    return false;
}

static bool entry_matches(const char *pattern, enum mt_entry entry)
{
    const char *symbol = mt_match_entry_symbol(entry);
    char *demangled = cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
    bool matches = mt_match_pattern(pattern, demangled ? demangled : symbol);
    free(demangled);
    return matches;
}

bool mt_match_built_in(const struct mt_leak_stack *stack)
{
    const struct mt_frame *caller = stack->frames->pdata[0];
    return (caller->module && g_str_has_prefix(caller->module->name, "ld-linux")) ||
           any_frame_matches("tls_get_addr", stack);
}

static bool glob_matches(const char *glob, const char *text)
{
    return mt_glob_matches(glob, text, MT_GLOB_WILDCARDS);
}

/* Valgrind names an inlined function as its debug information does: with no scope or parameters, and with
 * template arguments in the compiler's own spelling, which the demangled name does not give back. */
static char *inlined_name(const struct mt_frame *frame)
{
    g_autofree char *name = mt_short_name(frame->function);
    const char *scope = g_strrstr(name, "::");
    return g_strdup(scope ? scope + 2 : name);
}

char *mt_match_valgrind_glob(const struct mt_frame *frame)
{
    if (!frame->inlined || !frame->function)
        return g_strdup(frame->symbol ? frame->symbol : frame->function);
    g_autofree char *name = inlined_name(frame);
    return g_strconcat(name, strchr(frame->function, '<') ? "*" : "", NULL);
}

static bool function_matches(const char *glob, const struct mt_frame *frame)
{
    const char *symbol = frame->symbol ? frame->symbol : frame->function;
    if (symbol && g_str_equal(glob, "(below main)"))
        return g_str_has_prefix(symbol, "__libc_start_");
    if (glob_matches(glob, symbol ? symbol : "???"))
        return true;
    if (!frame->inlined || !frame->function)
        return false;
    g_autofree char *name = inlined_name(frame);
    g_autofree char *bare = g_strndup(glob, strcspn(glob, "<"));
    return glob_matches(glob, name) || glob_matches(bare, name);
}

static bool frame_matches(const struct mt_frame_pattern *pattern, const struct mt_frame *frame)
{
    if (pattern->kind == MT_PATTERN_FUNCTION)
        return function_matches(pattern->glob, frame);
    const char *path = pattern->kind == MT_PATTERN_OBJECT ? module_path(frame) : frame->file;
    if (!path)
        return glob_matches(pattern->glob, "???") && !pattern->line;
    if (pattern->kind == MT_PATTERN_OBJECT)
        return glob_matches(pattern->glob, path);
    const char *slash = strrchr(path, '/');
    return glob_matches(pattern->glob, slash ? slash + 1 : path) &&
           (!pattern->line || pattern->line == frame->line);
}

/* `...` is to frames what `*` is to bytes, and every list of patterns ends in an implied `...`. */
static bool frames_match(const GArray *patterns, const struct mt_frame *const *frames, guint count)
{
    guint after_gap = 0, retry = 0;
    for (guint next = 0, at = 0; next < patterns->len;) {
        const struct mt_frame_pattern *pattern = &g_array_index(patterns, struct mt_frame_pattern, next);
        if (pattern->kind == MT_PATTERN_ANY_FRAMES) {
            after_gap = ++next;
            retry = at;
        } else if (at < count && frame_matches(pattern, frames[at])) {
            next++;
            at++;
        } else if (after_gap && at < count) {
            next = after_gap;
            at = ++retry;
        } else {
            return false;
        }
    }
    return true;
}

/* Valgrind's stacks start in its own replacement for the allocator. */
static bool valgrind_matches(const GArray *patterns, const struct mt_leak_stack *stack)
{
    static const struct mt_module preload = {.identity.path =
                                                 "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"};
    const struct mt_frame entry = {
        .symbol = mt_match_entry_symbol(stack->entry), .file = "vg_replace_malloc.c", .module = &preload};
    struct mt_frame inner = entry;
    inner.symbol = entries[stack->entry].inner;

    guint count = stack->frames->len;
    g_autofree const struct mt_frame **frames = g_new(const struct mt_frame *, count + 2);
    frames[0] = &inner;
    frames[1] = &entry;
    for (guint i = 0; i < count; i++)
        frames[i + 2] = stack->frames->pdata[i];
    return frames_match(patterns, frames + 1, count + 1) ||
           (inner.symbol && frames_match(patterns, frames, count + 2));
}

bool mt_match_suppression(const struct mt_suppression *suppression, const struct mt_leak_stack *stack)
{
    if (suppression->dialect == MT_DIALECT_LSAN)
        return any_frame_matches(suppression->text, stack) || entry_matches(suppression->text, stack->entry);
    return (suppression->kinds >> stack->kind & 1) && valgrind_matches(suppression->patterns, stack);
}

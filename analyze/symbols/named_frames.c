/* named_frames.c: frames that were named at run time. Views add up frames by their labels, and many files
 * have a
 * `<module>` or a `main`. So where a run has one name in several files, the label says which. */
#include "symbols/interpreted.h"
#include "symbols/symbols_private.h"

/* The files that have a function of one name. */
struct namesakes {
    const char *first, *own; /* `own` is the first that is the user's */
    bool has_several, has_several_own;
};

static struct mt_frame intern(struct mt_symbols *symbols, enum mt_language language, const char *function,
                              const char *file, uint32_t line)
{
    function = mt_symbol_names_intern(symbols->names, function);
    return (struct mt_frame){.function = function,
                             .label = function,
                             .file = mt_symbol_names_intern(symbols->names, file),
                             .line = line,
                             .language = language};
}

void mt_symbols_expect_named(struct mt_symbols *symbols, enum mt_language language, const char *function,
                             const char *file)
{
    struct mt_frame frame = intern(symbols, language, function, file, 0);
    if (!mt_frame_is_interpreted(&frame) || !frame.file)
        return;
    struct namesakes *known = g_hash_table_lookup(symbols->namesakes, frame.function);
    if (!known) {
        known = g_new0(struct namesakes, 1);
        g_hash_table_insert(symbols->namesakes, (void *)frame.function, known);
    }
    if (frame.file == known->first || frame.file == known->own)
        return;
    known->has_several = known->first;
    known->first = known->first ? known->first : frame.file;
    if (mt_frame_is_users_own(&frame)) {
        known->has_several_own = known->own;
        known->own = known->own ? known->own : frame.file;
    }
}

/* The user's function keeps its plain name if only libraries share it. */
static const char *label_of(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    mt_symbols_expect_named(symbols, frame->language, frame->function, frame->file);
    const struct namesakes *known = g_hash_table_lookup(symbols->namesakes, frame->function);
    if (!known->has_several || (frame->file == known->own && !known->has_several_own))
        return frame->function;
    g_autofree char *label = mt_frame_label_with_file(frame);
    return mt_symbol_names_intern(symbols->names, label);
}

static const struct mt_frame *keep(struct mt_symbols *symbols, const struct mt_frame *wanted)
{
    struct mt_frame *frame = g_memdup2(wanted, sizeof *wanted);
    g_hash_table_add(symbols->named, frame);
    return frame;
}

const struct mt_frame *mt_symbols_named(struct mt_symbols *symbols, enum mt_language language,
                                        const char *function, const char *file, uint32_t line)
{
    struct mt_frame wanted = intern(symbols, language, function, file, line);
    const struct mt_frame *frame = g_hash_table_lookup(symbols->named, &wanted);
    if (frame)
        return frame;
    /* All of a function's lines share one label, whatever is learned later. Its frame for line 0 holds it. */
    if (mt_frame_is_interpreted(&wanted) && wanted.file)
        wanted.label =
            line ? mt_symbols_named(symbols, language, function, file, 0)->label : label_of(symbols, &wanted);
    return keep(symbols, &wanted);
}

const struct mt_frame *mt_symbols_marker(struct mt_symbols *symbols, const char *label)
{
    return mt_symbols_named(symbols, MT_LANGUAGE_NATIVE, label, NULL, 0);
}

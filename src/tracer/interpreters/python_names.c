/* python_names.c: copies a frame's function, file and line. The frame keeps its code, and so these, alive. */
#include "tracer/interpreters/python.h"

#include "tracer/interpreters/python_lines.h"

#define POINTER(base, offset) MT_PYTHON_FIELD(const char *, base, offset)

static const struct mt_python_layout *const layout = &mt_python_runtime.layout;

struct last_line {
    uint64_t code_identity;
    struct mt_python_line_cursor cursor;
};
_Static_assert(sizeof(struct last_line) <= sizeof((struct mt_interpreter_scratch *)0)->own,
               "it is kept there");

/* As UTF-8. A path's bytes that were not valid are held as surrogates, and become those bytes again. */
static char *put_character(char *at, uint32_t character)
{
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *at++ = (char)character;
        return at;
    }
    int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *at++ = (char)(0xff80 >> more | character >> 6 * more);
    while (more-- > 0)
        *at++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return at;
}

static const char *copy_string(const char *string, char *text, size_t room)
{
    enum { KIND_MASK = 7, IS_COMPACT = 8, IS_ASCII = 16, LONGEST_CHARACTER = 4 };
    uint32_t state = MT_PYTHON_FIELD(uint32_t, string, layout->string.state) >> layout->string.kind_bit;
    const void *characters = !(state & IS_COMPACT) ? POINTER(string, layout->string.wide_text)
                             : state & IS_ASCII    ? string + layout->string.ascii_text
                                                   : string + layout->string.wide_text;
    size_t length = characters ? MT_PYTHON_FIELD(size_t, string, layout->object.size) : 0;
    char *at = text;
    for (size_t i = 0; i < length && at + LONGEST_CHARACTER < text + room; i++)
        at = put_character(at, (state & KIND_MASK) == 1   ? ((const uint8_t *)characters)[i]
                               : (state & KIND_MASK) == 2 ? ((const uint16_t *)characters)[i]
                                                          : ((const uint32_t *)characters)[i]);
    *at = '\0';
    return text;
}

/* In bytes. Negative before the first instruction. */
static int64_t offset_of(const char *frame, const char *code)
{
    if (layout->minor <= 10)
        return (int64_t)MT_PYTHON_FIELD(int32_t, frame, layout->frame.instruction) *
               (layout->minor == 9 ? 1 : 2);
    const char *bytecode = code + layout->code.bytes;
    uint32_t copy =
        layout->is_free_threaded ? MT_PYTHON_FIELD(uint32_t, frame, layout->frame.bytecode_index) : 0;
    if (copy) /* the array has its length first */
        bytecode = POINTER(POINTER(code, layout->code.bytecodes), (1 + copy) * sizeof(void *));
    return POINTER(frame, layout->frame.instruction) - bytecode;
}

/* Python's backtraces leave out a frame that is still being set up, and the helpers that it makes up itself.
 */
static bool is_incomplete(const char *frame, const char *code, int64_t offset)
{
    return layout->minor >= 11 &&
           MT_PYTHON_FIELD(char, frame, layout->frame.owner) != MT_PYTHON_OWNER_GENERATOR &&
           offset < 2 * (int64_t)MT_PYTHON_FIELD(int32_t, code, layout->code.first_traceable);
}

static uint32_t line_of(const char *code, int64_t offset, struct last_line *last)
{
    const char *table = POINTER(code, layout->code.lines);
    struct mt_python_line_cursor cursor = last->cursor;
    if (last->code_identity != mt_python_code_identity(code) || cursor.offset > offset || offset < 0)
        cursor =
            (struct mt_python_line_cursor){.line = MT_PYTHON_FIELD(int32_t, code, layout->code.first_line)};
    size_t from = cursor.at;
    uint32_t line = mt_python_line(layout->minor, (const uint8_t *)table + layout->object.bytes_text,
                                   MT_PYTHON_FIELD(size_t, table, layout->object.size), offset, &cursor);
    /* The short functions that a long module calls must not take its place. */
    enum { LONG_SEARCH_BYTES = 1024 };
    if (from || cursor.at >= LONG_SEARCH_BYTES)
        *last = (struct last_line){mt_python_code_identity(code), cursor};
    return line;
}

enum mt_frame_visibility mt_python_describe(const struct mt_interpreted *frame,
                                            struct mt_interpreter_scratch *scratch,
                                            struct mt_named_site *site)
{
    const char *code = mt_python_code_of(layout->frame, frame->handle);
    if (!code || POINTER(code, layout->object.type) != mt_python_runtime.code_type)
        return MT_FRAME_HIDDEN;
    int64_t offset = offset_of(frame->handle, code);
    if (is_incomplete(frame->handle, code, offset))
        return MT_FRAME_HIDDEN;
    site->function =
        copy_string(POINTER(code, layout->code.name), scratch->function, sizeof scratch->function);
    site->file = copy_string(POINTER(code, layout->code.file), scratch->file, sizeof scratch->file);
    site->line = line_of(code, offset, (struct last_line *)scratch->own);
    /* Finalizing may have freed the names of a daemon thread's code meanwhile. */
    atomic_thread_fence(memory_order_acquire);
    return mt_python_runtime.is_finalizing() ? MT_FRAME_HIDDEN : MT_FRAME_NAMED;
}

/* ruby_names.c: copies a frame's label, file and line, and an object's class. */
#include "tracer/interpreters/ruby.h"

#include "common/line.h"

static const struct mt_ruby_runtime *const runtime = &mt_ruby_runtime;

/* Names and paths end in a zero. */
const char *mt_ruby_text(mt_ruby_value string)
{
    return mt_ruby_type(string) == MT_RUBY_STRING ? runtime->text(&string) : NULL;
}

static bool is_module(mt_ruby_value value)
{
    return mt_ruby_type(value) == MT_RUBY_CLASS || mt_ruby_type(value) == MT_RUBY_MODULE;
}

/* NULL unless it has been given to a constant. */
static const char *name_of(mt_ruby_value module)
{
    const char *name = is_module(module) ? mt_ruby_text(runtime->module_name(module)) : NULL;
    return name && ((*name >= 'A' && *name <= 'Z') || *name & 0x80) ? name : NULL;
}

/* From 3.4: "Class#" or "Class." */
static void add_owner(struct mt_line *label, const struct mt_ruby_method *method)
{
    enum { IS_SINGLETON = 1 << 13 };
    mt_ruby_value owner = method && runtime->version >= 34 ? method->owner : 0;
    if (mt_ruby_type(owner) == MT_RUBY_INCLUDED_MODULE)
        owner = ((const struct mt_ruby_object *)owner)->class;
    bool is_singleton =
        mt_ruby_type(owner) == MT_RUBY_CLASS && ((const struct mt_ruby_object *)owner)->flags & IS_SINGLETON;
    const char *name = name_of(is_singleton ? runtime->attached_object(owner) : owner);
    mt_line_add(label, name ? name : "");
    mt_line_add(label, !name ? "" : is_singleton ? "." : "#");
}

/* The start of what a frame's `code` describes. */
struct body {
    uint32_t kind, length;
    const uintptr_t *instructions;
};

enum { METHOD = 1, BLOCK = 2, RESCUE = 4, ENSURE = 5, EVAL = 6, PLAIN = 8 };

static const struct body *body_of(mt_ruby_value code)
{
    return ((const struct body *const *)code)[2];
}

/* From 3.4: the code that this is written in. */
static mt_ruby_value parent_of(mt_ruby_value code)
{
    return ((const mt_ruby_value *)body_of(code))[runtime->version == 34 ? 20 : 21];
}

static bool is_nested(mt_ruby_value code)
{
    uint32_t kind = body_of(code)->kind;
    return (kind == BLOCK || kind == PLAIN || (kind >= RESCUE && kind <= EVAL)) && parent_of(code);
}

/* From 3.4 a label is put together when it is asked for. Returns the code that gives its last part. */
static mt_ruby_value add_blocks(struct mt_line *label, mt_ruby_value code)
{
    unsigned levels = 0;
    bool is_in_block = false;
    for (; is_nested(code); code = parent_of(code)) {
        levels += body_of(code)->kind == BLOCK;
        is_in_block |= body_of(code)->kind == BLOCK || body_of(code)->kind == PLAIN;
    }
    if (levels > 1) {
        mt_line_add(label, "block (");
        mt_line_add_number(label, levels, 10, 1);
        mt_line_add(label, " levels) in ");
    } else if (is_in_block) {
        mt_line_add(label, "block in ");
    }
    return code;
}

/* Such as "block (2 levels) in Cache#fill". */
static void add_label(struct mt_line *label, const struct mt_ruby_frame *frame)
{
    const struct mt_ruby_method *method = mt_ruby_method_of(frame);
    const char *name;
    if (mt_ruby_frame_kind(frame) == MT_RUBY_FRAME_IN_C) {
        name = method ? mt_ruby_text(runtime->method_name((mt_ruby_value)method)) : NULL;
        add_owner(label, method);
    } else {
        mt_ruby_value code = runtime->version >= 34 ? add_blocks(label, frame->code) : frame->code;
        name = mt_ruby_text(runtime->label(code));
        add_owner(label, body_of(code)->kind == METHOD ? method : NULL);
    }
    mt_line_add(label, name ? name : "");
}

/* Compiled code stores its position only before calls that need it, so it may be another method's. */
static uint32_t line_of(const struct mt_ruby_frame *frame)
{
    const struct body *body = body_of(frame->code);
    size_t position = (size_t)(frame->pc - body->instructions);
    int line = position <= body->length ? (int)runtime->line_at(frame->code, position - (position > 0)) : 0;
    return line > 0 ? (uint32_t)line : 0;
}

static enum mt_ruby_showing showing_of(const struct mt_interpreted *frame)
{
    return (uintptr_t)frame->handle & MT_RUBY_SHOWING_MASK;
}

enum mt_frame_visibility mt_ruby_describe(const struct mt_interpreted *frame,
                                          struct mt_interpreter_scratch *scratch, struct mt_named_site *site)
{
    const void *handle = (const char *)frame->handle - showing_of(frame);
    if (showing_of(frame) == MT_RUBY_LEFT_OUT)
        return MT_FRAME_HIDDEN;
    *site = (struct mt_named_site){MT_LANGUAGE_RUBY, 0, handle, ""};
    if (showing_of(frame) == MT_RUBY_MARKER)
        return MT_FRAME_NAMED;
    struct mt_line label = mt_line_over(scratch->function, sizeof scratch->function);
    add_label(&label, handle);
    site->function = label.text;
    while (showing_of(frame) != MT_RUBY_SHOWN)
        frame++;
    const struct mt_ruby_frame *place = frame->handle;
    const char *path =
        mt_ruby_frame_kind(place) == MT_RUBY_FRAME_IN_C ? NULL : mt_ruby_text(runtime->path(place->code));
    if (path) {
        struct mt_line file = mt_line_over(scratch->file, sizeof scratch->file);
        mt_line_add(&file, path);
        site->file = file.text;
        site->line = line_of(place);
    }
    return MT_FRAME_NAMED;
}

/* 0 for the VM's own objects. Some of them use the field for something else. */
static mt_ruby_value class_of(mt_ruby_value object)
{
    unsigned type = mt_ruby_type(object);
    return type == MT_RUBY_INTERNAL || type == MT_RUBY_INCLUDED_MODULE
               ? 0
               : ((const struct mt_ruby_object *)object)->class;
}

uint64_t mt_ruby_class_key(mt_ruby_value object)
{
    return mt_ruby_key(~mt_ruby_epoch() * MT_GOLDEN, class_of(object));
}

void mt_ruby_describe_class(mt_ruby_value object, struct mt_interpreter_scratch *scratch,
                            struct mt_named_site *site)
{
    mt_ruby_value class = class_of(object);
    const char *name = !is_module(class) ? "internal" : name_of(runtime->real_class(class));
    struct mt_line label = mt_line_over(scratch->function, sizeof scratch->function);
    mt_line_add(&label, "[");
    mt_line_add(&label, name ? name : "anonymous class");
    mt_line_add(&label, "]");
    *site = (struct mt_named_site){MT_LANGUAGE_RUBY, 0, label.text, ""};
}

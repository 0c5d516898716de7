/* A Ruby extension that allocates in known ways. */
#include <ruby.h>
#include <ruby/thread.h>
#include <stdlib.h>

static void *volatile lost;
static void *volatile kept[1 << 16];
static _Atomic size_t kept_count;

__attribute__((noinline)) static void *keep_block(void *bytes)
{
    kept[kept_count++ % (sizeof kept / sizeof *kept)] = malloc((size_t)bytes);
    return NULL;
}

static VALUE keep(VALUE self, VALUE bytes)
{
    keep_block((void *)NUM2SIZET(bytes));
    return self;
}

static VALUE keep_without_gvl(VALUE self, VALUE bytes)
{
    rb_thread_call_without_gvl(keep_block, (void *)NUM2SIZET(bytes), NULL, NULL);
    return self;
}

static VALUE call_back(VALUE self)
{
    rb_yield(Qnil);
    return self;
}

static VALUE tail_call(VALUE self)
{
    return rb_yield(self);
}

static VALUE call_each(VALUE self, VALUE list)
{
    rb_funcall_with_block(list, rb_intern("each_index"), 0, NULL, rb_block_proc());
    return self;
}

static VALUE leak_block(VALUE self, VALUE bytes)
{
    lost = malloc(NUM2SIZET(bytes));
    lost = NULL;
    return self;
}

static VALUE leak_xmalloc(VALUE self, VALUE bytes)
{
    lost = xmalloc(NUM2SIZET(bytes));
    lost = NULL;
    return self;
}

static void allocate_while_marking(void *unused)
{
    (void)unused;
    keep_block((void *)9);
}

static const rb_data_type_t forgetful = {.wrap_struct_name = "forgetful"};
static const rb_data_type_t careful = {.wrap_struct_name = "careful", .function.dfree = RUBY_DEFAULT_FREE};
static const rb_data_type_t marking = {.wrap_struct_name = "marking",
                                       .function.dmark = allocate_while_marking};

/* Nothing frees the object's block. */
static VALUE wrap_block(VALUE self, VALUE bytes)
{
    (void)self;
    return rb_data_typed_object_wrap(rb_cObject, xmalloc(NUM2SIZET(bytes)), &forgetful);
}

static VALUE wrap_and_free(VALUE self, VALUE bytes)
{
    (void)self;
    return rb_data_typed_object_wrap(rb_cObject, xmalloc(NUM2SIZET(bytes)), &careful);
}

/* Both leave by a tail call. */
static VALUE make_struct(VALUE class)
{
    return rb_data_typed_object_zalloc(class, 505, &forgetful);
}

static VALUE make_untyped(VALUE self)
{
    (void)self;
    return rb_data_object_zalloc(rb_cObject, 606, NULL, NULL);
}

static VALUE busy_in_gc(VALUE self)
{
    (void)self;
    return rb_data_typed_object_wrap(rb_cObject, (void *)&marking, &marking);
}

void Init_probe(void);
void Init_probe(void)
{
    lost = malloc(11); /* as many extensions do, once */
    lost = NULL;
    VALUE module = rb_define_module("Probe");
    rb_define_singleton_method(module, "keep", keep, 1);
    rb_define_singleton_method(module, "keep_without_gvl", keep_without_gvl, 1);
    rb_define_singleton_method(module, "call_back", call_back, 0);
    rb_define_singleton_method(module, "tail_call", tail_call, 0);
    rb_define_singleton_method(module, "call_each", call_each, 1);
    rb_define_singleton_method(module, "leak_block", leak_block, 1);
    rb_define_singleton_method(module, "leak_xmalloc", leak_xmalloc, 1);
    rb_define_singleton_method(module, "wrap_block", wrap_block, 1);
    rb_define_singleton_method(module, "wrap_and_free", wrap_and_free, 1);
    rb_define_singleton_method(module, "busy_in_gc", busy_in_gc, 0);
    rb_define_singleton_method(module, "make_untyped", make_untyped, 0);
    rb_define_alloc_func(rb_define_class_under(module, "Made", rb_cObject), make_struct);
}

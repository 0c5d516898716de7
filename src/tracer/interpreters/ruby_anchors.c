/* ruby_anchors.c: finds the native frame that runs each of Ruby's.
 * Each time C code enters the VM, the first frame is flagged, and the VM's loop gets one native frame. So the
 * two can be counted off against each other. A method in C that C code has called is found by its function.
 */
#include "tracer/interpreters/ruby.h"

#include "tracer/stack/sites.h"
#include "tracer/stack/unwind.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum { FIRST_BITS = 8, MOST_BITS = 14 };

/* The loop has no exported name. `loop_end` publishes both. */
static _Atomic uintptr_t loop_start, loop_end;

static struct mt_lossy_map functions; /* from a method's function in C to its length */

MT_KEPT_AFTER_FORK(loop_start, loop_end, functions);

MT_INLINE bool is_in(struct mt_range range, const struct mt_remembered *frame)
{
    return (frame->key & MT_KEY_ADDRESS_MASK) - 1 - range.start < range.end - range.start;
}

static struct mt_range loop_range(void)
{
    uintptr_t end = loop_end;
    return (struct mt_range){end ? loop_start : 0, end};
}

static const struct mt_ruby_frame *frame_of(const struct mt_interpreted *frame)
{
    return (const void *)((uintptr_t)frame->handle & ~(uintptr_t)MT_RUBY_SHOWING_MASK);
}

static bool is_in_c(const struct mt_interpreted *frame)
{
    return mt_ruby_frame_kind(frame_of(frame)) == MT_RUBY_FRAME_IN_C;
}

static bool enters_vm(const struct mt_interpreted *frame)
{
    return frame_of(frame)->environment[0] & MT_RUBY_FRAME_ENTERS_VM && !is_in_c(frame);
}

/* An instruction is the address of its code in the loop. A frame that has called another has a next one. */
static void find_loop(const struct mt_native_frames *native, const struct mt_interpreted *frames,
                      uint32_t count)
{
    for (uint32_t i = 1; i < count && !loop_end; i++) {
        struct mt_range loop =
            is_in_c(&frames[i]) ? (struct mt_range){0} : mt_unwind_function_at(*frame_of(&frames[i])->pc);
        for (uint32_t at = native->count; at > 0 && loop.start >= mt_ruby_runtime.code.start; at--) {
            if (is_in(loop, &native->frames[at])) {
                loop_start = loop.start;
                loop_end = loop.end;
            }
        }
    }
}

/* Compiled code takes the place of the loop, unless the loop has called it. */
MT_INLINE bool runs_frames(struct mt_range loop, const struct mt_native_frames *native, uint32_t at)
{
    const struct mt_remembered *frame = &native->frames[at];
    return is_in(loop, frame) ||
           (frame->is_generated && (at == 1 || !(is_in(loop, frame - 1) || frame[-1].is_generated)));
}

bool mt_ruby_may_be_running(const struct mt_native_frames *native)
{
    struct mt_range loop = loop_range();
    bool has_ruby = false;
    for (uint32_t at = native->count; at > 0; at--) {
        if (is_in(loop, &native->frames[at]))
            return true;
        has_ruby |= is_in(mt_ruby_runtime.code, &native->frames[at]);
    }
    if (!loop.end)
        return has_ruby && *mt_ruby_runtime.last_core_class;
    for (uint32_t at = native->count; at > 0; at--)
        if (native->frames[at].is_generated)
            return true;
    return has_ruby && native->frames[0].node != MT_NODE_ROOT;
}

/* The native frame after `at` that runs frames, or the one past the innermost. */
static uint32_t next_runner(struct mt_range loop, const struct mt_native_frames *native, uint32_t at)
{
    while (++at <= native->count && !runs_frames(loop, native, at)) {
    }
    return at;
}

static struct mt_range function_from(uintptr_t start)
{
    uint64_t key = start ^ (uint64_t)mt_tracer.unloads << MT_ADDRESS_BITS;
    mt_lossy_map_table table = mt_lossy_map_current(&functions);
    uint64_t bytes = table ? mt_lossy_map_get(table, key) : 0;
    if (MT_LIKELY(bytes))
        return (struct mt_range){start, start + bytes};
    struct mt_range function = mt_unwind_function_at(start);
    if (function.start == start && function.end > start &&
        mt_lossy_map_start(&functions, FIRST_BITS, MOST_BITS) == 0)
        mt_lossy_map_put(&functions, key, function.end - start);
    return function;
}

/* Between `from` and `to`. If the function has left by a tail call, the method comes after the extension that
 * has called it, if one has. */
static uint32_t find_method(const struct mt_native_frames *native, const struct mt_interpreted *frame,
                            uint32_t from, uint32_t to)
{
    const struct mt_ruby_method *method = mt_ruby_method_of(frame_of(frame)),
                                *caller = mt_ruby_method_of(frame_of(frame + 1));
    struct mt_range code = mt_ruby_runtime.code;
    if (!method || !caller)
        return from;
    uint32_t at = from + 1;
    if (caller->definition->function - code.start >= code.end - code.start) {
        while (at < to && is_in(code, &native->frames[at]) && is_in(code, &native->frames[at - 1]))
            at++;
        while (at < to && !is_in(code, &native->frames[at]))
            at++;
    }
    uint32_t after_extension = at < to && !is_in(code, &native->frames[at - 1]) ? at : from;
    struct mt_range function = function_from(method->definition->function);
    for (at = from + 1; at < to; at++)
        if (is_in(function, &native->frames[at]))
            return at;
    return after_extension;
}

bool mt_ruby_anchor(const struct mt_native_frames *native, struct mt_interpreted *frames, uint32_t count)
{
    if (((uintptr_t)frames->handle & MT_RUBY_SHOWING_MASK) == MT_RUBY_MARKER)
        return true;
    if (MT_UNLIKELY(!loop_end))
        find_loop(native, frames, count);
    struct mt_range loop = loop_range();
    /* Where one of the two lists lacks its outer end, they are matched from the inner end. */
    int surplus = 0;
    if (native->frames[0].node != MT_NODE_ROOT || (count && !enters_vm(&frames[count - 1]))) {
        for (uint32_t i = 0; i < count; i++)
            surplus += enters_vm(&frames[i]);
        for (uint32_t at = 0; (at = next_runner(loop, native, at)) <= native->count;)
            surplus--;
    }
    uint32_t at = 0, next = next_runner(loop, native, 0);
    for (; surplus < 0; surplus++)
        next = next_runner(loop, native, at = next);
    for (uint32_t i = count; i-- > 0;) {
        if (enters_vm(&frames[i]) && surplus-- <= 0) {
            at = MT_MIN(next, native->count);
            next = next_runner(loop, native, at);
        } else if (surplus <= 0 && i + 1 < count && is_in_c(&frames[i]) && is_in_c(&frames[i + 1])) {
            at = find_method(native, &frames[i], at, next);
        }
        frames[i].anchor = at ? native->frames[at].slot + 1 : MT_ANCHOR_OUTERMOST;
    }
    return loop.end;
}

/* python_frames.c: follows the calling thread's frames. Only that thread changes them, so the GIL is not
 * needed. Each call of the interpreter leaves a record on the C stack, which is the anchor of the frames that
 * it runs: a `cframe` in 3.10 and 3.11, and an entry frame since. 3.9 has none. */
#include "tracer/interpreters/python.h"

#include "common/syscall.h"
#include "tracer/stack/sites.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <pthread.h>
#include <sys/uio.h>

#define POINTER(base, offset) MT_PYTHON_FIELD(const char *, base, offset)

static const struct mt_python_layout *const layout = &mt_python_runtime.layout;

MT_INLINE bool is_in(struct mt_range range, const struct mt_remembered *frame)
{
    return (frame->key & MT_KEY_ADDRESS_MASK) - range.start <= range.end - range.start;
}

static bool runs_python(const struct mt_native_frames *native)
{
    uint32_t at = native->count;
    while (at > 0 && !is_in(mt_python_runtime.proof, &native->frames[at]))
        at--;
    return at > 0;
}

/* A record that is not further out than the last is on another stack, or is the thread's own, in the heap. */
MT_INLINE uintptr_t next_anchor(uintptr_t last, const void *record)
{
    return (uintptr_t)record >= last ? (uintptr_t)record : MT_ANCHOR_OUTERMOST;
}

/* The offsets are passed by value, so that they stay in registers. */
MT_INLINE uint64_t key_of(struct mt_python_frame_layout at, const char *frame, char owner)
{
    return mt_python_code_identity(mt_python_code_of(at, frame)) ^
           (MT_PYTHON_FIELD(uintptr_t, frame, at.instruction) | (owner == MT_PYTHON_OWNER_GENERATOR));
}

static MT_COLD uintptr_t next_call_of_loop(const struct mt_native_frames *native, uintptr_t anchor)
{
    for (const struct mt_remembered *frame = native->frames + native->count; frame > native->frames; frame--)
        if (frame->slot + 1 >= anchor && is_in(mt_python_runtime.evaluate, frame))
            return frame->slot + 1;
    return MT_ANCHOR_OUTERMOST;
}

/* One call of the loop can run any number of frames, so the search for the last entry frame is limited. */
static uint32_t read_since_3_12(const struct mt_native_frames *native, const char *frame, uintptr_t anchor,
                                struct mt_interpreted *frames, uint32_t capacity)
{
    uint32_t passed = 0;
    const struct mt_python_frame_layout at = layout->frame;
    struct mt_interpreted *next = frames, *unanchored = frames;
    for (; frame; frame = POINTER(frame, at.previous)) {
        char owner = MT_PYTHON_FIELD(char, frame, at.owner);
        if (owner >= MT_PYTHON_OWNER_C_STACK) {
            for (anchor = next_anchor(anchor, frame); unanchored < next; unanchored++)
                unanchored->anchor = anchor;
        } else if (next < frames + capacity) {
            *next++ = (struct mt_interpreted){key_of(at, frame, owner), MT_ANCHOR_OUTERMOST, {frame}};
        } else if (unanchored == next || ++passed > capacity) {
            for (anchor = next_call_of_loop(native, anchor); unanchored < next; unanchored++)
                unanchored->anchor = anchor;
            break;
        }
    }
    return (uint32_t)(next - frames);
}

static uint32_t read_3_11(const char *call, const char *frame, uintptr_t anchor,
                          struct mt_interpreted *frames, uint32_t capacity)
{
    const struct mt_python_frame_layout at = layout->frame;
    struct mt_interpreted *next = frames, *end = frames + capacity;
    while (call && frame && next < end) {
        anchor = next_anchor(anchor, call);
        call = POINTER(call, layout->call.previous);
        const char *outer = call ? POINTER(call, layout->call.frame) : NULL;
        for (; frame && frame != outer && next < end; frame = POINTER(frame, at.previous))
            *next++ = (struct mt_interpreted){
                key_of(at, frame, MT_PYTHON_FIELD(char, frame, at.owner)), anchor, {frame}};
    }
    return (uint32_t)(next - frames);
}

/* Each frame is one call of the interpreter. */
static uint32_t read_until_3_10(const char *call, const char *frame, uintptr_t anchor,
                                struct mt_interpreted *frames, uint32_t capacity)
{
    const struct mt_python_frame_layout at = layout->frame;
    uint32_t count = 0;
    for (; frame && count < capacity; frame = POINTER(frame, at.previous)) {
        uint64_t key = mt_python_code_identity(mt_python_code_of(at, frame)) ^
                       MT_PYTHON_FIELD(uint32_t, frame, at.instruction);
        anchor = next_anchor(anchor, call);
        frames[count++] = (struct mt_interpreted){key, anchor, {frame}};
        call = call ? POINTER(call, layout->call.previous) : NULL;
    }
    return count;
}

/* Anchors the frames in the native frames of the interpreter's loop, and in those of its module that have
 * `bytes`. Returns how many such native frames there are. */
static uint32_t anchor_in_calls(const struct mt_native_frames *native, uintptr_t bytes,
                                struct mt_interpreted *frames, uint32_t count)
{
    uint32_t calls = 0;
    uintptr_t anchor = 0;
    for (const struct mt_remembered *frame = native->frames + native->count; frame > native->frames;
         frame--) {
        if (!is_in(mt_python_runtime.evaluate, frame) &&
            (frame[-1].slot - frame->slot != bytes || !is_in(mt_python_runtime.code, frame)))
            continue;
        anchor = next_anchor(anchor, (const char *)frame->slot + 1);
        if (calls < count)
            frames[calls].anchor = anchor;
        calls++;
    }
    for (uint32_t i = calls; i < count; i++)
        frames[i].anchor = MT_ANCHOR_OUTERMOST;
    return calls;
}

/* The loop's rare paths lie outside its symbol. Their frames have its size, which settles the matter if that
 * makes the count right. */
static void anchor_3_9(const struct mt_native_frames *native, struct mt_interpreted *frames, uint32_t count)
{
    static _Atomic uintptr_t loop_bytes;
    for (uint32_t at = native->count; !loop_bytes && at > 1; at--)
        if (is_in(mt_python_runtime.evaluate, &native->frames[at]))
            loop_bytes = native->frames[at - 1].slot - native->frames[at].slot;
    if (anchor_in_calls(native, 0, frames, count) < count &&
        anchor_in_calls(native, loop_bytes, frames, count) != count)
        anchor_in_calls(native, 0, frames, count);
}
MT_KEPT_AFTER_FORK(loop_bytes);

/* Until 3.11, a thread's key knows nothing of its states in subinterpreters. The running state may be another
 * thread's, which can be freed at any time, so the kernel reads it. */
static const char *own_state(const struct mt_python_runtime *runtime)
{
    const char *known = runtime->thread_state();
    if (!runtime->running_state || runtime->newest_interpreter() == runtime->main_interpreter())
        return known;
    const char *running = runtime->running_state();
    pthread_t id = 0;
    if (running && running != known)
        MT_SYSCALL(SYS_process_vm_readv, mt_tracer.pid, &((struct iovec){&id, sizeof id}), 1,
                   &((struct iovec){(char *)running + layout->thread.id, sizeof id}), 1, 0);
    return id == pthread_self() && running == runtime->running_state() ? running : known;
}

uint32_t mt_python_read(const struct mt_native_frames *native, struct mt_interpreted *frames,
                        uint32_t capacity)
{
    const struct mt_python_runtime *runtime = &mt_python_runtime;
    if (runtime->proof.end && !runs_python(native))
        return 0;
    const char *thread = own_state(runtime);
    if (!thread || runtime->is_finalizing())
        return 0;
    bool is_own = MT_PYTHON_FIELD(pthread_t, thread, layout->thread.id) == pthread_self();
    const char *call = layout->thread.call ? POINTER(thread, layout->thread.call) : NULL;
    const char *frame = layout->thread.frame ? POINTER(thread, layout->thread.frame) : NULL;
    /* Finalizing frees a daemon thread's state, but not its frames. It is announced first. */
    atomic_thread_fence(memory_order_acquire);
    if (!is_own || runtime->is_finalizing())
        return 0;
    uintptr_t anchor = native->frames[native->count].slot + 1;
    if (!layout->thread.frame && call)
        frame = POINTER(call, layout->call.frame);
    if (layout->minor >= 12)
        return read_since_3_12(native, frame, anchor, frames, capacity);
    if (layout->minor == 11)
        return read_3_11(call, frame, anchor, frames, capacity);
    uint32_t count = read_until_3_10(call, frame, anchor, frames, capacity);
    if (layout->minor == 9)
        anchor_3_9(native, frames, count);
    return count;
}

/* cpu.h: what memtrace needs from the processor. A port adds a folder like x86_64/, and one line to this
 * header, to crc_steps.h and to frame_rule.h. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/cpu_x86_64.h"
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include "arch/aarch64/cpu_aarch64.h"
#else
#error "memtrace runs on x86-64 and little-endian AArch64 only"
#endif

/* Calls `function` with the stack pointer at `top`. */
void mt_arch_call_on_stack(void *argument, void (*function)(void *), void *top);

/* Calls `function` with the five arguments. Then zeroes the scratch registers and the stack that it has used,
 * so that a leak scan finds no copy of a pointer there. A tail call to this has the caller's frame wiped too.
 */
void mt_arch_call_and_wipe(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, void *function);

extern MT_HIDDEN _Atomic uint32_t mt_arch_wipe_bytes; /* of stack */

void mt_arch_keep_callee_saved(struct mt_registers *registers);

struct mt_range {
    uintptr_t start, end;
};

enum { MT_REGISTER_RANGES = 3 };

/* Where a thread was stopped. */
struct mt_thread_context {
    struct mt_registers frame;                     /* enough to unwind from */
    struct mt_range registers[MT_REGISTER_RANGES]; /* where all that may hold pointers are saved */
    uintptr_t stack;                               /* the lowest address in use */
    bool is_after_call;                            /* the instruction pointer is a return address */
};

/* From a signal handler's context. */
void mt_arch_describe_interrupted(const void *signal_context, struct mt_thread_context *context);

/* Call one of these between PTRACE_SEIZE and PTRACE_INTERRUPT. They note what the stop would hide. A thread
 * that is running may be about to wait: a glimpse then returns false; the other looks again a while. */
enum { MT_GLIMPSE_PATIENCE_NS = 1600000 };
bool mt_arch_tracee_glimpse(int tid, struct mt_arch_tracee *tracee);
void mt_arch_tracee_before_stop(int tid, struct mt_arch_tracee *tracee);

/* For a thread that the caller has stopped with ptrace. Reading returns 0 or a negative errno. */
int mt_arch_tracee_read(int tid, struct mt_arch_tracee *tracee);
void mt_arch_tracee_describe(const struct mt_arch_tracee *tracee, struct mt_thread_context *context);
uintptr_t mt_arch_tracee_descriptor(const struct mt_arch_tracee *tracee);

/* Once it is let go, it repeats an endless wait that the stop has cut short; or it sleeps for ever, and uses
 * no stack.
 */
void mt_arch_tracee_restart_wait(int tid, const struct mt_arch_tracee *tracee);
void mt_arch_tracee_park(int tid, const struct mt_arch_tracee *tracee);

/* Gives the calling thread another's thread-local data. A function that has used it before must not after. */
void mt_arch_set_descriptor(uintptr_t descriptor);

/* Where the function of a ucontext_t that makecontext() has just filled in will return to. */
uintptr_t mt_arch_context_return_address(const void *made);

/* Between these, the calling thread and its new children may read tagged memory through untagged pointers. */
long mt_arch_tag_checks_suspend(void);
void mt_arch_tag_checks_resume(long suspended);

/* The name of a feature that the tracer needs and this processor lacks, or NULL. */
const char *mt_arch_missing_feature(void);

/* cpu.h: what memtrace needs from the processor. A port adds a folder like x86_64/, and one line to this
 * header, to crc.h and to frame_rule.h. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/cpu_x86_64.h"
#else
#error "memtrace runs on x86-64 only"
#endif

/* Calls `function` with the stack pointer at `top`. */
void mt_arch_call_on_stack(void *argument, void (*function)(void *), void *top);

/* Calls `function` with the five arguments. Then zeroes the scratch registers and the stack that it has used,
 * so that a leak scan finds no copy of a pointer there. A tail call to this has the caller's frame wiped too.
 */
void mt_arch_call_and_wipe(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, void *function);

void mt_arch_keep_callee_saved(struct mt_registers *registers);

struct mt_range {
    uintptr_t start, end;
};

enum { MT_REGISTER_RANGES = 3 };

/* From a signal handler's context: where the interrupted code's registers are saved. Returns the lowest
 * address of its stack that is in use. */
uintptr_t mt_arch_describe_interrupted(const void *context, struct mt_range registers[MT_REGISTER_RANGES]);

/* The name of a feature that the tracer needs and this processor lacks, or NULL. */
const char *mt_arch_missing_feature(void);

/* unwind.h: one step up the stack, with libunwind reading the unwind tables. Everything here must run aside.
 * Only libunwind's accessor interface is used: its local mode takes the loader's lock and keeps descriptors.
 */
#pragma once

#include "tracer/arch.h"

enum mt_step {
    MT_STEP_CALLER,      /* the registers are now the caller's */
    MT_STEP_INTERRUPTED, /* they are those of code that a signal interrupted */
    MT_STEP_OUTERMOST,
    MT_STEP_NO_TABLES,
    MT_STEP_FAILED, /* the tables lead to memory that cannot be read */
};

/* Reads a word outside the module whose tables are being read. Returns false if it cannot be read. */
typedef bool mt_read_fn(uintptr_t address, uintptr_t *value, void *context);

/* Call once, while the process has one thread and malloc is the tracer's own. */
int mt_unwind_start(void);

/* If another thread was inside libunwind, the child's copy may be locked: from then on no code has tables. */
void mt_unwind_after_fork(void);

/* `interrupted` says that the instruction pointer is an instruction's own, not a return address. */
enum mt_step mt_unwind_step(struct mt_registers *registers, bool interrupted, mt_read_fn *read,
                            void *context);

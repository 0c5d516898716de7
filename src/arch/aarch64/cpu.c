#include "arch/cpu.h"

#include "arch/aarch64/instructions.h"
#include "arch/crc_steps.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define BEGIN_WITH_FRAME(name)                                                                \
    ".pushsection .text\n .balign 4\n .globl " #name "\n .hidden " #name "\n .type " #name    \
    ", @function\n" #name ":\n .cfi_startproc\n" MT_LANDING_PAD "stp x29, x30, [sp, #-16]!\n" \
    ".cfi_def_cfa_offset 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n mov x29, sp\n"
#define DROP_FRAME "ldp x29, x30, [sp], #16\n .cfi_def_cfa 31, 0\n .cfi_restore 29\n .cfi_restore 30\n"
#define END(name) "ret\n .cfi_endproc\n .size " #name ", . - " #name "\n .popsection"

/* The unwind table lets a debugger follow the switch. */
// clang-format off
__asm__(BEGIN_WITH_FRAME(mt_arch_call_on_stack)
        "  .cfi_def_cfa_register 29\n"
        "  mov sp, x2\n"
        "  blr x1\n"
        "  mov sp, x29\n"
        DROP_FRAME
        END(mt_arch_call_on_stack));

/* That of jemalloc's refill of a thread's cache, with some to spare. */
_Atomic uint32_t mt_arch_wipe_bytes = 3072;

__asm__(BEGIN_WITH_FRAME(mt_arch_call_and_wipe)
        "  blr x5\n"
        DROP_FRAME
        "  .irp r, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
        "  movi v\\r\\().16b, #0\n"
        "  .endr\n"
        "  adrp x1, mt_arch_wipe_bytes\n"
        "  ldr w1, [x1, #:lo12:mt_arch_wipe_bytes]\n"
        "  mov x0, sp\n"
        "1:stp q0, q0, [x0, #-32]!\n"
        "  subs w1, w1, #32\n"
        "  b.gt 1b\n"
        "  .irp r, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n"
        "  mov x\\r, #0\n"
        "  .endr\n"
        END(mt_arch_call_and_wipe));
// clang-format on

void mt_arch_keep_callee_saved(struct mt_registers *registers)
{
    enum { FIRST_KEPT = 19 };
    memset(registers->value, 0, FIRST_KEPT * sizeof *registers->value);
    registers->value[MT_REGISTER_LINK] = registers->value[MT_REGISTER_IP] = 0;
}

/* Code may be executable and yet not readable, so the kernel tries first. */
static bool is_at_system_call(uintptr_t pc)
{
    uint32_t last_and_next[2];
    pc -= MT_INSTRUCTION_BYTES;
    if (mt_arch_syscall(SYS_rt_sigprocmask, -1, (long)pc, 0, sizeof last_and_next, 0, 0) != -EINVAL || !pc)
        return false;
    memcpy(last_and_next, (const void *)pc, sizeof last_and_next);
    return last_and_next[0] == MT_SYSTEM_CALL || last_and_next[1] == MT_SYSTEM_CALL;
}

/* The kernel's records follow one another, and go on elsewhere if they are too long. */
static struct mt_range find_sve_record(const struct _aarch64_ctx *record)
{
    while (record->magic && record->magic != SVE_MAGIC)
        record = record->magic == EXTRA_MAGIC ? (const void *)((const struct extra_context *)record)->datap
                                              : (const void *)((const char *)record + record->size);
    return (struct mt_range){(uintptr_t)record, (uintptr_t)record + record->size};
}

void mt_arch_describe_interrupted(const void *signal_context, struct mt_thread_context *context)
{
    const mcontext_t *machine = &((const ucontext_t *)signal_context)->uc_mcontext;
    const struct fpsimd_context *vectors = (const void *)machine->__reserved;
    memcpy(context->frame.value, machine->regs, sizeof machine->regs);
    context->frame.value[MT_REGISTER_SP] = context->stack = machine->sp;
    context->frame.value[MT_REGISTER_IP] = machine->pc;
    for (int i = 0; i < 8; i++)
        context->frame.value[MT_REGISTER_D8 + i] = (uintptr_t)vectors->vregs[8 + i];
    struct mt_range *registers = context->registers;
    registers[0] = (struct mt_range){(uintptr_t)machine->regs, (uintptr_t)&machine->sp};
    if (is_at_system_call(
            machine->pc)) { /* only the callee-saved vectors are live there, but many are stale */
        registers[1] = (struct mt_range){(uintptr_t)&vectors->vregs[8], (uintptr_t)&vectors->vregs[16]};
        return;
    }
    registers[1] = (struct mt_range){(uintptr_t)vectors->vregs, (uintptr_t)(vectors + 1)};
    registers[2] = find_sve_record(&vectors->head);
}

/* Older glibcs start the function with that address in x30. 2.41 starts code that calls it. */
uintptr_t mt_arch_context_return_address(const void *made)
{
    const uint32_t landing_pad = 0xd503245f;
    const mcontext_t *machine = &((const ucontext_t *)made)->uc_mcontext;
    const uint32_t *start = (const uint32_t *)machine->pc;
    return machine->regs[MT_REGISTER_LINK] ? machine->regs[MT_REGISTER_LINK]
                                           : (uintptr_t)(start + (*start == landing_pad) + 1);
}

const char *mt_arch_missing_feature(void)
{
    return mt_arch_has_crc() ? NULL : "the CRC32 instructions";
}

/* The descriptor ends where the thread pointer points. Not inlined: pthread_self() counts as a constant. */
MT_NOINLINE void mt_arch_set_descriptor(uintptr_t descriptor)
{
    uintptr_t pointer = descriptor + (mt_arch_thread_pointer() - (uintptr_t)pthread_self());
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

/* The kernel's numbers for memory tagging, which older headers lack. */
enum { HAS_TAGS = 1 << 18, SET_TAG_CONTROL = 55, GET_TAG_CONTROL, TAG_CHECKS = 3 << 1 };

/* The processor's own switch, PSTATE.TCO, would not reach the kernel's reads. */
long mt_arch_tag_checks_suspend(void)
{
    long before =
        getauxval(AT_HWCAP2) & HAS_TAGS ? mt_arch_syscall(SYS_prctl, GET_TAG_CONTROL, 0, 0, 0, 0, 0) : 0;
    if (before <= 0 || !(before & TAG_CHECKS))
        return 0;
    mt_arch_tag_checks_resume(before & ~TAG_CHECKS);
    return before;
}

void mt_arch_tag_checks_resume(long suspended)
{
    if (suspended)
        mt_arch_syscall(SYS_prctl, SET_TAG_CONTROL, suspended, 0, 0, 0, 0);
}

/* tracee.c: the registers of a thread that is stopped with ptrace. */
#include "arch/ptrace.h"
#include "arch/wake.h"

#include <elf.h>
#include <errno.h>
#include <stddef.h>
#include <sys/uio.h>

/* The kernel's ERESTARTSYS, ERESTARTNOHAND and ERESTART_RESTARTBLOCK */
enum { RESTART = -512, RESTART_UNLESS_HANDLED = -514, RESTART_WHERE_IT_WAS = -516 };

/* futex(word, FUTEX_WAIT_PRIVATE, 0, NULL), again and again, on a word that stays 0. */
__asm__(".pushsection .bss\n"
        ".balign 4\n"
        ".Lnever: .zero 4\n"
        ".popsection\n"
        ".pushsection .text\n"
        "mt_arch_sleep_for_ever:\n"
        "  lea .Lnever(%rip), %rdi\n"
        "  mov $128, %esi\n"
        "  xor %edx, %edx\n"
        "  xor %r10d, %r10d\n"
        "  mov $202, %eax\n"
        "  syscall\n"
        "  jmp mt_arch_sleep_for_ever\n"
        ".popsection");
extern MT_HIDDEN const char mt_arch_sleep_for_ever[];

static bool is_in_system_call(const struct mt_arch_tracee *tracee)
{
    return (long)tracee->general.orig_rax >= 0;
}

bool mt_arch_tracee_glimpse(int tid, struct mt_arch_tracee *tracee)
{
    (void)tid, (void)tracee; /* the registers tell all */
    return true;
}

void mt_arch_tracee_before_stop(int tid, struct mt_arch_tracee *tracee)
{
    (void)tid, (void)tracee;
}

int mt_arch_tracee_read(int tid, struct mt_arch_tracee *tracee)
{
    struct iovec vectors = {tracee->vectors, sizeof tracee->vectors};
    if (mt_ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &vectors) < 0)
        mt_ptrace(PTRACE_GETFPREGS, tid, 0, tracee->vectors);
    return (int)mt_ptrace(PTRACE_GETREGS, tid, 0, &tracee->general);
}

void mt_arch_tracee_describe(const struct mt_arch_tracee *tracee, struct mt_thread_context *context)
{
    const struct user_regs_struct *r = &tracee->general;
    const struct user_fpregs_struct *legacy = (const void *)tracee->vectors;
    *context = (struct mt_thread_context){
        .frame = {{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9, r->r10,
                   r->r11, r->r12, r->r13, r->r14, r->r15, r->rip}},
        .registers = {{(uintptr_t)r, (uintptr_t)&r->orig_rax}},
        .stack = r->rsp - MT_RED_ZONE_BYTES,
    };
    if (is_in_system_call(tracee)) /* no vector register is live there, but many are stale */
        return;
    context->registers[1] = (struct mt_range){(uintptr_t)legacy->xmm_space, (uintptr_t)legacy->padding};
    context->registers[2] = (struct mt_range){(uintptr_t)legacy + MT_XSAVE_WIDE_OFFSET,
                                              (uintptr_t)legacy + sizeof tracee->vectors};
}

uintptr_t mt_arch_tracee_descriptor(const struct mt_arch_tracee *tracee)
{
    return tracee->general.fs_base;
}

static bool is_endless_wait(const struct user_regs_struct *r)
{
    return mt_is_endless_wait(r->orig_rax, (const uint64_t[]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9});
}

void mt_arch_tracee_restart_wait(int tid, const struct mt_arch_tracee *tracee)
{
    struct user_regs_struct general = tracee->general;
    if ((long)general.rax != -EINTR || !is_endless_wait(&general))
        return;
    general.rax = (unsigned long long)RESTART_UNLESS_HANDLED;
    mt_ptrace(PTRACE_SETREGS, tid, 0, &general);
}

void mt_arch_tracee_park(int tid, const struct mt_arch_tracee *tracee)
{
    struct user_regs_struct general = tracee->general;
    general.rip = (uintptr_t)mt_arch_sleep_for_ever;
    general.orig_rax = -1ULL;
    mt_ptrace(PTRACE_SETREGS, tid, 0, &general);
}

/* What the kernel would do as the thread goes on. */
static void restart_system_call(struct user_regs_struct *call)
{
    enum { SYSCALL_BYTES = 2 };
    long result = (long)call->rax;
    if ((result > RESTART || result < RESTART_WHERE_IT_WAS) && !(result == -EINTR && is_endless_wait(call)))
        return;
    call->rax = result == RESTART_WHERE_IT_WAS ? SYS_restart_syscall : call->orig_rax;
    call->rip -= SYSCALL_BYTES;
}

int mt_arch_wake_send(int tid, struct mt_arch_tracee *tracee, uintptr_t address,
                      const struct mt_arch_wake *theirs)
{
    struct user_regs_struct *r = &tracee->general;
    long rc = mt_arch_tracee_read(tid, tracee);
    if (rc < 0)
        return (int)rc;
    if (theirs->thread || theirs->is_in_entry || r->rip - theirs->entry < theirs->entry_end - theirs->entry ||
        (!is_in_system_call(tracee) && mt_may_be_in_sequence(tid))) {
        mt_arch_tracee_restart_wait(tid, tracee);
        return -EAGAIN;
    }
    if (is_in_system_call(tracee))
        restart_system_call(r);
    const uint64_t saved[MT_ARCH_WAKE_WORDS] = {r->rax, r->rcx, r->rdx, r->rsi,
                                                r->rdi, r->r10, r->r11, r->rip};
    rc = mt_poke_words(tid, address, saved, MT_COUNT(saved));
    r->rip = theirs->entry;
    r->orig_rax = -1ULL;
    return (int)(rc < 0 ? rc : mt_ptrace(PTRACE_SETREGS, tid, 0, r));
}

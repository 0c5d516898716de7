/* Makes SIGTRAP land before each instruction. x86-64 has a flag for that. Elsewhere it takes a debugger,
 * which prepare_stepping() leaves behind as the parent. */
#pragma once

#include "../hazards/keep.h"
#include "../new_glibc.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __x86_64__

enum { TRAP_FLAG = 0x100 };

static void prepare_stepping(void)
{
}

static NOINLINE void start_stepping(void)
{
    __asm__ volatile("pushf\n orq %0, (%%rsp)\n popf" ::"i"(TRAP_FLAG) : "memory", "cc");
}

static void *next_instruction(const ucontext_t *context)
{
    return (void *)context->uc_mcontext.gregs[REG_RIP];
}

/* The handler's last act. A trap while signals are blocked would be fatal, so stepping ends at the call that
 * blocks them. */
static void go_on(ucontext_t *context, bool stepping)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (!stepping ||
        (registers[REG_RAX] == SYS_rt_sigprocmask && memcmp(next_instruction(context), "\x0f\x05", 2) == 0))
        registers[REG_EFL] &= ~TRAP_FLAG;
}

#else

enum { STEP_NOW = SIGUSR1, STEP_AFTER_HANDLER = SIGUSR2 }; /* what the program asks of the debugger */

static int stop_after(int request, pid_t child, long signal_number)
{
    int status;
    CHECK(ptrace(request, child, NULL, signal_number) == 0 && waitpid(child, &status, 0) == child);
    if (!WIFSTOPPED(status))
        exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return WSTOPSIG(status);
}

/* Through the entry and the exit of rt_sigreturn. */
static void finish_handler(pid_t child)
{
    for (int stops = 0, number = 0; stops < 2;) {
        number = stop_after(PTRACE_SYSCALL, child, number);
        stops += number == SIGTRAP;
        number = number == SIGTRAP ? 0 : number;
    }
}

static void prepare_stepping(void)
{
    pid_t child = fork();
    if (child == 0) {
        CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        raise(SIGSTOP);
        return;
    }
    CHECK(waitpid(child, NULL, 0) == child);
    for (int number = 0;;) {
        if (number == STEP_AFTER_HANDLER)
            finish_handler(child);
        if (number != STEP_NOW && number != STEP_AFTER_HANDLER) {
            number = stop_after(PTRACE_CONT, child, number);
            continue;
        }
        do /* a child's end needs no handler */
            number = stop_after(PTRACE_SINGLESTEP, child, 0);
        while (number == SIGCHLD);
    }
}

static void start_stepping(void)
{
    kill(getpid(), STEP_NOW);
}

static void *next_instruction(const ucontext_t *context)
{
    return (void *)context->uc_mcontext.pc;
}

/* The vDSO's clock starts again if a tick has passed, as one always has between such slow steps. */
static void step_over_clock(mcontext_t *machine)
{
    struct dl_find_object module;
    if (_dl_find_object((void *)machine->pc, &module) == 0 &&
        module.dlfo_map_start == (void *)getauxval(AT_SYSINFO_EHDR)) {
        machine->regs[0] = syscall(SYS_clock_gettime, machine->regs[0], machine->regs[1]);
        machine->pc = machine->regs[30];
        machine->pstate &= ~(3ULL << 10); /* the return address need not be a landing pad */
    }
}

/* The same. It also ends at an exclusive load, whose store would never succeed after a trap, and at
 * start_stepping()'s own signal, which would arrive inside the handler. */
static void go_on(ucontext_t *context, bool stepping)
{
    step_over_clock(&context->uc_mcontext);
    unsigned next = *(const unsigned *)next_instruction(context);
    unsigned long long call = next == 0xd4000001 ? context->uc_mcontext.regs[8] : 0;
    if (stepping && call != SYS_rt_sigprocmask && call != SYS_kill && (next & 0x3fe00000) != 0x08400000)
        kill(getpid(), STEP_AFTER_HANDLER);
}

#endif

/* arch.h: everything that the tracer knows about the processor. */
#pragma once

#include "tracer/compiler.h"

#include <stdbool.h>
#include <stdint.h>

#ifndef __x86_64__
#error "memtrace runs on x86-64 only"
#endif

/* In libunwind's numbering. */
enum { MT_REGISTER_BP = 6, MT_REGISTER_SP = 7, MT_REGISTER_IP = 16, MT_REGISTER_COUNT };

enum {
    MT_ADDRESS_BITS = 47,              /* of what the kernel hands out unless asked for more */
    MT_LEAST_SIGNAL_FRAME_BYTES = 768, /* the red zone, a ucontext and the smallest FPU state */
};

struct mt_registers {
    uintptr_t value[MT_REGISTER_COUNT];
};

/* What a function with a frame pointer pushes first: all that is needed to start a walk in its caller. */
struct mt_origin {
    uintptr_t bp;
    uintptr_t return_address;
};

#define MT_ORIGIN() ((const struct mt_origin *)__builtin_frame_address(0))

/* The callee-saved registers, as they are inside the function that this is inlined into. */
MT_INLINE void mt_arch_capture(struct mt_registers *registers)
{
    __asm__ volatile("mov %%rbx, 3*8(%0)\n mov %%rbp, 6*8(%0)\n mov %%rsp, 7*8(%0)\n"
                     "mov %%r12, 12*8(%0)\n mov %%r13, 13*8(%0)\n mov %%r14, 14*8(%0)\n mov %%r15, 15*8(%0)\n"
                     "lea 0(%%rip), %%rax\n mov %%rax, 16*8(%0)"
                     :
                     : "D"(registers->value)
                     : "rax", "memory");
}

/* Calls `function` with the stack pointer at `top`. */
void mt_arch_call_on_stack(void *argument, void (*function)(void *), void *top);

/* Whether the processor has the checksum instruction. */
bool mt_arch_is_supported(void);

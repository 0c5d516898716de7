#include "tracer/arch.h"

#include <sys/platform/x86.h>

/* The unwind table lets a debugger follow the switch. */
__asm__(".pushsection .text\n"
        ".globl mt_arch_call_on_stack\n"
        ".hidden mt_arch_call_on_stack\n"
        ".type mt_arch_call_on_stack, @function\n"
        "mt_arch_call_on_stack:\n"
        "  .cfi_startproc\n"
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  mov %rdx, %rsp\n"
        "  call *%rsi\n"
        "  leave\n"
        "  .cfi_def_cfa %rsp, 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size mt_arch_call_on_stack, . - mt_arch_call_on_stack\n"
        ".popsection");

bool mt_arch_is_supported(void)
{
    return CPU_FEATURE_PRESENT(SSE4_2);
}

/* countdown.h: the sampler's fast path. A port needs no version of its own. */
#pragma once

#include "arch/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct mt_countdown {
    uint64_t bytes;
    int64_t calls;
};

/* Takes off one call, and `size` + 1 bytes. If either would fall below 0, it returns false and leaves the
 * bytes as they were. */
MT_INLINE bool mt_arch_count_down(struct mt_countdown *left, uint64_t size)
{
#if defined(__x86_64__)
    /* Adding -1 leaves a carry, which is the extra byte. That saves one instruction in six. */
    __asm__ goto(
        "addq $-1, %1\n js %l[used_up]\n mov %0, %%r11\n sbb %2, %%r11\n jc %l[used_up]\n mov %%r11, %0"
        :
        : "m"(left->bytes), "m"(left->calls), "r"(size)
        : "r11", "cc", "memory"
        : used_up);
    return true;
used_up:
    return false;
#else
    uint64_t bytes = left->bytes;
    if (MT_UNLIKELY(--left->calls < 0 || size >= bytes))
        return false;
    left->bytes = bytes - size - 1;
    return true;
#endif
}

/* private_stack.h: where the tracer's rare, heavy work runs: on a private stack, with signals blocked and
 * errno saved. No handler can interrupt that work and no fork() copies it half done, so it may use libunwind,
 * zstd, descriptors and try-locks. It must never wait for the program. */
#pragma once

#include <stdbool.h>

/* Returns false, without calling `work`, if there is no memory for a stack. */
bool mt_private_stack_run(void (*work)(void *), void *argument);

void mt_private_stack_before_fork(void);
void mt_private_stack_after_fork_in_parent(void);

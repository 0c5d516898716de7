/* kernel_roots.h: pointers that the program has handed to the kernel to get them back later: the data of
 * epoll, of timers and of io_uring requests, and signal stacks. */
#pragma once

#include "tracer/leaks/marker.h"

/* Appends to `values`, of uintptr_t, those that only the process itself can ask for. Must run on the private
 * stack, with the other threads paused. Returns 0 or -ENOMEM. */
int mt_kernel_roots_collect(struct mt_array *values);

void mt_kernel_roots_mark(struct mt_marker *marker, const struct mt_array *values);

/* After the calling thread has changed its signal stack. Another thread's cannot be asked for, so it is kept
 * in thread-local data, which is a root for as long as the thread lives. */
void mt_kernel_roots_note_signal_stack(void);

/* executable.h: whether an address can hold code. Generated code is in no module, so /proc/self/maps is
 * asked, and its answers are remembered by page. A page that was once executable stays so, since runtimes
 * make their code writable for a moment while it is on the stack. */
#pragma once

#include "arch/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Rises whenever the program makes memory executable, which outdates every "no". */
extern MT_HIDDEN _Atomic uint32_t mt_executable_changes;

/* Must run on the private stack. */
bool mt_executable_holds(uintptr_t address);

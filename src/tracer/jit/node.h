/* node.h: under the option `jit`, has node write a perf map.
 *
 * The flags go straight to V8, before node reads its own, so the user's win. NODE_OPTIONS would not do: npm
 * scripts often replace it, and it refuses the flags that stop inlining and V8's log file. */
#pragma once

#include "arch/compiler.h"

#include <stdbool.h>

extern MT_HIDDEN bool mt_node_is_present;

/* Call from the tracer's constructor, on the program's stack. */
void mt_node_start(void);

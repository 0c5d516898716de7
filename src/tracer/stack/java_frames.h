/* java_frames.h: turns a walked frame of the JVM's into a named frame for each method that it runs.
 * An address does not decide the names, so a stack with such frames must not be remembered. The names are
 * cached, and cost a lookup for each method. */
#pragma once

#include "tracer/stack/last_stack.h"

/* Overwrites `*walked` and those after it, up to `room` in all. Returns how many there are, or 0 if they are
 * not cached and `definitions` is NULL. With `definitions` it must run on the private stack. */
uint32_t mt_java_frames_name(struct mt_walked *walked, uint32_t room, struct mt_stream *definitions);

/* generated_frames.h: what we know about the names that runtimes give their generated code. */
#pragma once

#include "symbols/symbols.h"

/* The frame for a name from a perf map or a jitdump file. */
const struct mt_frame *mt_generated_frame(struct mt_symbols *symbols, const char *name);

/* As mt_symbols_expect_named(). */
void mt_generated_frame_expect(struct mt_symbols *symbols, const char *name);

/* Whether the frame is part of node or the JVM: their native code, their stubs, or the library that comes
 * with them. */
bool mt_frame_is_in_engine(const struct mt_frame *frame);

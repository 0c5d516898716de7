/* generated_frames.h: what we know about the names that runtimes give their generated code. */
#pragma once

#include "symbols/symbols.h"

/* The frame for a name from a perf map or a jitdump file. */
const struct mt_frame *mt_generated_frame(struct mt_symbols *symbols, const char *name);

/* As mt_symbols_expect_named(). */
void mt_generated_frame_expect(struct mt_symbols *symbols, const char *name);

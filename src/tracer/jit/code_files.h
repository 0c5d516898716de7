/* code_files.h: records where the process's perf map and jitdump file are, for the analyzer to read.
 *
 * Runtimes reuse the addresses of their code, so a name depends on the time. Once there is such a file, every
 * event gets a precise time. A perf map has no times of its own: they come from recording how it grows. */
#pragma once

#include "tracer/output/stream.h"
#include "tracer/state/tracer.h"

enum mt_code_watch {
    MT_CODE_NOT_MET,
    MT_CODE_NO_FILES, /* none yet */
    MT_CODE_HAS_FILES,
};

extern MT_HIDDEN _Atomic enum mt_code_watch mt_code_files_watch;

/* Whether this process, or one that it was forked from, has had such a file. */
extern MT_HIDDEN bool mt_code_files_were_found;

/* Call for each new site without unwind tables. Must run on the private stack. */
void mt_code_files_meet(struct mt_stream *definitions, bool is_generated);

uint64_t mt_code_files_look(struct mt_stream *definitions, bool must_look);

/* The time. All lines that the map had by then are recorded as earlier, unless `must_look` is false and the
 * last look was a moment ago. */
MT_INLINE uint64_t mt_code_files_now_ns(struct mt_stream *definitions, bool must_look)
{
    return MT_UNLIKELY(mt_code_files_watch) ? mt_code_files_look(definitions, must_look) : mt_tracer_now_ns();
}

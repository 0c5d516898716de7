/* fault.h: counts what the tracer loses, and tells the user once. */
#pragma once

#include "common/format.h"

#include <errno.h>

/* Remembers why something failed. Nothing is said unless an event is then lost. */
void mt_fault_note(enum mt_fault fault, int code);

/* Raises one of the trace's counters of losses. The run's first loss gets a line on stderr. */
void mt_fault_count(mt_guarded *counter);

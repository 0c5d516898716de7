/* interpreter_leaks.h: what an interpreter and its extensions set up once, and do not free as they end. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `frames` are a raw stack's, innermost first. */
bool mt_interpreter_leaks_are_harmless(const GPtrArray *frames);

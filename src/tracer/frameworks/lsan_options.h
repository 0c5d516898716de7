/* lsan_options.h: what the program tells LeakSanitizer through the functions that it defines for that. */
#pragma once

#include <stdbool.h>

/* Calls those functions, and writes their suppressions into the trace. Returns false if the program has
 * turned checking off, or checking `at_exit`, and then writes that too if no later scan can follow. */
bool mt_lsan_options_allow_scan(bool is_last, bool at_exit);

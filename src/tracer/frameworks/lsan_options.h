/* lsan_options.h: what the program tells LeakSanitizer, through LSAN_OPTIONS and the functions that it
 * defines for that. An option is either obeyed, or named as ignored. */
#pragma once

#include <stdbool.h>

/* Copies LSAN_OPTIONS, before the program can change its environment. */
void mt_lsan_options_start(void);

/* Calls those functions, and writes the suppressions into the trace. Returns false if the program has turned
 * checking off, or checking `at_exit`, and then writes that too if no later scan can follow. */
bool mt_lsan_options_allow_scan(bool is_last, bool at_exit);

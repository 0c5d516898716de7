/* tool_names.h: what LeakSanitizer and Valgrind call the frames that we see. All results are the caller's. */
#pragma once

#include "profile/profile.h"

#define MT_LSAN_UNKNOWN_MODULE "<unknown module>"
#define MT_VALGRIND_UNKNOWN "???"
#define MT_VALGRIND_BELOW_MAIN "(below main)"

/* A frame's function as GCC's LeakSanitizer prints it; NULL if it has no name. */
char *mt_tool_names_lsan_function(const struct mt_frame *frame);

/* Every text that the LeakSanitizer of GCC or of Clang may test for a frame, or for an entry point. */
GPtrArray *mt_tool_names_lsan(const struct mt_frame *frame);
GPtrArray *mt_tool_names_lsan_entry(enum mt_entry entry);

/* What Valgrind tests against `fun:`, before it renames what is below main; NULL if there is no name. */
char *mt_tool_names_valgrind_function(const struct mt_frame *frame);
bool mt_tool_names_is_below_main(const char *function);

/* What it tests against `obj:`. */
char *mt_tool_names_valgrind_object(const struct mt_module *module);

/* The frames that Valgrind's own allocator adds to a stack depend on its release and its compiler. */
struct mt_valgrind_entry {
    const char *stacks; /* each possibility, between '|': its symbols, innermost first, between spaces */
    const char *lines;  /* of a suppression that matches them all */
};
struct mt_valgrind_entry mt_tool_names_valgrind_entry(enum mt_entry entry);

/* Valgrind also replaces an operator new that is linked into the program. Returns how many inner frames that
 * takes away, and if any sets `symbol`. The program may have called operator new[], which jumped to it. */
guint mt_tool_names_linked_new(const GPtrArray *frames, const char **symbol);

bool mt_tool_names_in_libc(const struct mt_frame *frame);
bool mt_tool_names_in_loader(const struct mt_frame *frame);

/* short_name.h: cuts a demangled C, C++ or Rust name down to the path that a person would say. */
#pragma once

/* The caller's to g_free(). It is empty only if `function` is. */
char *mt_short_name(const char *function);

/* program_name.h: what to call a program. One file may go by several names, as redis-server does. */
#pragma once

/* The name that it was started by, without its folder: a part of `first_word`, which may be NULL, or else of
 * `executable`. */
const char *mt_program_name(const char *first_word, const char *executable);

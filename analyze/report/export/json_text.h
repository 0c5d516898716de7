/* json_text.h: JSON in pieces, for documents too large to hold as one value. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A string, with U+FFFD for bytes that are not UTF-8; null for NULL. */
json_t *mt_json_text(const char *text);

/* These take ownership of the value. The output is ASCII, so it is safe on a terminal. */
char *mt_json_dump(json_t *value); /* for free() */

/* Prints an object without its braces, so that more members can follow. */
void mt_json_print_members(json_t *object, FILE *out);

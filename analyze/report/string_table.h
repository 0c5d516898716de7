/* string_table.h: gives each distinct text a number, from 0 in order of arrival, for formats with string
 * tables.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct mt_numbering {
    GHashTable *numbers;
    GPtrArray *texts;
} mt_numbering;

struct mt_numbering mt_numbering_new(void);
void mt_numbering_clear(struct mt_numbering *numbering);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_numbering, mt_numbering_clear)

uint32_t mt_numbering_add(struct mt_numbering *numbering, const char *text);

/* Numbers the printable form of untrusted text. NULL counts as "". */
uint32_t mt_numbering_printable(struct mt_numbering *numbering, const char *untrusted);

/* Numbers a pair of numbers. `*is_new` may be NULL. */
uint32_t mt_numbering_pair(struct mt_numbering *numbering, uint32_t first, uint32_t second, gboolean *is_new);

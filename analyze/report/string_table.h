/* string_table.h: gives each distinct text a number, from 0 in order of arrival, for formats with string
 * tables. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct mt_string_table {
    GHashTable *numbers;
    GPtrArray *texts;
} mt_string_table;

struct mt_string_table mt_string_table_new(void);
void mt_string_table_clear(struct mt_string_table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_string_table, mt_string_table_clear)

uint32_t mt_string_table_add(struct mt_string_table *table, const char *text);

/* Numbers the printable form of untrusted text. NULL counts as "". */
uint32_t mt_string_table_add_printable(struct mt_string_table *table, const char *untrusted);

/* Numbers a pair of numbers. `*is_new` may be NULL. */
uint32_t mt_string_table_add_pair(struct mt_string_table *table, uint32_t first, uint32_t second,
                                  gboolean *is_new);

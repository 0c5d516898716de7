/* lsan_settings.h: what a process would have told LeakSanitizer, as its trace records it. */
#pragma once

#include "common/encoding.h"

#include <glib.h>

/* Each pointer is NULL if the process had no such setting. */
struct mt_lsan_settings {
    GString *default_suppressions;
    const char *file_name; /* the value of `suppressions` in its options */
    GString *file_text;
    int file_fault;         /* the errno from reading that file, or 0 */
    GString *ignored;       /* its options that were not obeyed, as a list for people */
    const char *turned_off; /* what kept it from being scanned at its end */
};

/* Returns whether the record was of a kind that belongs here. */
bool mt_lsan_settings_take(struct mt_lsan_settings *settings, uint8_t kind, struct mt_cursor *fields,
                           GStringChunk *strings);
void mt_lsan_settings_clear(struct mt_lsan_settings *settings);

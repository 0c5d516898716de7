/* suppressions.h: LeakSanitizer's and Valgrind's suppression files, read as those tools read them. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum mt_dialect { MT_DIALECT_LSAN, MT_DIALECT_VALGRIND };
enum mt_frame_pattern_kind {
    MT_PATTERN_FUNCTION,
    MT_PATTERN_OBJECT,
    MT_PATTERN_SOURCE,
    MT_PATTERN_ANY_FRAMES
};

/* A frame line of Valgrind's. */
struct mt_frame_pattern {
    enum mt_frame_pattern_kind kind;
    char *glob;
    uint32_t line; /* of a source; 0 for any */
};

struct mt_suppression {
    enum mt_dialect dialect;
    char *text;   /* LeakSanitizer's pattern, or Valgrind's name */
    char *origin; /* "FILE:LINE" */
    GArray *patterns;
    unsigned kinds; /* bit (1 << enum mt_leak_kind) for each kind that it hides */
    bool used;
    char *inherited_as; /* the file as our own LSAN_OPTIONS names it, if it came from there; else NULL */
};

/* An array of struct mt_suppression. */
GPtrArray *mt_suppressions_new(void);

/* Both dialects may share a text. Valgrind's entries that can hide no leak are left out. */
int mt_suppressions_parse(GPtrArray *suppressions, const char *text, const char *origin,
                          struct mt_error *err);
int mt_suppressions_load(GPtrArray *suppressions, const char *path, struct mt_error *err);

/* Loads the file that LSAN_OPTIONS names in our own environment, if any. */
int mt_suppressions_load_inherited(GPtrArray *suppressions, struct mt_error *err);

/* The file that a value of LSAN_OPTIONS names, the caller's to g_free(); or NULL. */
char *mt_suppressions_named_in(const char *lsan_options);
